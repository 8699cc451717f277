/* The compiler's C API: all that the ThunderCompiler library exports.
 *
 * Every module has an MLIR context of its own, so different threads may work on different modules.
 * One module must not be used by two threads at once. Strings are not null-terminated, and those
 * passed to a callback last only for that call. Callbacks must not throw. Failures come back as
 * diagnostics; only LLVM's running out of memory ends the process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define THUNDER_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */

typedef struct {
  const char *data;
  size_t size;
} ThunderString;

/* Receives text or bytes. The functions that list names call it once for each. */
typedef struct {
  void (*write)(void *user, ThunderString text);
  void *user;
} ThunderSink;

typedef enum {
  ThunderSeverityError,
  ThunderSeverityWarning,
  ThunderSeverityRemark
} ThunderSeverity;

/* Receives diagnostics, each complete with its location, the user's line and its notes. */
typedef struct {
  void (*report)(void *user, ThunderSeverity severity, ThunderString message);
  void *user;
} ThunderDiagnostics;

typedef struct ThunderModule ThunderModule;
typedef struct ThunderOp ThunderOp;
typedef struct ThunderValue ThunderValue;

/*===- What the compiler knows -------------------------------------------------------------------*/

/* Of the LLVM and MLIR inside the library, such as `22.1.8`. */
THUNDER_API ThunderString thunderGetLlvmVersion(void);
/* The values of `thunder-pipeline{until=...}`, in order. */
THUNDER_API void thunderListStages(ThunderSink sink);
/* The dialect's ops, such as `thunder.aten.add.Tensor`. */
THUNDER_API void thunderListOps(ThunderSink sink);
/* The operators that have a decomposition, such as `aten::cumsum`. */
THUNDER_API void thunderListDecomposed(ThunderSink sink);
THUNDER_API void thunderListExecutors(ThunderSink sink);

/* Names folders that may hold libdevice and ptxas, in place of those named before. Every pipeline
 * in the process searches them after THUNDER_CUDA_PATH and before CUDA_HOME. */
THUNDER_API void thunderSetCudaRoots(const ThunderString *roots, size_t count);

/*===- Modules -----------------------------------------------------------------------------------*/

/* Parses and verifies MLIR text; `name` is its file name in locations. Null on failure. All later
 * diagnostics of the module go to `diagnostics` too. */
THUNDER_API ThunderModule *thunderModuleParse(ThunderString text, ThunderString name,
                                              ThunderDiagnostics diagnostics);
THUNDER_API void thunderModuleDestroy(ThunderModule *module);

/* Runs passes, as in `thunder-pipeline{executors=cpu threads=2}`. After a failure the module can
 * only be printed as MLIR or destroyed. */
THUNDER_API bool thunderModuleRunPipeline(ThunderModule *module, ThunderString pipeline);

THUNDER_API void thunderModulePrint(ThunderModule *module, bool withLocations, ThunderSink sink);

typedef struct {
  /* What made the stage. May be empty. */
  ThunderString provenance;
  /* How many levels of operations to show, or negative for all. */
  int depth;
  /* For a backward graph: the operators, as the user spelled them, that show as `<name>_vjp`. */
  const ThunderString *vjps;
  size_t vjpCount;
  /* Whether to write the statements as JSON (docs/using/traces.md), in place of Python. */
  bool asJson;
} ThunderTraceOptions;

/* Prints any stage as Python. */
THUNDER_API bool thunderModulePrintTrace(ThunderModule *module, ThunderTraceOptions options,
                                         ThunderSink sink);

/* Prints any stage, or the region of that label if it is not empty, as a script that compares with
 * eager PyTorch. */
THUNDER_API bool thunderModulePrintRepro(ThunderModule *module, ThunderString region,
                                         ThunderSink sink);

/* Prints each kernel's loop nest, or only that of this label if it is not empty. Kernels exist from
 * the stage `outline` on. */
THUNDER_API bool thunderModulePrintPlans(ThunderModule *module, ThunderString label,
                                         ThunderSink sink);

/* Writes what a tuner needs to know of each scheduled kernel, as JSON (docs/using/tuning.md). */
THUNDER_API bool thunderModuleDescribeKernels(ThunderModule *module, ThunderSink sink);

/* Writes the ops of a graph that holds forward and backward, with the marks of
 * `thunder-choose-saved`, as JSON (docs/reference/json.md). */
THUNDER_API bool thunderModuleDescribeJointGraph(ThunderModule *module, ThunderSink sink);

/* Makes the program call the host's callback `before <label>` with the arguments of each launch.
 * It is for a module that has been through the whole pipeline. */
THUNDER_API bool thunderModuleObserveLaunches(ThunderModule *module);

/* Describes as JSON what the module launches on a GPU at its typical sizes
 * (docs/results/gpu-estimate.md). It must have been through the stage `lower`. */
THUNDER_API bool thunderModulePrintGpuLaunches(ThunderModule *module, ThunderSink sink);

/* Writes the bytes that the runtime loads. The module must have been through the whole pipeline. */
THUNDER_API bool thunderModuleExport(ThunderModule *module, ThunderSink sink);

/*===- Reading a module --------------------------------------------------------------------------*/
/* Ops, values and their strings last until the module is changed or destroyed. A string that is
 * absent has null `data`. */

/* The devices of its tensors, such as `cpu` or `cuda:0`, each once. */
THUNDER_API void thunderModuleListDevices(ThunderModule *module, ThunderSink sink);

/* Visits every op in program order, a function or region before its members. */
THUNDER_API void thunderModuleWalk(ThunderModule *module,
                                   void (*visit)(void *user, const ThunderOp *op), void *user);

/* Where an op comes from in the user's program. */
typedef struct {
  ThunderString file;
  unsigned line;
  ThunderString text;     /* of that line */
  ThunderString spelling; /* of the operator, such as `torch.tanh` */
} ThunderSource;

/* Such as `thunder.call`. */
THUNDER_API ThunderString thunderOpGetName(const ThunderOp *op);
/* What a call calls, such as `aten::add.Tensor`, or the function that a launch runs. */
THUNDER_API ThunderString thunderOpGetTarget(const ThunderOp *op);
/* A string attribute, such as `thunder.executor`, `thunder.unfused`, `label` or `sym_name`. */
THUNDER_API ThunderString thunderOpGetString(const ThunderOp *op, ThunderString attribute);
THUNDER_API ThunderSource thunderOpGetSource(const ThunderOp *op);
/* The function or region that holds it. Null for a function. */
THUNDER_API const ThunderOp *thunderOpGetParent(const ThunderOp *op);
/* Both give null past the last one. */
THUNDER_API const ThunderValue *thunderOpGetOperand(const ThunderOp *op, size_t index);
THUNDER_API const ThunderValue *thunderOpGetResult(const ThunderOp *op, size_t index);

/* Null for an argument of a function or region. */
THUNDER_API const ThunderOp *thunderValueGetProducer(const ThunderValue *value);
THUNDER_API void thunderValuePrintType(const ThunderValue *value, ThunderSink sink);

/*===- Executors ---------------------------------------------------------------------------------*/

/* An executor of the host's. Each run of ops that it accepts becomes a region `<regionPrefix><N>`,
 * for which the host supplies a callback under that label when it loads the program. */
typedef struct {
  ThunderString name;
  ThunderString regionPrefix;
  /* Whether it can run `op`. If not, it may write a phrase that says why. Compilations on different
   * threads may call it at once. */
  bool (*accepts)(void *user, const ThunderOp *op, ThunderSink whyNot);
  /* Called once the executor has been replaced and is out of use. May be null. */
  void (*release)(void *user);
  void *user;
} ThunderExecutor;

/* Makes an executor known to every pipeline in the process, in place of any of that name. Gives
 * false, and keeps nothing, unless `accepts` is set and both strings are identifiers. */
THUNDER_API bool thunderRegisterExecutor(ThunderExecutor executor);

/*===- Tools -------------------------------------------------------------------------------------*/
/* These use LLVM's global command line, so a process may call only one of them, once. They return
 * the exit status, but `--help` and `--version` end the process. */

THUNDER_API int thunderOptMain(int argc, char **argv);
THUNDER_API int thunderTranslateMain(int argc, char **argv);

/* NOLINTEND(modernize-use-using) */

#ifdef __cplusplus
}
#endif

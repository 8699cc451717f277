#include "Limits.h"
#include "Wrap.h"

#include "thunder/Decompose/Decompose.h"
#include "thunder/Dialect/Types.h"
#include "thunder/Export/Export.h"
#include "thunder/Nvvm/CudaRoots.h"
#include "thunder/Nvvm/Launches.h"
#include "thunder/Pipelines/Pipelines.h"
#include "thunder/Trace/Plans.h"
#include "thunder/Trace/Regions.h"
#include "thunder/Trace/Repro.h"
#include "thunder/Trace/Source.h"
#include "thunder/Trace/Trace.h"
#include "thunder/Transforms/Gradients.h"
#include "thunder/Tuning/Kernels.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Config/llvm-config.h"

using namespace thunder;
using namespace thunder::capi;

namespace {

void describe(const mlir::Diagnostic &diagnostic, llvm::raw_ostream &os) {
  Source source = sourceOf(diagnostic.getLocation());
  if (!source.file.empty())
    os << source.file << ":" << source.line << ": ";
  if (!source.spelling.empty())
    os << "in " << source.spelling << ": ";
  os << diagnostic;
  if (!source.text.empty())
    os << "\n    " << source.text.trim();
  for (const mlir::Diagnostic &note : diagnostic.getNotes())
    describe(note, os << "\nnote: ");
}

void forward(const mlir::Diagnostic &diagnostic, ThunderDiagnostics diagnostics) {
  std::string message;
  llvm::raw_string_ostream os(message);
  describe(diagnostic, os);
  ThunderSeverity severity = ThunderSeverityRemark;
  if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Error)
    severity = ThunderSeverityError;
  else if (diagnostic.getSeverity() == mlir::DiagnosticSeverity::Warning)
    severity = ThunderSeverityWarning;
  if (diagnostics.report)
    diagnostics.report(diagnostics.user, severity, wrap(message));
}

void loadDialects(mlir::MLIRContext &context) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadDialect<ThunderDialect>();
}

/// Keeps exceptions, such as that for a thread that cannot start, from reaching a C caller.
bool attempt(ThunderModule *module, llvm::function_ref<bool()> action) try {
  if (!module->isValid)
    mlir::emitError(module->op->getLoc()) << "a pipeline has failed on this module";
  return module->isValid && action();
} catch (const std::exception &error) {
  mlir::emitError(mlir::UnknownLoc::get(&module->context)) << "cannot compile: " << error.what();
  module->isValid = false;
  return false;
}

bool writeIfMade(const FailureOr<std::string> &text, ThunderSink sink) {
  if (succeeded(text))
    write(sink, *text);
  return succeeded(text);
}

} // namespace

ThunderString thunderGetLlvmVersion() { return wrap(StringRef(LLVM_VERSION_STRING)); }

void thunderSetCudaRoots(const ThunderString *roots, size_t count) {
  std::vector<std::string> folders;
  for (ThunderString root : llvm::ArrayRef(roots, count))
    folders.emplace_back(unwrap(root));
  nvvm::setHostCudaRoots(std::move(folders));
}

void thunderListStages(ThunderSink sink) {
  for (StringRef stage : pipelineStages())
    write(sink, stage);
}

void thunderListOps(ThunderSink sink) {
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  context.loadDialect<ThunderDialect>();
  for (mlir::RegisteredOperationName name : context.getRegisteredOperations())
    if (isa<ThunderDialect>(name.getDialect()))
      write(sink, name.getStringRef());
}

void thunderListDecomposed(ThunderSink sink) {
  for (const std::string &target : decomposedTargets())
    write(sink, target);
}

ThunderModule *thunderModuleParse(ThunderString text, ThunderString name,
                                  ThunderDiagnostics diagnostics) {
  auto module = std::make_unique<ThunderModule>();
  mlir::MLIRContext &context = module->context;
  loadDialects(context);
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler(
      [diagnostics](mlir::Diagnostic &diagnostic) { forward(diagnostic, diagnostics); });
  bool isParsed = attempt(module.get(), [&] {
    llvm::Expected<StringRef> source = admitSource(unwrap(text), unwrap(name));
    if (!source) {
      mlir::emitError(mlir::UnknownLoc::get(&context)) << llvm::toString(source.takeError());
      return false;
    }
    // The lexer needs a terminating null, which a copy has.
    module->op = mlir::parseSourceString<mlir::ModuleOp>(source->str(), &context, unwrap(name));
    return bool(module->op);
  });
  return isParsed ? module.release() : nullptr;
}

void thunderModuleDestroy(ThunderModule *module) { delete module; }

bool thunderModuleRunPipeline(ThunderModule *module, ThunderString pipeline) {
  registerPasses();
  auto passes = mlir::PassManager::on<mlir::ModuleOp>(&module->context);
  std::string complaint;
  llvm::raw_string_ostream os(complaint);
  if (failed(mlir::parsePassPipeline(unwrap(pipeline), passes, os))) {
    mlir::emitError(mlir::UnknownLoc::get(&module->context))
        << "'" << unwrap(pipeline) << "' is not a valid pipeline: " << StringRef(complaint).trim();
    return false;
  }
  module->isValid = attempt(module, [&] { return succeeded(passes.run(*module->op)); });
  return module->isValid;
}

void thunderModulePrint(ThunderModule *module, bool withLocations, ThunderSink sink) {
  std::string text;
  llvm::raw_string_ostream os(text);
  module->op->print(os, mlir::OpPrintingFlags().enableDebugInfo(withLocations));
  write(sink, text);
}

bool thunderModulePrintTrace(ThunderModule *module, ThunderTraceOptions options, ThunderSink sink) {
  TraceOptions trace{unwrap(options.provenance).str(), options.depth, {}, options.asJson};
  for (ThunderString spelling : ArrayRef(options.vjps, options.vjpCount))
    trace.vjps.push_back(unwrap(spelling).str());
  return attempt(module, [&] { return writeIfMade(printTrace(*module->op, trace), sink); });
}

bool thunderModulePrintRepro(ThunderModule *module, ThunderString region, ThunderSink sink) {
  return attempt(module,
                 [&] { return writeIfMade(printRepro(*module->op, unwrap(region)), sink); });
}

bool thunderModulePrintPlans(ThunderModule *module, ThunderString label, ThunderSink sink) {
  return attempt(module, [&] { return writeIfMade(printPlans(*module->op, unwrap(label)), sink); });
}

bool thunderModuleDescribeKernels(ThunderModule *module, ThunderSink sink) {
  return attempt(module, [&] { return writeIfMade(tuning::describeKernels(*module->op), sink); });
}

bool thunderModuleDescribeJointGraph(ThunderModule *module, ThunderSink sink) {
  return attempt(module, [&] { return writeIfMade(describeJointGraph(*module->op), sink); });
}

bool thunderModuleObserveLaunches(ThunderModule *module) {
  return attempt(module, [&] {
    observeLaunches(*module->op);
    return true;
  });
}

bool thunderModulePrintGpuLaunches(ThunderModule *module, ThunderSink sink) {
  return attempt(module, [&] { return writeIfMade(nvvm::printLaunches(*module->op), sink); });
}

bool thunderModuleExport(ThunderModule *module, ThunderSink sink) {
  return attempt(module, [&] { return writeIfMade(exportProgram(*module->op), sink); });
}

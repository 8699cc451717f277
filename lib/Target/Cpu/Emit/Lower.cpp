#include "Styles.h"

#include "thunder/Cpu/Passes.h"

namespace thunder::cpu {

#define GEN_PASS_DEF_CPULOWERPASS
#include "thunder/Cpu/Passes.h.inc"

namespace {

void emitPhases(Kernel &kernel) {
  switch (kernel.schedule.style) {
  case Style::Elementwise:
    return emitElementwise(kernel);
  case Style::Tiles:
    return emitTiles(kernel);
  case Style::Rows:
    return emitRows(kernel);
  case Style::Columns:
    return emitColumns(kernel);
  case Style::SplitRows:
    return emitSplitRows(kernel);
  case Style::SplitColumns:
    return emitSplitColumns(kernel);
  case Style::Panels:
  case Style::Streams:
  case Style::Dots:
    return emitProducts(kernel);
  case Style::Attention:
    return emitAttention(kernel);
  case Style::Serial:
    return emitSerial(kernel);
  }
}

FailureOr<KernelAttr> lower(Operation *function, const codegen::KernelCode &code) {
  FailureOr<Schedule> schedule = readSchedule(function, code.plan);
  if (failed(schedule))
    return failure();
  Kernel kernel{code, *schedule};
  if (code.plan.stores.empty())
    PhaseEmitter idle(kernel, 0, 0, 0);
  else
    emitPhases(kernel);
  return kernel.describe(safeOverwrites(code.plan));
}

struct CpuLower : impl::CpuLowerPassBase<CpuLower> {
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    codegen::registerCodegenDialects(registry);
  }

  void runOnOperation() override {
    if (failed(codegen::lowerKernels(getOperation(), kExecutorName, kCodeAttr, lower)))
      signalPassFailure();
  }
};

} // namespace
} // namespace thunder::cpu

#include "Styles.h"

#include "thunder/Cpu/Passes.h"
#include "thunder/Executors/Executor.h"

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
  }
}

LogicalResult lower(mlir::func::FuncOp function, unsigned number) {
  FailureOr<kernel::Plan> plan = kernel::analyzeFunction(function);
  if (failed(plan))
    return failure();
  FailureOr<Schedule> schedule = readSchedule(function, *plan);
  if (failed(schedule))
    return failure();

  mlir::MLIRContext *context = function.getContext();
  OpBuilder builder(context);
  builder.setInsertionPointAfter(function);
  auto code = mlir::ModuleOp::create(builder, function.getLoc());
  code->setAttr(kCodeAttr, builder.getUnitAttr());
  // A function's name may hold any text, and a symbol's may not.
  std::string name = std::to_string(number);
  Kernel kernel{code, function.getLoc(), name, *plan, *schedule, codegen::symbolsOf(*plan)};
  if (plan->stores.empty())
    Phase idle(kernel, 0, 0, 0);
  else
    emitPhases(kernel);
  function->setAttr(kKernelAttr,
                    KernelAttr::get(context, kernel.phases,
                                    SizesAttr::get(context, ArrayRef(kernel.symbols).vec()),
                                    kernel.workspace.size,
                                    builder.getDenseI64ArrayAttr(kernel::safeOverwrites(*plan))));
  return success();
}

struct CpuLower : impl::CpuLowerPassBase<CpuLower> {
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    codegen::registerCodegenDialects(registry);
  }

  void runOnOperation() override {
    unsigned number = 0;
    for (auto function : getOperation().getOps<mlir::func::FuncOp>()) {
      if (claimantOf(function) != kExecutorName)
        continue;
      if (!function->hasAttr(kKernelAttr) && failed(lower(function, number)))
        return signalPassFailure();
      ++number;
    }
  }
};

} // namespace
} // namespace thunder::cpu

#include "thunder/Codegen/KernelCode.h"

#include "thunder/Executors/Executor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace thunder::codegen {

std::string KernelCode::nextPhaseName() const {
  return name + "_phase" + std::to_string(phases.size());
}

void KernelCode::addPhase(const Expr &tasks, const Expr &grain, const Expr &scratch) {
  mlir::MLIRContext *context = location.getContext();
  phases.push_back(PhaseAttr::get(context, mlir::StringAttr::get(context, nextPhaseName()), tasks,
                                  grain, scratch));
}

KernelAttr KernelCode::describe(ArrayRef<int64_t> overwrites) const {
  mlir::MLIRContext *context = location.getContext();
  return KernelAttr::get(context, phases, SizesAttr::get(context, ArrayRef(symbols).vec()),
                         workspace.size, mlir::DenseI64ArrayAttr::get(context, overwrites));
}

LogicalResult
lowerKernels(Operation *module, StringRef executor, StringRef marker,
             llvm::function_ref<FailureOr<KernelAttr>(Operation *, const KernelCode &)> lower) {
  unsigned count = 0;
  for (auto function : cast<mlir::ModuleOp>(module).getOps<mlir::func::FuncOp>()) {
    if (claimantOf(function) != executor)
      continue;
    // A function's name may hold any text, and a symbol's may not.
    std::string name = "kernel" + std::to_string(count++);
    if (function->hasAttr(kKernelAttr))
      continue;
    FailureOr<kernel::Plan> plan = kernel::analyzeFunction(function);
    if (failed(plan))
      return failure();
    OpBuilder builder(module->getContext());
    builder.setInsertionPointAfter(function);
    auto code = mlir::ModuleOp::create(builder, function.getLoc());
    code->setAttr(marker, builder.getUnitAttr());
    FailureOr<KernelAttr> launch =
        lower(function, {code, function.getLoc(), name, *plan, symbolsOf(*plan)});
    if (failed(launch))
      return failure();
    function->setAttr(kKernelAttr, *launch);
  }
  return success();
}

} // namespace thunder::codegen

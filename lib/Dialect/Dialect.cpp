#include "thunder/Dialect/Prims.h"
#include "thunder/Dialect/Schedules.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "thunder/Dialect/Dialect.cpp.inc"
#include "thunder/Dialect/Enums.cpp.inc"

namespace thunder {

void ThunderDialect::initialize() {
  getContext()->loadDialect<mlir::func::FuncDialect>();
  registerTypesAndAttributes();
  registerAtenOps();
  registerGraphOps();
  registerPrims();
}

LogicalResult ThunderDialect::verifyOperationAttribute(Operation *op, mlir::NamedAttribute named) {
  Attribute value = named.getValue();
  if (llvm::is_contained({kExecutorAttr, kUnfusedAttr, kCpuAttr}, named.getName().getValue()) &&
      !isa<mlir::StringAttr>(value))
    return op->emitOpError() << "needs a string for " << named.getName() << ", not " << value;
  if (named.getName() == kGpuAttr && !isa<GpuAttr>(value))
    return op->emitOpError() << "needs a #thunder.gpu for " << named.getName() << ", not " << value;
  if (named.getName() == kScheduleAttr)
    return verifySchedule(op, value);
  if (auto drawer = dyn_cast<mlir::StringAttr>(value);
      named.getName() == kDrawsAttr && !(drawer && (drawer == "philox" || drawer == "aten")))
    return op->emitOpError() << "needs \"philox\" or \"aten\" for " << named.getName() << ", not "
                             << value;
  if (named.getName() == kHintsAttr) {
    auto hints = dyn_cast<mlir::DictionaryAttr>(value);
    if (!hints || !llvm::all_of(hints, [](mlir::NamedAttribute hint) {
          auto number = dyn_cast<mlir::IntegerAttr>(hint.getValue());
          return number && number.getType().isSignlessInteger(64);
        }))
      return op->emitOpError() << "needs a dictionary of integers for " << named.getName();
  }
  if (named.getName() == kRequiresAttr) {
    auto conditions = dyn_cast<mlir::DictionaryAttr>(value);
    if (!conditions || !llvm::all_of(conditions, [](mlir::NamedAttribute condition) {
          return isa<SizeAttr>(condition.getValue());
        }))
      return op->emitOpError() << "needs a dictionary of sizes for " << named.getName();
  }
  return success();
}

LogicalResult ThunderDialect::verifyRegionArgAttribute(Operation *op, unsigned, unsigned argument,
                                                       mlir::NamedAttribute named) {
  if (named.getName() == kNameAttr && !isa<mlir::StringAttr>(named.getValue()))
    return op->emitOpError() << "needs a string as the name of argument " << argument;
  return success();
}

} // namespace thunder

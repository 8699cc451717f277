#include "thunder/Dialect/Schedules.h"

#include "thunder/Dialect/GraphOps.h"

#include "mlir/IR/DialectInterface.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "llvm/ADT/StringMap.h"

namespace thunder {
namespace {

struct ScheduleTable : mlir::DialectInterface::Base<ScheduleTable> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScheduleTable)
  explicit ScheduleTable(mlir::Dialect *dialect) : Base(dialect) {}

  llvm::StringMap<ScheduleRules> byExecutor;
};

mlir::StringAttr executorOf(Operation *op) {
  auto region = dyn_cast<RegionOp>(op);
  return op->getAttrOfType<mlir::StringAttr>(region ? region.getExecutorAttrName().getValue()
                                                    : StringRef(kExecutorAttr));
}

} // namespace

void setScheduleRules(ThunderDialect &dialect, StringRef executor, ScheduleRules rules) {
  auto *table = dialect.getRegisteredInterface<ScheduleTable>();
  if (!table)
    table = &dialect.addInterface<ScheduleTable>();
  table->byExecutor[executor] = rules;
}

const ScheduleRules *scheduleRulesOf(Operation *op) {
  auto *dialect = op->getContext()->getLoadedDialect<ThunderDialect>();
  auto *table = dialect ? dialect->getRegisteredInterface<ScheduleTable>() : nullptr;
  mlir::StringAttr executor = executorOf(op);
  if (!table || !executor)
    return nullptr;
  auto found = table->byExecutor.find(executor.getValue());
  return found == table->byExecutor.end() ? nullptr : &found->second;
}

LogicalResult verifySchedule(Operation *op, Attribute schedule) {
  const ScheduleRules *rules = scheduleRulesOf(op);
  if (!executorOf(op) || (rules && !isa<RegionOp, mlir::FunctionOpInterface>(op)))
    return op->emitOpError() << "cannot have a " << kScheduleAttr
                             << ", which belongs on a region or on a function with a "
                             << kExecutorAttr;
  return rules ? rules->verify(op, schedule) : success();
}

std::string spellSchedule(Attribute schedule) {
  std::string text;
  llvm::raw_string_ostream os(text);
  auto entries = dyn_cast<mlir::DictionaryAttr>(schedule);
  if (!entries || !entries.contains("style")) {
    os << schedule;
    return text;
  }
  os << "{style = " << entries.get("style");
  for (mlir::NamedAttribute entry : entries)
    if (entry.getName() != "style")
      entry.getValue().print(os << ", " << entry.getName().getValue() << " = ", /*elideType=*/true);
  return text + "}";
}

} // namespace thunder

#include "thunder/Kernel/ScheduleFields.h"

#include "mlir/IR/Builders.h"

namespace thunder::kernel {
namespace {

constexpr uint64_t kMaxField = 1 << 20;

} // namespace

void writeScheduleFields(Operation *function, StringRef style, ArrayRef<ScheduleField> fields) {
  mlir::Builder builder(function->getContext());
  mlir::NamedAttrList entries;
  entries.append("style", builder.getStringAttr(style));
  for (const ScheduleField &field : fields)
    if (*field.value != field.absent)
      entries.append(field.name, builder.getI64IntegerAttr(*field.value));
  function->setAttr(kScheduleAttr, entries.getDictionary(builder.getContext()));
}

FailureOr<unsigned> readScheduleFields(Operation *function, const Plan &plan,
                                       ArrayRef<StringRef> styles, ArrayRef<ScheduleField> fields,
                                       llvm::function_ref<bool(unsigned)> canCompute) {
  auto entries = function->getAttrOfType<mlir::DictionaryAttr>(kScheduleAttr);
  if (!entries)
    return function->emitOpError()
           << "has no " << kScheduleAttr << "; run its target's schedule pass first";
  auto name = entries.getAs<mlir::StringAttr>("style");
  auto style = unsigned(llvm::find(styles, name ? name.getValue() : "") - styles.begin());
  bool valid = style < styles.size();
  for (const ScheduleField &field : fields) {
    auto entry = entries.getAs<mlir::IntegerAttr>(field.name);
    uint64_t value = entry ? entry.getValue().getLimitedValue() : field.absent;
    valid &= value <= kMaxField;
    *field.value = unsigned(value);
  }
  if (!valid || !canCompute(style))
    return function->emitOpError() << "cannot be computed by the schedule " << entries
                                   << "; its axes have the extents " << toString(plan.extents);
  return style;
}

} // namespace thunder::kernel

#include "thunder/Kernel/ScheduleFields.h"

#include "thunder/Dialect/Schedules.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

namespace thunder::kernel {
namespace {

constexpr llvm::StringLiteral kStyleKey = "style";

bool isUsedBy(const ScheduleField &field, unsigned style) {
  return (field.styles & styleSet(style)) != 0;
}

bool admits(const FieldValues &values, uint64_t value) {
  return value >= values.least && value <= values.most &&
         (!values.arePowersOfTwo || llvm::isPowerOf2_64(value));
}

bool isWellFormed(const ScheduleField &field, unsigned style) {
  return isUsedBy(field, style) ? admits(field.values, *field.value) : *field.value == field.absent;
}

std::string describeValues(const FieldValues &values) {
  return (values.arePowersOfTwo ? "a power of two from " : "an integer from ") +
         std::to_string(values.least) + " to " + std::to_string(values.most);
}

std::string keysOf(ArrayRef<ScheduleField> fields, unsigned style) {
  SmallVector<StringRef> names;
  for (const ScheduleField &field : fields)
    if (isUsedBy(field, style))
      names.push_back(field.name);
  return llvm::join(names, ", ");
}

/// Gives the style. Keys that no field names are left to the caller.
FailureOr<unsigned> parseFields(Operation *op, Attribute schedule, ArrayRef<StringRef> styles,
                                ArrayRef<ScheduleField> fields) {
  auto entries = dyn_cast<mlir::DictionaryAttr>(schedule);
  if (!entries)
    return op->emitOpError() << "needs a dictionary for " << kScheduleAttr << ", not " << schedule;
  auto name = entries.getAs<mlir::StringAttr>(kStyleKey);
  auto style = unsigned(llvm::find(styles, name ? name.getValue() : "") - styles.begin());
  if (style == styles.size()) {
    mlir::InFlightDiagnostic error = op->emitOpError() << "has a schedule with ";
    if (Attribute given = entries.get(kStyleKey))
      error << "the unknown style " << given;
    else
      error << "no 'style'";
    return error << "; its executor's styles are " << llvm::join(styles, ", ");
  }
  for (const ScheduleField &field : fields) {
    Attribute entry = entries.get(field.name);
    auto number = llvm::dyn_cast_if_present<mlir::IntegerAttr>(entry);
    bool isNumber = number && !isa<mlir::BoolAttr>(number) && !number.getValue().isNegative();
    *field.value =
        isNumber ? unsigned(number.getValue().getLimitedValue(UINT32_MAX)) : field.absent;
    if ((isNumber || !entry) && isWellFormed(field, style))
      continue;
    mlir::InFlightDiagnostic error = op->emitOpError() << "has a schedule ";
    if (!isUsedBy(field, style))
      return error << "with the key '" << field.name << "', which the style " << name
                   << " does not use; its keys are " << keysOf(fields, style);
    if (entry)
      error << "whose '" << field.name << "' is " << entry;
    else
      error << "with no '" << field.name << "'";
    return error << "; it must be " << describeValues(field.values);
  }
  return style;
}

} // namespace

mlir::DictionaryAttr scheduleAttr(mlir::MLIRContext *context, StringRef style,
                                  ArrayRef<ScheduleField> fields) {
  mlir::Builder builder(context);
  mlir::NamedAttrList entries;
  entries.append(kStyleKey, builder.getStringAttr(style));
  for (const ScheduleField &field : fields)
    if (*field.value != field.absent)
      entries.append(field.name, builder.getI64IntegerAttr(*field.value));
  return entries.getDictionary(context);
}

void writeScheduleFields(Operation *function, StringRef style, ArrayRef<ScheduleField> fields) {
  function->setAttr(kScheduleAttr, scheduleAttr(function->getContext(), style, fields));
}

bool areWellFormed(ArrayRef<ScheduleField> fields, unsigned style) {
  return llvm::all_of(fields,
                      [&](const ScheduleField &field) { return isWellFormed(field, style); });
}

LogicalResult verifyScheduleFields(Operation *op, Attribute schedule, ArrayRef<StringRef> styles,
                                   ArrayRef<ScheduleField> fields) {
  // A misspelt key explains a missing one, so it is reported first.
  if (auto entries = dyn_cast<mlir::DictionaryAttr>(schedule)) {
    auto name = entries.getAs<mlir::StringAttr>(kStyleKey);
    auto style = unsigned(llvm::find(styles, name ? name.getValue() : "") - styles.begin());
    for (mlir::NamedAttribute entry : entries) {
      StringRef key = entry.getName().getValue();
      if (style < styles.size() && key != kStyleKey &&
          llvm::none_of(fields, [&](const ScheduleField &field) { return field.name == key; }))
        return op->emitOpError() << "has a schedule with the unknown key '" << key
                                 << "'; the keys of the style " << name << " are "
                                 << keysOf(fields, style);
    }
  }
  return parseFields(op, schedule, styles, fields);
}

FailureOr<unsigned> readScheduleFields(Operation *function, const Plan &plan,
                                       ArrayRef<StringRef> styles, ArrayRef<ScheduleField> fields,
                                       llvm::function_ref<StringRef(unsigned)> whyNot) {
  Attribute schedule = function->getAttr(kScheduleAttr);
  if (!schedule)
    return function->emitOpError()
           << "has no " << kScheduleAttr << "; run its target's schedule pass first";
  FailureOr<unsigned> style = parseFields(function, schedule, styles, fields);
  if (failed(style))
    return failure();
  StringRef reason = whyNot(*style);
  if (reason.empty())
    return style;
  mlir::InFlightDiagnostic error = function->emitOpError();
  error << "cannot be computed by the schedule " << spellSchedule(schedule) << ": " << reason.str()
        << "; its axes have the extents " << toString(plan.extents);
  if (plan.reduced != 0)
    error << ", and it reduces axis " << axesIn(plan.reduced);
  return error;
}

FailureOr<unsigned> readScheduleFields(Operation *function, const Plan &plan,
                                       ArrayRef<StringRef> styles, ArrayRef<ScheduleField> fields,
                                       llvm::function_ref<bool(unsigned)> canCompute) {
  return readScheduleFields(function, plan, styles, fields, [&](unsigned style) {
    return StringRef(canCompute(style) ? "" : "its executor refuses it");
  });
}

void writeCandidates(Operation *function, ArrayRef<Attribute> schedules) {
  llvm::SetVector<Attribute> distinct(schedules.begin(), schedules.end());
  distinct.remove(function->getAttr(kScheduleAttr));
  function->setAttr(kCandidatesAttr,
                    mlir::ArrayAttr::get(function->getContext(), distinct.getArrayRef()));
}

} // namespace thunder::kernel

#include "Schedule.h"

#include "mlir/IR/Builders.h"

#include <bit>

namespace thunder::cpu {
namespace {

constexpr llvm::StringLiteral kStyleNames[] = {"elementwise", "tiles",      "rows",
                                               "columns",     "split_rows", "split_columns"};
constexpr int64_t kMaxLanes = 64;
constexpr int64_t kMaxField = 1 << 20;

bool canCompute(const Schedule &schedule, const kernel::Plan &plan) {
  if (plan.extents.empty())
    return schedule.style == Style::Elementwise;
  size_t last = plan.extents.size() - 1;
  if (schedule.axis > last || !std::has_single_bit(schedule.lanes) || schedule.lanes > kMaxLanes ||
      !std::has_single_bit(schedule.tailLanes) || schedule.tailLanes > schedule.lanes ||
      schedule.chunk == 0 || schedule.chunk % schedule.lanes != 0 || schedule.parts == 0)
    return false;
  bool alongReduced = (plan.reduced & kernel::only(schedule.axis)) != 0;
  bool alongLastReduced = (plan.reduced >> schedule.axis) == 1;
  bool alongLastKept = (plan.kept() >> schedule.axis) == 1;
  bool plain = plan.reduced != 0 && plan.crossReductions().empty();
  switch (schedule.style) {
  case Style::Elementwise:
    return plan.reduced == 0;
  case Style::Tiles:
    return plan.reduced == 0 && schedule.axis == last && schedule.tileAxis < last;
  case Style::Rows:
    return alongLastReduced;
  case Style::Columns:
    return plain && !alongReduced && alongLastKept;
  case Style::SplitRows:
    return plain && alongLastReduced && plan.numPasses() == 1;
  case Style::SplitColumns:
    return plain && alongLastKept && plan.numPasses() == 1;
  }
  return false;
}

} // namespace

mlir::DictionaryAttr toAttribute(const Schedule &schedule, mlir::MLIRContext *context) {
  mlir::Builder builder(context);
  mlir::NamedAttrList fields;
  fields.append("style", builder.getStringAttr(kStyleNames[unsigned(schedule.style)]));
  auto add = [&](StringRef name, int64_t value) {
    fields.append(name, builder.getI64IntegerAttr(value));
  };
  add("axis", schedule.axis);
  add("lanes", schedule.lanes);
  add("tail_lanes", schedule.tailLanes);
  add("chunk", schedule.chunk);
  if (schedule.parts > 1)
    add("parts", schedule.parts);
  if (schedule.style == Style::Tiles)
    add("tile_axis", schedule.tileAxis);
  return fields.getDictionary(context);
}

FailureOr<Schedule> readSchedule(Operation *function, const kernel::Plan &plan) {
  auto fields = function->getAttrOfType<mlir::DictionaryAttr>(kScheduleAttr);
  if (!fields)
    return function->emitOpError()
           << "has no " << kScheduleAttr << "; run thunder-cpu-schedule first";
  auto name = fields.getAs<mlir::StringAttr>("style");
  const auto *style = llvm::find(kStyleNames, name ? name.getValue() : "");
  bool valid = style != std::end(kStyleNames);
  auto number = [&](StringRef field, unsigned absent) {
    auto value = fields.getAs<mlir::IntegerAttr>(field);
    uint64_t found = value ? value.getValue().getLimitedValue() : absent;
    valid &= found <= kMaxField;
    return unsigned(found);
  };
  Schedule schedule{Style(style - kStyleNames), number("axis", 0),  number("lanes", 1),
                    number("tail_lanes", 1),    number("chunk", 1), number("parts", 1),
                    number("tile_axis", 0)};
  if (!valid || !canCompute(schedule, plan))
    return function->emitOpError() << "cannot be computed by the schedule " << fields
                                   << "; its axes have the extents " << toString(plan.extents);
  return schedule;
}

} // namespace thunder::cpu

#include "Target/Cpu/Attention/AttentionLayout.h"
#include "Target/Cpu/Products/Nibbles.h"

#include "thunder/Dialect/Schedules.h"
#include "thunder/Kernel/Patterns.h"

namespace thunder::cpu {
namespace {

constexpr StringRef kStyleNames[] = {"elementwise", "tiles",         "rows",     "columns",
                                     "split_rows",  "split_columns", "serial",   "panels",
                                     "streams",     "dots",          "attention"};

SmallVector<kernel::ScheduleField> fieldsOf(Schedule &s) {
  using enum Style;
  using kernel::powersOfTwo;
  using kernel::styleSet;
  constexpr kernel::StyleSet kProducts = styleSet(Panels, Streams, Dots);
  return {
      {"axis", &s.axis, 0, {0, 63}},
      {"lanes", &s.lanes, 1, powersOfTwo(1, 64)},
      {"tail_lanes", &s.tailLanes, 1, powersOfTwo(1, 64)},
      {"chunk", &s.chunk, 1, {1}},
      {"parts", &s.parts, 1, {1}, styleSet(Rows, SplitRows, SplitColumns, Attention) | kProducts},
      {"tile_axis", &s.tileAxis, 0, {0, 63}, styleSet(Tiles) | kProducts},
      {"bypass", &s.bypass, 0, {0, 1}, ~(kProducts | styleSet(Attention))},
      {"ahead", &s.ahead, 0, {}, styleSet(Elementwise, Tiles, SplitColumns, Streams, Dots)},
      {"column_parts", &s.columnParts, 1, {1}, kProducts},
      {"rows", &s.rows, 1, {1, 16}, kProducts | styleSet(Attention)},
      {"depth", &s.depth, 0, {4}, styleSet(Panels, Streams)},
      {"terms", &s.terms, 1, powersOfTwo(1, 4), styleSet(Panels, Dots, Attention)},
      {"nibbles", &s.nibbles, 0, {0, 1}, styleSet(Dots)},
      {"apart", &s.apart, 0, {0, 1}, styleSet(Dots)},
      {"spread", &s.spread, 0, {0, 1}, styleSet(Panels)}};
}

StringRef whyCannotMultiply(const Schedule &s, const kernel::Plan &plan) {
  for (kernel::NodeId sum : plan.reductionsOver(plan.reduced)) {
    ArrayRef<kernel::NodeId> factors = plan.nodes[sum].operands;
    if (!Microkernel{plan.nodes[factors[0]].dtype, plan.nodes[factors[1]].dtype, s.terms}.exists())
      return "only bf16 factors take two 'terms', and only bytes take two or four";
  }
  std::optional<ProductLayout> layout = ProductLayout::of(plan, s);
  if (!layout)
    return "'axis' must be the product's columns, and 'tile_axis' its rows";
  if (s.tailLanes < 4 || s.chunk % layout->columnGranule() != 0)
    return "'tail_lanes' must be at least 4, and 'chunk' a multiple of twice that";
  if (s.style != Style::Dots && (s.depth % (s.style == Style::Panels ? 8 : 4) != 0 || s.lanes < 16))
    return "'lanes' must be at least 16, and 'depth' a multiple of 4, or of 8 for panels";
  for (const Product &product : layout->products) {
    if (s.style == Style::Dots && (product.tall.deep != 1 || product.wide.deep != 1))
      return "both factors must be contiguous along the depth";
    if (s.style == Style::Streams && product.wide.across != 1)
      return "the wide factor must be contiguous along 'axis'";
  }
  if (s.apart != 0 && s.ahead != 0)
    return "columns that are 'apart' are not prefetched, so 'ahead' must be 0";
  if (s.nibbles != 0 && !hasOnlyNibbles(*layout))
    return "'nibbles' needs 4-bit weights in groups of 32 with bf16 scales, and 16 'tail_lanes'";
  return {};
}

StringRef whyCannotReduce(const Schedule &s, const kernel::Plan &plan) {
  bool isAlongRows = s.style == Style::Rows || s.style == Style::SplitRows;
  if (plan.reduced == 0)
    return "the style is for reductions, and the kernel has none";
  if (((isAlongRows ? plan.reduced : plan.kept()) >> s.axis) != 1)
    return isAlongRows ? "'axis' must be the last one that is reduced"
                       : "'axis' must be the last one that is not reduced";
  if (!plan.crossReductions().empty())
    return s.style == Style::Rows ? "" : "only the style \"rows\" reduces rows and columns at once";
  if (s.style == Style::Rows)
    return s.parts == 1 ? "" : "'parts' needs the style \"split_rows\"";
  if (s.style != Style::Columns && plan.numPasses() != 1)
    return "a kernel of several passes cannot be split";
  return {};
}

StringRef whyCannotCompute(const Schedule &s, const kernel::Plan &plan) {
  if (batchAxes(plan) != 0)
    return "no schedule sums the columns of only some rows";
  if (sumsRows(plan))
    return "a scatter must work in an operand of its kernel";
  if ((s.style == Style::Serial) != (plan.ordered != nullptr))
    return "scans and scatters, and nothing else, take the style \"serial\"";
  if (isForProducts(s.style) != plan.multiplies())
    return "products, and nothing else, take the styles \"panels\", \"streams\" and \"dots\"";
  if ((s.style == Style::Attention) != plan.attends())
    return "attention, and nothing else, takes the style \"attention\"";
  if (plan.extents.empty())
    return s.style == Style::Elementwise || s.style == Style::Serial ? "" : "it has no loops";
  size_t last = plan.extents.size() - 1;
  if (s.axis > last)
    return "'axis' is past the last one";
  if (s.tailLanes > s.lanes || s.chunk % s.lanes != 0)
    return "'lanes' must divide 'chunk', and be at least 'tail_lanes'";
  switch (s.style) {
  case Style::Tiles:
    if (s.axis != last || s.tileAxis >= last)
      return "'axis' must be the last one, and 'tile_axis' an earlier one";
    [[fallthrough]];
  case Style::Elementwise:
    return plan.reduced == 0 ? "" : "the style has no reductions";
  case Style::Rows:
  case Style::Columns:
  case Style::SplitRows:
  case Style::SplitColumns:
    return whyCannotReduce(s, plan);
  case Style::Serial:
    if (s.axis != last)
      return "'axis' must be the last one";
    return s.lanes == 1 || allowsSerialLanes(plan) ? ""
                                                   : "'lanes' must be 1, or lanes would collide";
  case Style::Attention:
    return AttentionLayout(plan, s).whyInvalid();
  case Style::Panels:
  case Style::Streams:
  case Style::Dots:
    break;
  }
  return whyCannotMultiply(s, plan);
}

LogicalResult verifyCpuSchedule(Operation *op, Attribute attribute) {
  Schedule schedule;
  return verifyScheduleFields(op, attribute, kStyleNames, fieldsOf(schedule));
}

FailureOr<unsigned> followCpuSchedule(Operation *function, kernel::Plan &plan) {
  FailureOr<Schedule> schedule = readSchedule(function, plan);
  if (failed(schedule))
    return failure();
  return schedule->style == Style::Dots ? kernel::axesIn(plan.reduced).back() : schedule->axis;
}

} // namespace

ScheduleRules cpuScheduleRules() { return {verifyCpuSchedule, followCpuSchedule}; }

bool isValid(Schedule schedule, const kernel::Plan &plan) {
  return areWellFormed(fieldsOf(schedule), unsigned(schedule.style)) &&
         whyCannotCompute(schedule, plan).empty();
}

Attribute attributeOf(mlir::MLIRContext *context, Schedule schedule) {
  return scheduleAttr(context, kStyleNames[unsigned(schedule.style)], fieldsOf(schedule));
}

FailureOr<Schedule> readSchedule(Operation *function, const kernel::Plan &plan) {
  Schedule schedule;
  auto whyNot = [&](unsigned style) {
    schedule.style = Style(style);
    return whyCannotCompute(schedule, plan);
  };
  if (failed(readScheduleFields(function, plan, kStyleNames, fieldsOf(schedule), whyNot)))
    return failure();
  return schedule;
}

} // namespace thunder::cpu

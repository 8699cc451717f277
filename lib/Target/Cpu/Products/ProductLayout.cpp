#include "ProductLayout.h"

#include <cmath>
#include <numeric>

namespace thunder::cpu {

using kernel::NodeId;
using kernel::only;
using kernel::Plan;

namespace {

/// Takes in the batch axes that no wide factor has, if tiles can find the rows along them.
void joinRows(ProductLayout &layout) {
  const Plan &plan = *layout.plan;
  kernel::AxisSet shared = layout.batch;
  bool hasRuns = false;
  for (const Product &product : layout.products) {
    shared &= ~plan.nodes[product.wide.value].axes;
    hasRuns |= product.tall.form == Factor::Form::Runs;
    if (product.tall.deep != 1 && product.tall.form != Factor::Form::Runs)
      return;
  }
  if (shared == 0 || (layout.turnsResults && !hasRuns))
    return;
  layout.rowAxes |= shared;
  layout.batch &= ~shared;
  layout.rows = plan.count(layout.rowAxes);
  layout.turnsResults = false;
}

} // namespace

std::optional<ProductLayout> ProductLayout::of(const Plan &plan, const Schedule &schedule) {
  if (!plan.multiplies() || schedule.tileAxis >= plan.extents.size() ||
      schedule.axis == schedule.tileAxis || (plan.kept() & only(schedule.axis)) == 0)
    return std::nullopt;
  unsigned depthAxis = llvm::countr_zero(plan.reduced);
  bool hasRows = schedule.tileAxis != depthAxis;
  ProductLayout layout{.plan = &plan,
                       .schedule = schedule,
                       .rows = hasRows ? plan.extents[schedule.tileAxis] : 1,
                       .columns = plan.extents[schedule.axis],
                       .depth = ceilDiv(plan.extents[depthAxis], schedule.terms),
                       .rowAxes = hasRows ? only(schedule.tileAxis) : 0,
                       .depthAxis = depthAxis,
                       .batch = plan.kept() & ~only(schedule.axis) & ~only(schedule.tileAxis)};
  std::optional<unsigned> rowAxis = hasRows ? std::optional(schedule.tileAxis) : std::nullopt;
  for (NodeId sum : plan.reductionsOver(plan.reduced)) {
    auto assign = [&](NodeId tall, NodeId wide) {
      Microkernel microkernel{plan.nodes[tall].dtype, plan.nodes[wide].dtype, schedule.terms,
                              schedule.tailLanes};
      bool fits = microkernel.exists() && (plan.nodes[tall].axes & only(schedule.axis)) == 0 &&
                  (plan.nodes[wide].axes & layout.rowAxes) == 0;
      if (fits)
        layout.products.push_back(
            {sum, Factor::of(plan, tall, rowAxis, schedule.terms, /*isWide=*/false),
             Factor::of(plan, wide, schedule.axis, schedule.terms, /*isWide=*/true), microkernel});
      return fits;
    };
    ArrayRef<NodeId> operands = plan.nodes[sum].operands;
    if (!assign(operands[0], operands[1]) && !assign(operands[1], operands[0]))
      return std::nullopt;
  }
  layout.turnsResults = hasRows && !plan.stores.empty() &&
                        strideAlong(plan, plan.stores.front().offset, schedule.tileAxis) == 1;
  if (hasRows && schedule.style == Style::Panels)
    joinRows(layout);
  return layout;
}

int64_t ProductLayout::stripRows() const {
  return turnsResults ? std::lcm(schedule.rows, std::max(2 * schedule.tailLanes, 16U))
                      : 8 * schedule.rows;
}

int64_t ProductLayout::mostRowsOfTask() const {
  // With no panels to copy, small tasks cost nothing and let threads even out their work.
  bool copies =
      llvm::any_of(products, [&](const Product &each) { return !findsPanels(each.wide); });
  return (copies ? 16 : 4) * stripRows();
}

Expr ProductLayout::rowBlocks() const {
  return ceilDiv(rows, mostRowsOfTask() * schedule.parts) * schedule.parts;
}

Expr ProductLayout::columnBlocks() const {
  return ceilDiv(columns, int64_t(schedule.chunk) * schedule.columnParts) * schedule.columnParts;
}

bool ProductLayout::packs(const Factor &tall) const {
  if (runOf(tall) != 0)
    return false;
  return !tall.holdsWords ||
         (schedule.style == Style::Panels && std::abs(plan->hints(tall.deep)) > 32 &&
          plan->hints(depth) > 16 && plan->hints(columns) > 4 * schedule.tailLanes);
}

bool ProductLayout::findsPanels(const Factor &wide) const {
  return wide.form == Factor::Form::Packed && schedule.style == Style::Panels &&
         wide.panel % schedule.lanes == 0;
}

int64_t ProductLayout::runOf(const Factor &tall) const {
  if (tall.form != Factor::Form::Runs || schedule.style != Style::Panels)
    return 0;
  return (schedule.depth - depth).isNonNegative() ? tall.run
                                                  : std::gcd<int64_t>(tall.run, schedule.depth);
}

} // namespace thunder::cpu

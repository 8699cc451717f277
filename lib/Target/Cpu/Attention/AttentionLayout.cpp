#include "AttentionLayout.h"

#include "Target/Cpu/Products/Microkernels.h"

namespace thunder::cpu {

using kernel::Node;
using kernel::NodeId;
using kernel::Plan;

namespace {

// The keys and values of a block, the queries and their sums all stay in the L2 cache.
constexpr unsigned kKeysOfBlock = 128;
constexpr int64_t kStripsOfTask = 32;

// Nanoseconds for an element, on one core of an AMD EPYC with AVX2.
constexpr double kMultiplyAdd = 0.025;
constexpr double kInstruction = 1.0 / 64;
constexpr double kFetchByte = 0.04;
// In the units of `nodeCost`.
constexpr double kSoftmaxCost = 28;
constexpr double kTurnCost = 8;
constexpr double kStridedCost = 20;

/// To compute one element of `roots` in vectors along `axis`, given the products or the result.
double costOf(const Plan &plan, ArrayRef<NodeId> roots, unsigned axis) {
  std::vector<bool> needed(plan.nodes.size());
  for (NodeId root : roots)
    needed[root] = true;
  double cost = 0;
  for (size_t id : llvm::reverse(llvm::seq(plan.nodes.size()))) {
    const Node &node = plan.nodes[id];
    if (!needed[id] || node.kind == Node::Kind::Reduce || (node.axes & kernel::only(axis)) == 0)
      continue;
    bool gathers = node.kind == Node::Kind::Load && kernel::isStrided(plan, node.exprs[0], axis);
    cost += gathers ? kStridedCost : nodeCost(node);
    for (NodeId used : llvm::concat<const NodeId>(node.operands, node.indices))
      needed[used] = true;
  }
  return cost;
}

} // namespace

StringRef AttentionLayout::whyInvalid() const {
  if (schedule.axis != keyAxis)
    return "'axis' must be that of the keys";
  if (schedule.lanes < 16 || schedule.tailLanes < 4)
    return "'lanes' must be at least 16, and 'tail_lanes' at least 4";
  return Microkernel{dtype, dtype, schedule.terms}.exists() ? "" : "only bf16 takes two 'terms'";
}

Expr AttentionLayout::mostRowsOfTask() const {
  return min(ceilDiv(queries, schedule.rows), kStripsOfTask) * schedule.rows;
}

Expr AttentionLayout::rowBlocks() const {
  return ceilDiv(queries, kStripsOfTask * schedule.rows * schedule.parts) * schedule.parts;
}

Schedule chooseAttentionSchedule(const Plan &plan, const Machine &machine) {
  Schedule schedule{.style = Style::Attention, .tailLanes = machine.vectorBits / 32};
  AttentionLayout layout(plan, schedule);
  schedule.axis = layout.keyAxis;
  schedule.lanes = std::max(2 * schedule.tailLanes, 16U);
  schedule.terms = machine.mostTerms(layout.dtype);
  int64_t tallest = schedule.tailLanes == 16 ? 8 : 6;
  int64_t queries = layout.queries.asConstant().value_or(tallest);
  schedule.rows = llvm::divideCeil(queries, llvm::divideCeil(queries, tallest));
  schedule.chunk = std::min<uint64_t>(
      llvm::alignTo(layout.keys.asConstant().value_or(kKeysOfBlock), schedule.lanes), kKeysOfBlock);
  auto heads = uint64_t(plan.hints(plan.count(layout.batch)));
  if (heads % machine.threads != 0 && heads < 4ULL * machine.threads)
    schedule.parts = unsigned(
        std::clamp<double>(plan.hints(layout.queries) / schedule.lanes, 1, machine.threads));
  return schedule;
}

double estimateAttention(const AttentionLayout &layout) {
  const Plan &plan = layout.plan;
  double queries = plan.hints(layout.queries);
  double keys = plan.hints(layout.keys);
  double depth = plan.hints(layout.depth);
  double columns = plan.hints(layout.valueColumns);
  auto results = llvm::map_to_vector(plan.stores, [](const kernel::Store &s) { return s.value; });
  double stores = llvm::sum_of(llvm::map_range(plan.stores, [&](const kernel::Store &store) {
    return kernel::isStrided(plan, store.offset, layout.columnAxis) ? kStridedCost : 1;
  }));
  double ofPair = (layout.isPlain ? 0 : kSoftmaxCost) +
                  costOf(plan, {layout.score, layout.mask}, layout.keyAxis) +
                  costOf(plan, layout.mask, layout.keyAxis);
  double ofKey = columns * costOf(plan, layout.value, layout.columnAxis);
  double ofQuery = columns * (stores + costOf(plan, results, layout.columnAxis));
  for (const kernel::Attention::Product &product : layout.products) {
    ofKey += depth * (kTurnCost + costOf(plan, product.key, layout.depthAxis));
    ofQuery += depth * costOf(plan, product.query, layout.depthAxis);
  }
  double instructions =
      queries * (keys * ofPair + ofQuery) + plan.hints(layout.rowBlocks()) * keys * ofKey;
  double multiplying = queries * keys * (depth * double(layout.products.size()) + columns) *
                       kMultiplyAdd / layout.schedule.terms;
  return plan.hints(plan.count(layout.batch)) * (multiplying + instructions * kInstruction) +
         memoryTraffic(plan) * kFetchByte;
}

} // namespace thunder::cpu

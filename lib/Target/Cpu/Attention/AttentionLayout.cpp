#include "AttentionLayout.h"

#include "Target/Cpu/Products/Microkernels.h"

namespace thunder::cpu {

using kernel::Node;
using kernel::NodeId;
using kernel::Plan;

namespace {

// The keys and values of a block, the queries and their sums all stay in the L2 cache.
constexpr unsigned kKeysOfBlock = 128;
constexpr int64_t kStripsAtOnce = 32;
// A task keeps three sums for each of its positions in its thread's scratch memory.
constexpr int64_t kMostRowsOfGradients = 8192;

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

/// The products that each pair of a query and a key takes for the gradients. Where the two belong
/// to different tasks, both of those compute its weight.
double productsOfGradients(double parts) { return 7 - 2 / parts; }

unsigned partsForGradients(uint64_t heads, unsigned threads, unsigned most) {
  auto time = [&](unsigned parts) {
    return double(llvm::divideCeil(heads * parts, threads)) * productsOfGradients(parts) / parts;
  };
  return *llvm::min_element(llvm::to_vector(llvm::seq_inclusive(1U, most)),
                            [&](unsigned a, unsigned b) { return time(a) < time(b); });
}

} // namespace

StringRef AttentionLayout::whyInvalid() const {
  if (schedule.axis != keyAxis)
    return "'axis' must be that of the keys";
  if (schedule.lanes < 16 || schedule.tailLanes < 4)
    return "'lanes' must be at least 16, and 'tail_lanes' at least 4";
  if (isForGradients && schedule.rows % schedule.terms != 0)
    return "for the gradients, 'terms' must divide 'rows'";
  return Microkernel{dtype, dtype, schedule.terms}.exists() ? "" : "only bf16 takes two 'terms'";
}

Expr AttentionLayout::mostRowsAtOnce() const {
  return min(ceilDiv(queries, schedule.rows), kStripsAtOnce) * schedule.rows;
}

Expr AttentionLayout::rowBlocks() const {
  int64_t most = isForGradients ? kMostRowsOfGradients : kStripsAtOnce * schedule.rows;
  return ceilDiv(queries, most * schedule.parts) * schedule.parts;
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
  auto mostParts =
      unsigned(std::clamp<double>(plan.hints(layout.queries) / schedule.lanes, 1, machine.threads));
  if (layout.isForGradients) {
    schedule.rows = llvm::alignTo(schedule.rows, schedule.terms);
    schedule.parts = partsForGradients(heads, machine.threads, mostParts);
  } else if (heads % machine.threads != 0 && heads < 4ULL * machine.threads) {
    schedule.parts = mostParts;
  }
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
  double ofKey = columns * costOf(plan, layout.value, layout.valueAxis);
  double ofQuery = plan.hints(plan.extents[layout.columnAxis]) *
                   (stores + costOf(plan, results, layout.columnAxis));
  for (const kernel::Attention::Product &product : layout.products) {
    ofKey += depth * (kTurnCost + costOf(plan, product.key, layout.depthAxis));
    ofQuery += depth * costOf(plan, product.query, layout.depthAxis);
  }
  double blocks = plan.hints(layout.rowBlocks());
  double packings = std::max(blocks, queries / double(kStripsAtOnce * layout.schedule.rows));
  double instructions = queries * (keys * ofPair + ofQuery) + packings * keys * ofKey;
  double termsOfPair = layout.isForGradients ? depth * productsOfGradients(blocks)
                                             : depth * double(layout.products.size()) + columns;
  double multiplying = queries * keys * termsOfPair * kMultiplyAdd / layout.schedule.terms;
  return plan.hints(plan.count(layout.batch)) * (multiplying + instructions * kInstruction) +
         memoryTraffic(plan) * kFetchByte;
}

} // namespace thunder::cpu

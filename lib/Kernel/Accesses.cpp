#include "thunder/Kernel/Accesses.h"

namespace thunder::kernel {

bool isStrided(const Plan &plan, const Expr &offset, unsigned axis) {
  std::optional<Expr> stride = strideAlong(plan, offset, axis);
  return stride != 0 && stride != 1 && stride != -1;
}

SmallVector<NodeId> unguardedLoads(const Plan &plan) {
  SmallVector<NodeId> loads;
  std::vector<bool> unguarded(plan.nodes.size());
  for (const kernel::Store &store : plan.stores)
    unguarded[store.value] = true;
  for (NodeId id : llvm::reverse(llvm::seq<NodeId>(plan.nodes.size()))) {
    const Node &node = plan.nodes[id];
    if (!unguarded[id] || node.kind == Node::Kind::Branch)
      continue;
    for (NodeId operand : node.operands)
      unguarded[operand] = true;
    if (node.kind == Node::Kind::Load && node.indices.empty())
      loads.push_back(id);
  }
  return loads;
}

SmallVector<NodeId> transposedLoads(const Plan &plan, unsigned tileAxis) {
  return llvm::filter_to_vector(unguardedLoads(plan), [&](NodeId id) {
    const Expr &offset = plan.nodes[id].exprs[0];
    return strideAlong(plan, offset, tileAxis) == 1 &&
           isStrided(plan, offset, plan.extents.size() - 1);
  });
}

std::optional<unsigned> tileAxisOf(const Plan &plan) {
  constexpr double kSmallestTile = 8;
  if (plan.reduced != 0 || plan.extents.size() < 2 ||
      plan.hints(plan.extents.back()) < kSmallestTile)
    return std::nullopt;
  for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(plan.extents.size() - 1)))
    if (plan.hints(plan.extents[axis]) >= kSmallestTile && !transposedLoads(plan, axis).empty())
      return axis;
  return std::nullopt;
}

double memoryTraffic(const Plan &plan) {
  SmallVector<double> read(plan.inputs.size());
  for (auto [node, share] : llvm::zip(plan.nodes, plan.frequencies()))
    if (node.kind == Node::Kind::Load)
      read[node.source] += share * plan.hints(plan.count(node.axes)) * byteWidth(node.dtype);
  double bytes = 0;
  for (auto [input, amount] : llvm::zip(plan.inputs, read))
    bytes += std::min(amount, plan.hints.bytes(input));
  for (TensorType output : plan.outputs)
    bytes += 1.5 * plan.hints.bytes(output);
  return bytes;
}

bool canStoreOver(const Plan &plan, const Store &store, unsigned input) {
  std::vector<bool> reads(plan.nodes.size());
  for (auto [id, node] : llvm::enumerate(plan.nodes)) {
    reads[id] = node.kind == Node::Kind::Load && node.source == input;
    if (reads[id] && (plan.scatters() || node.exprs[0] != store.offset))
      return false;
    for (NodeId used : llvm::concat<const NodeId>(node.operands, node.indices))
      reads[id] = reads[id] || reads[used];
    // One thread stores a row's result while others may still be walking the row.
    if (reads[id] && store.axes != plan.allAxes() && (node.axes | node.reduced) != store.axes)
      return false;
  }
  if (store.axes == plan.allAxes())
    return plan.nodes[store.value].passes + 1 >= plan.numPasses() ||
           !llvm::is_contained(reads, true);
  return llvm::none_of(plan.stores, [&](const Store &other) {
    return other.axes != store.axes && reads[other.value];
  });
}

SmallVector<int64_t> safeOverwrites(const Plan &plan) {
  SmallVector<int64_t> pairs;
  for (const Store &store : plan.stores) {
    TensorType output = plan.outputs[store.output];
    if (store.destination || store.axes != plan.allAxes() || !output.isContiguous() ||
        output.getNumElements() != plan.count(store.axes) ||
        plan.nodes[store.value].passes + 1 < plan.numPasses())
      continue;
    for (auto [number, input] : llvm::enumerate(plan.inputs))
      if (input.isContiguous() && input.getNumElements() == output.getNumElements() &&
          byteWidth(input.getDtype()) == byteWidth(output.getDtype()) && !plan.storeOver(number) &&
          canStoreOver(plan, store, number))
        pairs.append({store.output, int64_t(number)});
  }
  return pairs;
}

} // namespace thunder::kernel

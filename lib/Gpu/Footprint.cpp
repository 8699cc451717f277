#include "Footprint.h"

#include "thunder/Kernel/Patterns.h"

namespace thunder::gpu {

using kernel::Node;
using kernel::NodeId;
using kernel::Plan;

namespace {

uint64_t passBit(unsigned number) { return uint64_t(1) << std::min(number, 63U); }

/// Calls `use` for each node that a pass stores or reduces.
void forEachRoot(const Plan &plan, llvm::function_ref<void(NodeId, unsigned pass)> use) {
  for (const kernel::Store &store : plan.stores)
    if (store.axes == plan.allAxes())
      use(store.value, plan.nodes[store.value].passes);
  for (const Node &node : plan.nodes)
    if (node.kind == Node::Kind::Reduce)
      for (NodeId operand : node.operands)
        use(operand, node.passes - 1);
}

/// A held row computes each node once, in the first pass that needs it.
unsigned mostCarriedBytes(const Plan &plan) {
  struct Life {
    unsigned first = UINT_MAX;
    unsigned last = 0;
  };
  std::vector<Life> lives(plan.nodes.size());
  auto use = [&](NodeId id, unsigned pass) {
    lives[id] = {std::min(lives[id].first, pass), std::max(lives[id].last, pass)};
  };
  forEachRoot(plan, use);
  SmallVector<unsigned> carried(plan.numPasses() + 1);
  for (NodeId id : llvm::reverse(llvm::seq<NodeId>(plan.nodes.size()))) {
    const Node &node = plan.nodes[id];
    auto [first, last] = lives[id];
    if (first == UINT_MAX || node.kind == Node::Kind::Reduce)
      continue;
    for (NodeId operand : llvm::concat<const NodeId>(node.operands, node.indices))
      use(operand, first);
    if (node.axes == plan.allAxes())
      for (unsigned pass : llvm::seq(first, last))
        carried[pass] += byteWidth(node.dtype);
  }
  return *llvm::max_element(carried);
}

} // namespace

Footprint::Footprint(const Plan &plan)
    : carriedBytes(mostCarriedBytes(plan)), surePasses(plan.nodes.size()) {
  kernel::AxisSet rowAxes = plan.kept() & ~batchAxes(plan);
  forEachRoot(plan, [&](NodeId id, unsigned pass) { surePasses[id] |= passBit(pass); });
  for (NodeId id : llvm::reverse(llvm::seq<NodeId>(plan.nodes.size()))) {
    const Node &node = plan.nodes[id];
    if (node.kind != Node::Kind::Reduce && node.kind != Node::Kind::Branch)
      for (NodeId operand : llvm::concat<const NodeId>(node.operands, node.indices))
        surePasses[operand] |= surePasses[id];
    if (node.kind != Node::Kind::Load)
      continue;
    unsigned width = byteWidth(node.dtype);
    bool differs = (node.axes & rowAxes) != 0;
    loadedBytes += node.axes == plan.allAxes() ? width : 0;
    sharedByRowsBytes += !differs && node.axes != 0 ? width : 0;
    if (differs && surePasses[id] != 0 && node.indices.empty())
      ofRow.push_back(id);
    if (node.axes == plan.allAxes() && llvm::popcount(surePasses[id]) > 1) {
      reread.push_back(id);
      rereadBytes += width;
    }
  }
  // A load comes after those that give its indices.
  std::ranges::reverse(reread);
}

bool Footprint::needs(unsigned number, NodeId node) const {
  return (surePasses[node] & passBit(number)) != 0;
}

bool Footprint::needsBefore(unsigned number, NodeId node) const {
  return (surePasses[node] & (passBit(number) - 1)) != 0;
}

} // namespace thunder::gpu

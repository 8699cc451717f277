#include "Unroll.h"

#include "NodeBuilder.h"

#include "thunder/Kernel/Patterns.h"

namespace thunder::kernel {
namespace {

// Each sum takes registers, and each further neighbour saves less.
constexpr size_t kMostSums = 8;
constexpr int64_t kMostNeighbours = 4;

/// The axes along which each node's value differs. A reduction may have fewer than its `axes`.
std::vector<AxisSet> varyingAxes(const Plan &plan) {
  std::vector<AxisSet> varying;
  for (const Node &node : plan.nodes) {
    AxisSet axes = axesOf(node.exprs);
    for (NodeId used : llvm::concat<const NodeId>(node.operands, node.indices))
      axes |= varying[used];
    varying.push_back(axes & ~node.reduced);
  }
  return varying;
}

} // namespace

void unrollKeptAxis(Plan &plan, unsigned axis, int64_t factor) {
  std::vector<AxisSet> varying = varyingAxes(plan);
  std::vector<Node> nodes = std::exchange(plan.nodes, {});
  SmallVector<Store> stores = std::exchange(plan.stores, {});
  plan.extents[axis] = *plan.extents[axis].divideExactly(factor);
  bool vanishes = plan.extents[axis] == 1;
  if (vanishes)
    plan.extents.erase(plan.extents.begin() + axis);

  SmallVector<std::vector<NodeId>> copies(factor);
  auto renameSet = [&](AxisSet &set) {
    AxisSet below = only(axis) - 1;
    set = vanishes ? (set & below) | ((set >> 1) & ~below) : set;
  };
  auto rename = [&](Expr &expr, int64_t copy) {
    expr = expr.substitute([&](const Expr::Atom &atom) -> std::optional<Expr> {
      if (atom.kind == Expr::Kind::Element)
        return Expr::variable(atom.kind, copies[copy][atom.id]);
      if (atom.kind != Expr::Kind::Axis || atom.id < axis)
        return std::nullopt;
      if (atom.id > axis)
        return axisVariable(atom.id - unsigned(vanishes));
      return vanishes ? Expr(copy) : axisVariable(axis) * factor + copy;
    });
  };
  renameSet(plan.reduced);
  for (auto [original, axes] : llvm::zip(nodes, varying))
    for (int64_t copy : llvm::seq(factor)) {
      if (copy == 0 || (axes & only(axis)) != 0) {
        Node node = original;
        for (NodeId &operand : node.operands)
          operand = copies[copy][operand];
        for (Expr &expr : node.exprs)
          rename(expr, copy);
        renameSet(node.reduced);
        deriveDependencies(plan, node);
        plan.nodes.push_back(std::move(node));
      }
      copies[copy].push_back(plan.nodes.size() - 1);
    }
  for (const Store &original : stores)
    for (int64_t copy : llvm::seq(factor)) {
      Store &store = plan.stores.emplace_back(original);
      store.value = copies[copy][store.value];
      rename(store.offset, copy);
      renameSet(store.axes);
    }
}

void shareNarrowFactor(Plan &plan) {
  auto sums = llvm::filter_to_vector(plan.reductionsOver(plan.reduced),
                                     [&](NodeId id) { return isNarrowProduct(plan.nodes[id].op); });
  // Where vectors run along a kept axis, their lanes share the narrow factor already.
  if (sums.empty() || (plan.reduced & only(plan.extents.size() - 1)) == 0)
    return;
  AxisSet repeated = 0;
  std::vector<AxisSet> varying = varyingAxes(plan);
  for (NodeId factor : plan.nodes[plan.nodes[sums.front()].operands.front()].operands)
    repeated |= plan.kept() & ~varying[factor];
  if (repeated == 0)
    return;
  unsigned axis = axesIn(repeated).back();
  for (int64_t factor = kMostNeighbours; factor > 1; factor /= 2)
    if (factor * sums.size() <= kMostSums && plan.extents[axis].divideExactly(factor))
      return unrollKeptAxis(plan, axis, factor);
}

} // namespace thunder::kernel

#include "thunder/Kernel/Prologue.h"

#include "llvm/ADT/SetVector.h"

namespace thunder::kernel {
namespace {

// In the units of `primCost`: of one prim, which rules out divisions and functions, and of all.
constexpr unsigned kMostCostOfProloguePrim = 3;
constexpr unsigned kMostCostOfPrologue = 16;

bool beginsAtMultiple(const Expr &expr, unsigned axis, unsigned lanes) {
  return expr.constantTerm() % lanes == 0 &&
         llvm::all_of(expr.terms(), [&](const Expr::Term &term) {
           const Expr::Atom &first = term.factors.front();
           return term.coefficient % lanes == 0 || Expr(first) == axisVariable(axis) ||
                  (first.kind == Expr::Kind::Mod && mod(first.rhs(), lanes) == 0 &&
                   beginsAtMultiple(first.lhs(), axis, lanes));
         });
}

std::optional<Expr> strideOfAtom(const Expr::Atom &atom, unsigned axis, unsigned lanes) {
  if (atom.kind == Expr::Kind::Element)
    return std::nullopt;
  if (atom.isVariable())
    return Expr(atom) == axisVariable(axis) ? 1 : 0;
  std::optional<Expr> left = strideWithinLanes(atom.lhs(), axis, lanes);
  if (strideWithinLanes(atom.rhs(), axis, lanes) != 0)
    return std::nullopt;
  if (left == 0)
    return 0;
  bool divides = atom.kind == Expr::Kind::FloorDiv || atom.kind == Expr::Kind::Mod;
  if (!divides || left != 1 || mod(atom.rhs(), lanes) != 0 ||
      !beginsAtMultiple(atom.lhs(), axis, lanes))
    return std::nullopt;
  return atom.kind == Expr::Kind::Mod ? 1 : 0;
}

} // namespace

SmallVector<NodeId> nodesOfFactor(const Plan &plan, NodeId factor) {
  llvm::SetVector<NodeId, SmallVector<NodeId>> found;
  found.insert(factor);
  for (size_t next = 0; next < found.size(); ++next)
    found.insert_range(plan.nodes[found[next]].operands);
  return found.takeVector();
}

bool isPrologue(const Plan &plan, NodeId factor) {
  unsigned cost = 0;
  bool loads = false;
  for (NodeId id : nodesOfFactor(plan, factor)) {
    const Node &node = plan.nodes[id];
    bool isSimple = llvm::is_contained(
        {Node::Kind::Constant, Node::Kind::Position, Node::Kind::Load, Node::Kind::Compute},
        node.kind);
    if (!isSimple || !node.indices.empty() || nodeCost(node) > kMostCostOfProloguePrim)
      return false;
    cost += nodeCost(node);
    loads |= node.kind == Node::Kind::Load;
  }
  return loads && cost <= kMostCostOfPrologue && plan.nodes[factor].kind == Node::Kind::Compute;
}

std::optional<NodeId> loadAmidZeros(const Plan &plan, NodeId factor) {
  const Node &node = plan.nodes[factor];
  if (!node.indices.empty())
    return std::nullopt;
  if (node.kind != Node::Kind::Branch)
    return node.kind == Node::Kind::Load ? std::optional(factor) : std::nullopt;
  const Node &padding = plan.nodes[node.operands[1]];
  auto real = llvm::dyn_cast_if_present<mlir::FloatAttr>(padding.value);
  auto integer = llvm::dyn_cast_if_present<mlir::IntegerAttr>(padding.value);
  bool isZero = real ? real.getValue().isPosZero() : integer && integer.getValue().isZero();
  return isZero ? loadAmidZeros(plan, node.operands[0]) : std::nullopt;
}

bool isFactor(const Plan &plan, NodeId factor) {
  return loadAmidZeros(plan, factor) || isPrologue(plan, factor);
}

std::optional<Expr> strideWithinLanes(const Expr &expr, unsigned axis, unsigned lanes) {
  Expr stride;
  for (const Expr::Term &term : expr.terms()) {
    Expr step = term.coefficient;
    unsigned moving = 0;
    for (const Expr::Atom &factor : term.factors) {
      std::optional<Expr> own = strideOfAtom(factor, axis, lanes);
      if (!own)
        return std::nullopt;
      moving += *own == 0 ? 0 : 1;
      step *= *own == 0 ? Expr(factor) : *own;
    }
    if (moving > 1)
      return std::nullopt;
    if (moving == 1)
      stride += step;
  }
  return stride;
}

} // namespace thunder::kernel

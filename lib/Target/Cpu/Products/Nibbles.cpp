#include "Nibbles.h"

#include "thunder/Dialect/Prims.h"

namespace thunder::cpu {
namespace {

/// Goes down a prologue. Null stands for a node that is not as expected, and stays null.
struct NodeMatcher {
  using Node = kernel::Node;

  template <typename Op>
  const Node *operandOf(const Node *node, DType dtype, unsigned number = 0) const {
    bool fits = node && node->kind == Node::Kind::Compute && node->dtype == dtype;
    return fits && isa<Op>(node->op) ? &nodes[node->operands[number]] : nullptr;
  }

  const Node *widenedLoad(const Node *node, DType from, DType to) const {
    const Node *load = operandOf<prims::ConvertOp>(node, to);
    return load && load->kind == Node::Kind::Load && load->dtype == from ? load : nullptr;
  }

  ArrayRef<Node> nodes;
};

} // namespace

std::optional<Nibbles> Nibbles::of(const ProductLayout &layout, const Product &product) {
  using enum DType;
  using kernel::Node;
  NodeMatcher match{layout.plan->nodes};
  const Node *sum = &match.nodes[product.wide.value];
  const Node *scaled = match.operandOf<prims::AddOp>(sum, F32);
  const Node *levels =
      match.operandOf<prims::ConvertOp>(match.operandOf<prims::MulOp>(scaled, F32), F32);
  const Node *shifted = match.operandOf<prims::BitwiseAndOp>(levels, I32);
  const Node *mask = match.operandOf<prims::BitwiseAndOp>(levels, I32, 1);
  const Node *shift = match.operandOf<prims::ConvertOp>(
      match.operandOf<prims::BitwiseRightShiftOp>(shifted, I32, 1), I32);
  Nibbles found{
      match.widenedLoad(match.operandOf<prims::BitwiseRightShiftOp>(shifted, I32), U8, I32),
      match.widenedLoad(match.operandOf<prims::MulOp>(scaled, F32, 1), BF16, F32),
      match.widenedLoad(match.operandOf<prims::AddOp>(sum, F32, 1), BF16, F32)};
  if (!found.bytes || !found.scales || !found.offsets || !shift ||
      shift->kind != Node::Kind::Position || mask->kind != Node::Kind::Constant)
    return std::nullopt;
  auto kept = dyn_cast<mlir::IntegerAttr>(mask->value);
  int64_t depth = layout.depth.asConstant().value_or(0);
  if (!kept || kept.getValue() != 15 || depth == 0 || depth % kGroup != 0)
    return std::nullopt;

  // The depth's variable now numbers the groups.
  Expr group = kernel::axisVariable(layout.depthAxis);
  auto at = [&](const Node *node, const Expr &place) {
    return node->exprs[0].substitute([&](const Expr::Atom &variable) {
      return Expr(variable) == group ? std::optional(place) : std::nullopt;
    });
  };
  for (int64_t member : llvm::seq(kGroup)) {
    Expr place = group * kGroup + member;
    auto distance = [&](const Node *load) { return at(load, place) - at(load, 0); };
    if (distance(found.bytes) != group * 16 + member % 16 || at(shift, place) != member / 16 * 4 ||
        distance(found.scales) != group || distance(found.offsets) != group)
      return std::nullopt;
  }
  return found;
}

bool hasOnlyNibbles(const ProductLayout &layout) {
  return layout.schedule.tailLanes == 16 && llvm::all_of(layout.products, [&](const Product &each) {
           return Nibbles::of(layout, each).has_value();
         });
}

} // namespace thunder::cpu

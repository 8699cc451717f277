#include "Rounding.h"

#include "thunder/Dialect/Prims.h"

namespace thunder::cpu {

using namespace codegen;
using kernel::Node;

namespace {

constexpr unsigned kDeepestSearch = 4;

/// Whether a NaN here has only zeros in its lower half, so that rounding its bits leaves it a NaN.
/// A processor's arithmetic gives the NaN of an operand, or one of its own that is so.
bool hasOnlyShortNans(const kernel::Plan &plan, kernel::NodeId id, unsigned depth = 0) {
  using namespace prims;
  const Node &node = plan.nodes[id];
  if (node.dtype != DType::F32)
    return node.dtype == DType::BF16;
  if (node.kind == Node::Kind::Constant) {
    auto real = dyn_cast<mlir::FloatAttr>(node.value);
    return !real || !real.getValue().isNaN();
  }
  return depth < kDeepestSearch &&
         llvm::isa_and_present<ConvertOp, AddOp, SubOp, MulOp, DivOp, NegOp, FmaOp, MatmulOp>(
             node.op) &&
         llvm::all_of(
             node.operands,
             [&](kernel::NodeId operand) { return hasOnlyShortNans(plan, operand, depth + 1); });
}

} // namespace

Val roundWithoutTest(const kernel::Plan &plan, kernel::NodeId id, Evaluator &at) {
  const Node &node = plan.nodes[id];
  if (node.dtype != DType::BF16 || !llvm::isa_and_present<prims::ConvertOp>(node.op) ||
      plan.nodes[node.operands[0]].dtype != DType::F32 || !hasOnlyShortNans(plan, node.operands[0]))
    return {};
  return roundBitsToBf16(at.value(node.operands[0]));
}

} // namespace thunder::cpu

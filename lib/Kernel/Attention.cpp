#include "thunder/Kernel/Attention.h"

#include "NodeBuilder.h"

#include "thunder/Dialect/Prims.h"

#include "llvm/Support/SaveAndRestore.h"

namespace thunder::kernel {

using prims::AttentionOp;

Attention::Attention(const Plan &plan) {
  SmallVector<NodeId> reductions = plan.reductionsOver(plan.reduced);
  result = reductions.pop_back_val();
  const Node &first = plan.nodes[reductions.front()];
  const Node &last = plan.nodes[result];
  AxisSet ofKeys = 0;
  for (NodeId sum : reductions) {
    products.push_back({sum, plan.nodes[sum].operands[0], plan.nodes[sum].operands[1]});
    ofKeys |= plan.nodes[products.back().key].axes;
  }
  score = last.operands[0];
  mask = last.operands[1];
  value = last.operands[2];
  depthAxis = llvm::countr_zero(first.reduced);
  keyAxis = llvm::countr_zero(plan.reduced & ~first.reduced);
  columnAxis = last.source;
  AxisSet others = plan.kept() & ~only(columnAxis);
  auto op = cast<AttentionOp>(last.op);
  isForGradients = op.getGradients();
  valueAxis = isForGradients ? depthAxis : columnAxis;
  batch = others & (ofKeys | plan.nodes[value].axes);
  if (isForGradients) {
    mean = last.operands.end()[-2];
    batch = others & ~plan.nodes[last.operands.back()].axes;
  }
  rows = others & ~batch;
  valueColumns = op.getValue().getType().getSizes().back();
  hasStatistics = op.getStatistics();
  isPlain = op.getPlain();
}

bool Plan::attends() const {
  return llvm::any_of(nodes, [](const Node &node) {
    return node.kind == Node::Kind::Reduce && isa<AttentionOp>(node.op);
  });
}

NodeId NodeBuilder::apply(mlir::Region &function, ArrayRef<NodeId> scalars) {
  mlir::Block &body = function.front();
  for (auto [argument, node] : llvm::zip(body.getArguments(), scalars))
    elements[{argument.getAsOpaquePointer(), {}}] = node;
  for (auto [argument, tensor] : llvm::zip(body.getArguments().drop_front(scalars.size()),
                                           cast<AttentionOp>(function.getParentOp()).getCaptured()))
    captured[argument] = tensor;
  return element(body.getTerminator()->getOperand(0), {});
}

NodeId NodeBuilder::attention(Operation *op, const Exprs &index) {
  auto attend = cast<AttentionOp>(op);
  const Placement &placement = placements.at(op);
  ArrayRef<Expr> at = placement.operandIndex;
  const Expr &batch = at[0];
  const Expr &head = at[1];
  const Expr &row = at[2];
  const Expr &column = at[3];
  const Expr &key = at[4];
  const Expr &depth = at[5];
  refused |= index != placement.resultIndex || llvm::any_of(at.drop_front(3), [](const Expr &each) {
               return !each.asAtom() || each.asAtom()->kind != Expr::Kind::Axis;
             });
  if (hasFailed())
    return position(DType::F32, 0);

  // Splitting the heads shows which of them share their keys.
  llvm::SaveAndRestore whole(space.splittable, axesOf({batch, head}));
  Node node{.kind = Node::Kind::Reduce, .dtype = DType::F32, .op = op};
  node.source = column.asAtom()->id;
  node.reduced = axesOf(depth);
  SmallVector<NodeId> products;
  auto multiply = [&](Value queries, Value keys) {
    node.operands = {element(queries, {batch, head, row, depth}),
                     element(keys, {batch, head, key, depth})};
    products.push_back(add(node));
    plan.nodes.back().axes &= ~axesOf(column);
  };
  multiply(attend.getQuery(), attend.getKey());
  if (attend.getPaired())
    multiply(attend.getCaptured()[0], attend.getCaptured()[1]);
  SmallVector<NodeId> scalars = products;
  size_t scored = scalars.size();
  bool gradients = attend.getGradients();
  if (gradients)
    multiply(attend.getCaptured()[0], attend.getValue());
  for (const Expr &place : {batch, head, row, key})
    scalars.push_back(position(DType::I64, place));
  node.reduced = placement.reduced;
  node.operands = {apply(attend.getScore(), scalars),
                   apply(attend.getMask(), ArrayRef(scalars).drop_front(scored)),
                   gradients ? element(attend.getKey(), {batch, head, key, depth})
                             : element(attend.getValue(), {batch, head, key, column})};
  node.operands.append(products);
  // The query's position tells its axes from those of the heads.
  if (gradients)
    node.operands.append(
        {element(attend.getCaptured()[1], {batch, head, row}), position(DType::I64, row)});
  return add(std::move(node));
}

} // namespace thunder::kernel

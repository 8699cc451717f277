#include "thunder/Kernel/Plan.h"

#include "thunder/Dialect/Combiner.h"
#include "thunder/Dialect/PrimVisitors.h"

namespace thunder::kernel {
namespace {

// Each piece of a cat is a branch, and perhaps a loop, of its own.
constexpr unsigned kMaxOperands = 64;
// Half of an `AxisSet`, which leaves room for reshapes to split axes.
constexpr int64_t kMaxRank = 32;
// Planning and code generation follow a function of attention by recursion.
constexpr size_t kMaxOpsOfFunction = 512;

bool isIntegerDivision(Operation *op) {
  return isa<prims::DivOp, prims::FmodOp, prims::RemainderOp>(op) &&
         isExact(tensorType(op->getResult(0)).getDtype());
}

bool onlyMovesOrConverts(Operation *op) {
  if (isElementwise(op))
    return isa<prims::ConvertOp, prims::BitcastOp, prims::CloneOp, prims::WhereOp>(op);
  return !isReduction(op) && !isa<prims::MatmulOp, prims::AttentionOp>(op) && !combinerOf(op);
}

std::optional<std::string> whyCannotAttend(prims::AttentionOp attention) {
  TensorType key = attention.getKey().getType();
  TensorType value = attention.getValue().getType();
  if (attention.getQuery().getType().isEmpty() || key.isEmpty() || value.isEmpty())
    return "it has nothing to add up";
  if (llvm::is_contained(key.getSizes().take_back(2), 1) || value.getSizes().back() == 1)
    return "attention's kernel needs several keys, and heads of several elements";
  for (mlir::Region *function : attention.getRegions()) {
    if (function->front().getOperations().size() > kMaxOpsOfFunction)
      return "a function of it has more than " + std::to_string(kMaxOpsOfFunction) + " prims";
    for (Operation &member : function->front().without_terminator())
      if (std::optional<std::string> reason = whyUnplannable(&member))
        return reason;
  }
  return std::nullopt;
}

} // namespace

SmallVector<unsigned> axesIn(AxisSet set) {
  SmallVector<unsigned> axes;
  for (; set != 0; set &= set - 1)
    axes.push_back(llvm::countr_zero(set));
  return axes;
}

bool Plan::scatters() const { return llvm::isa_and_present<prims::ScatterAtOp>(ordered); }

bool Plan::multiplies() const {
  return llvm::any_of(nodes, [](const Node &node) {
    return node.kind == Node::Kind::Reduce && isa<prims::MatmulOp>(node.op);
  });
}

const Store *Plan::storeOver(unsigned input) const {
  const Store *found =
      llvm::find_if(stores, [&](const Store &store) { return store.destination == input; });
  return found == stores.end() ? nullptr : found;
}

Expr Plan::count(AxisSet axes) const {
  Expr total = 1;
  for (unsigned axis : axesIn(axes))
    total *= extents[axis];
  return total;
}

Expr Plan::position(AxisSet axes) const {
  Expr linear;
  for (unsigned axis : axesIn(axes))
    linear = linear * extents[axis] + axisVariable(axis);
  return linear;
}

SmallVector<NodeId> Plan::reductionsOver(AxisSet axes) const {
  SmallVector<NodeId> found;
  for (auto [id, node] : llvm::enumerate(nodes))
    if (node.kind == Node::Kind::Reduce && (node.reduced & ~axes) == 0)
      found.push_back(id);
  return found;
}

unsigned Plan::numPasses() const {
  unsigned passes = 0;
  for (const Node &node : nodes)
    if (node.kind == Node::Kind::Reduce)
      passes = std::max(passes, node.passes);
  for (const Store &store : stores)
    if (store.axes == allAxes())
      passes = std::max(passes, nodes[store.value].passes + 1);
  return passes;
}

std::vector<double> Plan::frequencies() const {
  std::vector<double> shares(nodes.size());
  for (const Store &store : stores)
    shares[store.value] = 1;
  for (size_t id : llvm::reverse(llvm::seq(nodes.size()))) {
    const Node &node = nodes[id];
    double passedOn = node.kind == Node::Kind::Reduce   ? 1
                      : node.kind == Node::Kind::Branch ? shares[id] / 2
                                                        : shares[id];
    for (NodeId used : llvm::concat<const NodeId>(node.operands, node.indices))
      shares[used] = std::max(shares[used], passedOn);
    if (node.streams != Streams::No)
      shares[node.reference] = 1;
  }
  return shares;
}

bool isLoopInvariant(const Expr::Atom &factor) {
  if (factor.isVariable())
    return factor.kind == Expr::Kind::Size || factor.kind == Expr::Kind::Number;
  bool invariant = true;
  Expr(factor).walk([&](const Expr::Atom &atom) {
    invariant &= atom.kind != Expr::Kind::Axis && atom.kind != Expr::Kind::Element;
  });
  return invariant;
}

std::optional<Expr> strideAlong(const Plan &plan, const Expr &expr, unsigned axis) {
  const Expr::Atom variable{Expr::Kind::Axis, axis};
  auto varies = [&](const Expr::Atom &factor) {
    bool found = false;
    Expr(factor).walk([&](const Expr::Atom &atom) {
      found |= atom == variable ||
               (atom.kind == Expr::Kind::Element && (plan.nodes[atom.id].axes & only(axis)) != 0);
    });
    return found;
  };
  Expr stride;
  for (const Expr::Term &term : expr.terms()) {
    Expr::Term rest{term.coefficient, {}};
    for (const Expr::Atom &factor : term.factors) {
      if (factor == variable)
        continue;
      if (factor.kind > Expr::Kind::Axis && varies(factor))
        return std::nullopt;
      rest.factors.push_back(factor);
    }
    if (rest.factors.size() + 1 < term.factors.size())
      return std::nullopt;
    if (rest.factors.size() < term.factors.size())
      stride += Expr(rest);
  }
  return stride;
}

unsigned primCost(Operation *op) {
  using namespace prims;
  if (!isElementwise(op))
    return 1;
  if (isIntegerDivision(op))
    return 40;
  return visit<trait::Elementwise, unsigned>(
      op, [](OneOf<CloneOp, BitcastOp>) { return 0; },
      [](OneOf<ConvertOp, WhereOp, AbsOp, NegOp, SignbitOp, CopysignOp, CeilOp, FloorOp, RoundOp,
               TruncOp, AddOp, SubOp, MulOp, FmaOp, EqOp, NeOp, LtOp, LeOp, GtOp, GeOp,
               BitwiseNotOp, BitwiseAndOp, BitwiseOrOp, BitwiseXorOp, BitwiseLeftShiftOp,
               BitwiseRightShiftOp>) { return 1; },
      [](OneOf<MaximumOp, MinimumOp>) { return 3; }, [](OneOf<DivOp, SqrtOp>) { return 8; },
      [](OneOf<RsqrtOp, ExpOp, Exp2Op, LogOp, Log2Op, Log10Op, PhiloxOp>) { return 20; },
      [](OneOf<Expm1Op, Log1pOp, SinOp, CosOp, TanhOp, ErfOp>) { return 32; },
      [](OneOf<PowOp, FmodOp, RemainderOp, Atan2Op, HypotOp, NextafterOp, TanOp, AsinOp, AcosOp,
               AtanOp, SinhOp, CoshOp, AsinhOp, AcoshOp, AtanhOp, ErfcOp, LgammaOp>) {
        return 300;
      });
}

unsigned nodeCost(const Node &node) {
  switch (node.kind) {
  case Node::Kind::Constant:
    return 0;
  case Node::Kind::Compute:
    return primCost(node.op);
  case Node::Kind::CheckedIndex:
    return 6;
  case Node::Kind::Reduce:
    return node.streams == Streams::No ? 1 : 12;
  default:
    return 1;
  }
}

bool canFail(Operation *op) {
  if (auto index = dyn_cast<prims::IndexOp>(op))
    return index.getCheck().has_value();
  if (auto scatter = dyn_cast<prims::ScatterAtOp>(op))
    return scatter.getCheck().has_value();
  if (!isIntegerDivision(op))
    return false;
  auto divisor = op->getOperand(1).getDefiningOp<prims::FullOp>();
  auto constant = divisor ? dyn_cast<mlir::IntegerAttr>(divisor.getValue()) : nullptr;
  return !constant || constant.getValue().isZero();
}

std::optional<std::string> whyUnplannable(Operation *op) {
  if (!isPrim(op))
    return "it is no prim";
  if (!prims::isOwnPrim(op))
    return "kernels have no code for " + op->getName().getStringRef().str();
  if (isa<prims::MatmulOp>(op)) {
    TensorType left = tensorType(op->getOperand(0));
    if (left.isEmpty() || tensorType(op->getResult(0)).isEmpty() || left.getSizes().back() == 1)
      return "it has nothing to add up";
    TensorType result = tensorType(op->getResult(0));
    bool addsBytes = result.getDtype() == DType::I32 && byteWidth(left.getDtype()) == 1;
    if ((result.getDtype() != DType::F32 && !addsBytes) ||
        llvm::all_of(result.getSizes(), [](const Expr &size) { return size == 1; }))
      return "only products that add up in f32, or bytes in i32, and have several results have "
             "kernels";
  }
  if (auto attention = dyn_cast<prims::AttentionOp>(op))
    if (std::optional<std::string> reason = whyCannotAttend(attention))
      return reason;
  if (op->getNumOperands() > kMaxOperands)
    return "it joins more than " + std::to_string(kMaxOperands) + " tensors";
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    TensorType type = tensorType(value);
    if (!(onlyMovesOrConverts(op) ? isMovableDType : isKernelDType)(type.getDtype()))
      return "kernels do not compute in " + stringifyDType(type.getDtype()).str();
    if (type.getRank() > kMaxRank)
      return "a tensor has more than " + std::to_string(kMaxRank) + " dimensions";
  }
  return std::nullopt;
}

} // namespace thunder::kernel

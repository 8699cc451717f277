#include "thunder/Codegen/Evaluator.h"

#include "Philox.h"

#include "thunder/Dialect/Combiner.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Kernel/Prologue.h"

#include "mlir/IR/Operation.h"

#include <set>

namespace thunder::codegen {

using kernel::Node;
using kernel::NodeId;

namespace {

abi::FaultKind faultOf(IndexCheck check) {
  switch (check) {
  case IndexCheck::Index:
    return abi::FaultKind::Index;
  case IndexCheck::Select:
    return abi::FaultKind::Select;
  case IndexCheck::Gather:
    return abi::FaultKind::Gather;
  case IndexCheck::Target:
    return abi::FaultKind::Target;
  }
  llvm_unreachable("the switch is complete");
}

/// A size that is zero leaves nothing to index, but the division may still be reached.
Val nonZero(Val divisor) { return select(equal(divisor, 0), divisor.like(1), divisor); }

} // namespace

Exprs symbolsOf(const kernel::Plan &plan) {
  std::set<Expr> symbols;
  auto collect = [&](const Expr &expr) {
    expr.walk([&](const Expr::Atom &atom) {
      if (atom.kind == Expr::Kind::Size || atom.kind == Expr::Kind::Number)
        symbols.emplace(atom);
    });
  };
  llvm::for_each(plan.extents, collect);
  for (const Node &node : plan.nodes)
    llvm::for_each(node.exprs, collect);
  for (const kernel::Store &store : plan.stores)
    collect(store.offset);
  return {symbols.begin(), symbols.end()};
}

Evaluator::Evaluator(Ir &ir, const kernel::Plan &plan, const KernelArguments &arguments,
                     TargetHooks &target)
    : ir(&ir), plan(&plan), arguments(&arguments), target(&target), positions(plan.extents.size()),
      values(plan.nodes.size()) {}

void Evaluator::bind(unsigned axis, Val position) {
  positions[axis] = position;
  bound |= kernel::only(axis);
}

void Evaluator::bindLanes(Val first, const Lanes &lanes) {
  bind(lanes.axis, first);
  vector = lanes;
}

Val Evaluator::takeDigit(Val &number, const Expr &radix) {
  Val divisor = index(radix);
  if (Val rest = target->quotient(number, radix))
    return std::exchange(number, rest) - rest * divisor;
  Val digit = arith(Arith::UnsignedRem, number, divisor);
  number = arith(Arith::UnsignedDiv, number, divisor);
  return digit;
}

void Evaluator::bindLinear(kernel::AxisSet axes, Val linear) {
  SmallVector<unsigned> order = kernel::axesIn(axes);
  if (order.empty())
    return;
  for (unsigned axis : llvm::reverse(llvm::drop_begin(order)))
    bind(axis, takeDigit(linear, plan->extents[axis]));
  bind(order.front(), linear);
}

void Evaluator::assume(unsigned axis, int64_t begin, int64_t end) {
  assumption = {axis, begin, end};
}

Val Evaluator::emitAtom(const Expr::Atom &atom, bool eachLane) {
  using Kind = Expr::Kind;
  if (atom.kind == Kind::Axis) {
    Val first = positions[atom.id];
    return eachLane && varies(kernel::only(atom.id)) ? first + ir->laneNumbers(vector.count)
                                                     : first;
  }
  if (atom.kind == Kind::Element)
    return convert(value(atom.id), ir->indexType);
  if (atom.isVariable())
    return arguments->symbols.at(Expr(atom));
  if (Val given = target->givenIndex(Expr(atom)))
    return given;

  Val a = emitIndex(atom.lhs(), eachLane);
  Val b = emitIndex(atom.rhs(), eachLane);
  if (atom.kind == Kind::Max || atom.kind == Kind::Min)
    return atom.kind == Kind::Max ? larger(a, b) : smaller(a, b);
  b = nonZero(b);
  if (atom.lhs().isNonNegative() && atom.rhs().isNonNegative()) {
    if (Val quotient = target->quotient(a, atom.rhs()))
      return atom.kind == Kind::Mod ? a - quotient * b : quotient;
    return arith(atom.kind == Kind::Mod ? Arith::UnsignedRem : Arith::UnsignedDiv, a, b);
  }
  Val remainder = a % b;
  Val roundedUp = unequal(remainder, 0) & ((remainder ^ b) < 0);
  if (atom.kind == Kind::Mod)
    return select(roundedUp, remainder + b, remainder);
  Val quotient = a / b;
  return select(roundedUp, quotient - 1, quotient);
}

Val Evaluator::emitIndex(const Expr &expr, bool eachLane) {
  // Summed apart, so that as little as possible is computed in vectors.
  Val uniform = ir->index(expr.constantTerm());
  Val varying;
  for (const Expr::Term &term : expr.terms()) {
    Val part = ir->index(term.coefficient);
    for (const Expr::Atom &atom : term.factors)
      part = emitAtom(atom, eachLane) * part;
    Val &sum = part.lanes() == 1 ? uniform : varying;
    sum = sum ? part + sum : part;
  }
  return varying ? varying + uniform : uniform;
}

Val Evaluator::emitInteger(const Expr &expr, bool eachLane) {
  Val narrow = emitIndex(expr, eachLane);
  Type wide = ir->builder.getI64Type();
  return narrow.element() != wide && expr.isNonNegative() ? zeroExtend(narrow, wide)
                                                          : convert(narrow, wide);
}

Val Evaluator::value(NodeId node) {
  if (values[node])
    return values[node];
  auto supplier = suppliers.find(node);
  Val found = supplier != suppliers.end() ? supplier->second(*this) : target->shortcut(node, *this);
  if (!found)
    found = plan->nodes[node].kind == Node::Kind::Branch ? emitBranch(node)
                                                         : emitNode(plan->nodes[node]);
  return values[node] = found;
}

Val Evaluator::emitNode(const Node &node) {
  switch (node.kind) {
  case Node::Kind::Constant:
    return constantElement(*ir, node.value, node.dtype);
  case Node::Kind::Position:
    return convertElement(
        emitInteger(node.exprs[0], !vector.isAligned || strideOfLanes(node.exprs[0]) != 0),
        DType::I64, node.dtype);
  case Node::Kind::Load:
    return fromMemory(emitLoad(node), node.dtype);
  case Node::Kind::CheckedIndex:
    return emitCheckedIndex(node);
  case Node::Kind::Compute: {
    Vals operands = llvm::map_to_vector<4>(node.operands, [&](NodeId id) { return value(id); });
    if (isa<prims::PhiloxOp>(node.op))
      return emitPhilox(*plan, node, operands, vector.axis);
    return computeElement(node.op, operands, varies(node.axes) ? vector.mask : Val(), *target);
  }
  default:
    llvm_unreachable("a schedule defines or supplies each reduction before its use");
  }
}

std::optional<Expr> Evaluator::strideOfLanes(const Expr &expr) const {
  return vector.isAligned ? kernel::strideWithinLanes(expr, vector.axis, vector.count)
                          : strideAlong(*plan, expr, vector.axis);
}

Vals Evaluator::laneOffsets(const Expr &offset, const std::optional<Expr> &stride) {
  Val offsets = emitIndex(offset, !stride);
  Val step = stride ? index(*stride) : Val();
  return llvm::map_to_vector<4>(llvm::seq(vector.count), [&](unsigned i) {
    return stride ? offsets + step * i : lane(offsets, i);
  });
}

Val Evaluator::emitLoad(const Node &node) {
  Type element = memoryType(ir->builder.getContext(), node.dtype);
  // A GPU kernel promises that its pointers do not alias, so one pointer reads and writes.
  const kernel::Store *over = plan->storeOver(node.source);
  Val base = over ? arguments->outputs[over->output] : arguments->inputs[node.source];
  auto address = [&](Val offset) { return advance(base, element, offset); };
  const Expr &offset = node.exprs[0];
  if (!varies(node.axes))
    return load(address(index(offset)), element);
  std::optional<Expr> stride = strideOfLanes(offset);
  if (stride == 0 && vector.isAligned)
    return load(address(index(offset)), element);
  if (stride == 1)
    return load(address(index(offset)), element, vector.count, vector.mask, isAligned(offset));
  if (vector.mask)
    return load(address(splat(emitIndex(offset, true), vector.count)), element, vector.count,
                vector.mask);
  if (stride == -1) {
    Val reversed = load(address(index(offset - (vector.count - 1))), element, vector.count, {},
                        isAligned(-offset - 1));
    return pickLanes(reversed, reversed,
                     llvm::to_vector(llvm::reverse(llvm::seq<int64_t>(vector.count))));
  }
  return fromLanes(llvm::map_to_vector(laneOffsets(offset, stride),
                                       [&](Val each) { return load(address(each), element); }));
}

void Evaluator::emitStore(const kernel::Store &store) {
  DType dtype = plan->outputs[store.output].getDtype();
  Val data = toMemory(value(store.value), dtype);
  auto address = [&](Val offset) {
    return advance(arguments->outputs[store.output], data.element(), offset);
  };
  if (!varies(store.axes))
    return codegen::store(address(index(store.offset)), data);
  data = splat(data, vector.count);
  std::optional<Expr> stride = strideAlong(*plan, store.offset, vector.axis);
  if (stride == 1 && !vector.mask)
    return target->storeVector(store, address(index(store.offset)), data, isAligned(store.offset));
  if (stride == 1)
    return codegen::store(address(index(store.offset)), data, vector.mask);
  if (vector.mask)
    return codegen::store(address(splat(emitIndex(store.offset, true), vector.count)), data,
                          vector.mask);
  for (auto [i, offset] : llvm::enumerate(laneOffsets(store.offset, stride)))
    codegen::store(address(offset), lane(data, i));
}

void Evaluator::emitScatter(const kernel::Store &store) {
  Val fits;
  for (auto [id, node] : llvm::enumerate(plan->nodes))
    if (node.kind == Node::Kind::CheckedIndex && node.op == plan->ordered)
      fits = both(fits, equal(value(id), wrappedIndex(node)) & (index(node.exprs[0]) > 0));
  Val update = value(store.value);
  auto write = [&] {
    Evaluator inner = *this;
    if (combinerOf(plan->ordered)) {
      Val old = inner.emitNode({.kind = Node::Kind::Load,
                                .dtype = plan->nodes[store.value].dtype,
                                .exprs = {store.offset},
                                .source = *store.destination,
                                .axes = store.axes});
      inner.define(store.value, inner.combine(old, update));
    }
    inner.emitStore(store);
  };
  if (fits)
    ir->when(fits, write);
  else
    write();
}

Val Evaluator::combine(Val earlier, Val next) {
  return combineElements(plan->ordered, earlier, next, *target);
}

Val Evaluator::wrappedIndex(const Node &node) {
  auto check = node.op->getAttrOfType<IndexCheckAttr>("check");
  Val given = value(node.operands[0]);
  return check && check.getValue() == IndexCheck::Index
             ? select(given < 0, given + emitInteger(node.exprs[0], false), given)
             : given;
}

Val Evaluator::emitCheckedIndex(const Node &node) {
  Val size = emitInteger(node.exprs[0], false);
  Val wrapped = wrappedIndex(node);
  Val bad = compare(Compare::UnsignedGe, wrapped, size);
  if (auto check = node.op->getAttrOfType<IndexCheckAttr>("check"))
    target->report({.kind = faultOf(check.getValue()),
                    .condition = both(bad, varies(node.axes) ? vector.mask : Val()),
                    .index = value(node.operands[0]),
                    .size = size,
                    .dim = node.source});
  return select(bad, ir->int64(0), wrapped);
}

bool Evaluator::isAligned(const Expr &expr) const {
  return vector.count > 1 && strideAlong(*plan, expr, vector.axis) == 1 &&
         target->isMultiple(expr - kernel::axisVariable(vector.axis), vector.count);
}

std::optional<bool> Evaluator::holds(const Expr &condition) const {
  if (condition.isNonNegative())
    return true;
  std::optional<Expr> stride =
      assumption ? strideAlong(*plan, condition, assumption->axis) : std::nullopt;
  if (!stride)
    return std::nullopt;
  Expr atZero = condition - *stride * kernel::axisVariable(assumption->axis);
  std::optional<int64_t> first = (atZero + *stride * assumption->begin).asConstant();
  std::optional<int64_t> last = (atZero + *stride * (assumption->end - 1)).asConstant();
  if (!first || !last || (*first >= 0) != (*last >= 0))
    return std::nullopt;
  return *first >= 0;
}

std::optional<NodeId> Evaluator::settled(const Node &branch) const {
  bool allHold = true;
  for (const Expr &condition : branch.exprs) {
    std::optional<bool> known = holds(condition);
    if (known == false)
      return branch.operands[1];
    allHold &= known.has_value();
  }
  return allHold ? std::optional(branch.operands[0]) : std::nullopt;
}

Val Evaluator::emitBranch(NodeId id) {
  const Node &node = plan->nodes[id];
  llvm::BitVector shared = alwaysNeeded(id).reset(id);
  for (NodeId needed : shared.set_bits())
    value(needed);
  if (std::optional<NodeId> taken = settled(node))
    return value(*taken);

  Val condition;
  for (const Expr &expr : node.exprs)
    if (!holds(expr)) {
      // A seam that falls between two vectors takes all of a vector's lanes to one side.
      bool sameInAllLanes =
          isAligned(expr) || isAligned(-expr - 1) || (vector.isAligned && strideOfLanes(expr) == 0);
      condition = both(condition, emitIndex(expr, !sameInAllLanes) >= 0);
    }
  unsigned count = varies(node.axes) ? vector.count : 1;
  auto arm = [&](unsigned operand, Val mask) {
    Evaluator inner = *this;
    inner.vector.mask = mask;
    return splat(inner.value(node.operands[operand]), count);
  };
  if (condition.lanes() == 1)
    return ir->choose(
        condition, [&] { return arm(0, vector.mask); }, [&] { return arm(1, vector.mask); });

  // The mask guards only what varies by lane, so an arm that no lane takes must not run at all.
  auto maskedArm = [&](unsigned operand, Val taken) {
    Val mask = both(taken, vector.mask);
    Val unused = constantElement(*ir, ir->builder.getI64IntegerAttr(0), node.dtype);
    unused = splat(unused, count);
    return ir->choose(anyLane(mask), [&] { return arm(operand, mask); }, [&] { return unused; });
  };
  Val first = maskedArm(0, condition);
  return select(condition, first, maskedArm(1, ~condition));
}

const llvm::BitVector &Evaluator::neededFor(NodeId id, std::vector<llvm::BitVector> &known) const {
  llvm::BitVector &needed = known[id];
  if (!needed.empty())
    return needed;
  needed.resize(values.size());
  if (values[id])
    return needed;
  needed.set(id);
  const Node &node = plan->nodes[id];
  if (suppliers.contains(id) || node.kind == Node::Kind::Reduce)
    return needed;
  for (NodeId checked : node.indices)
    needed |= neededFor(checked, known);
  if (node.kind != Node::Kind::Branch) {
    for (NodeId operand : node.operands)
      needed |= neededFor(operand, known);
  } else if (std::optional<NodeId> taken = settled(node)) {
    needed |= neededFor(*taken, known);
  } else {
    llvm::BitVector common = neededFor(node.operands[0], known);
    common &= neededFor(node.operands[1], known);
    needed |= common;
  }
  return needed;
}

llvm::BitVector Evaluator::alwaysNeeded(ArrayRef<NodeId> roots) const {
  std::vector<llvm::BitVector> known(values.size());
  llvm::BitVector needed(values.size());
  for (NodeId root : roots)
    needed |= neededFor(root, known);
  return needed;
}

void Evaluator::hoist(ArrayRef<NodeId> roots) {
  llvm::BitVector needed = alwaysNeeded(roots);
  for (NodeId node : needed.set_bits())
    if ((plan->nodes[node].axes & ~bound) == 0)
      value(node);
}

} // namespace thunder::codegen

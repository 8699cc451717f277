#include "NodeBuilder.h"

#include "thunder/Dialect/PrimVisitors.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Kernel/Patterns.h"
#include "thunder/Kernel/Prologue.h"

#include "llvm/Support/SaveAndRestore.h"

namespace thunder::kernel {
namespace {

/// An extreme of nothing is defined only for bools, as `any` and `all`.
int64_t resultForNoElements(Operation *reduction) {
  using namespace prims;
  return visit<trait::Reduction, int64_t>(
      reduction, [](OneOf<ProdOp, AminOp>) { return 1; },
      [](OneOf<SumOp, AmaxOp, ArgmaxOp, ArgminOp>) { return 0; });
}

} // namespace

bool isTrueReduction(Operation *op) {
  if (!isReduction(op))
    return isa<prims::MatmulOp, prims::AttentionOp>(op);
  TensorType operand = tensorType(op->getOperand(0));
  return !operand.isEmpty() &&
         llvm::any_of(reducedDims(op), [&](int64_t dim) { return operand.getSizes()[dim] != 1; });
}

Exprs walkedSizes(Operation *reduction) {
  if (auto attention = dyn_cast<prims::AttentionOp>(reduction)) {
    Exprs sizes(attention.getType().getSizes());
    llvm::append_range(sizes, attention.getKey().getType().getSizes().take_back(2));
    return sizes;
  }
  Exprs sizes(tensorType(reduction->getOperand(0)).getSizes());
  if (isa<prims::MatmulOp>(reduction))
    sizes.insert(sizes.end() - 1, tensorType(reduction->getResult(0)).getSizes().back());
  return sizes;
}

Value walkedTensor(Operation *ordered) {
  return ordered->getOperand(isa<prims::ScatterAtOp>(ordered) ? 1 : 0);
}

SmallVector<int64_t> serialDims(Operation *op) {
  if (auto scan = dyn_cast<prims::ScanOp>(op))
    return {int64_t(scan.getDim())};
  auto scatter = dyn_cast<prims::ScatterAtOp>(op);
  if (!scatter)
    return {};
  return llvm::filter_to_vector(
      llvm::seq(scatter.getUpdates().getType().getRank()),
      [&](int64_t dim) { return !llvm::is_contained(scatter.getDims(), dim); });
}

Expr serialLength(Operation *op) {
  Expr length = 1;
  for (int64_t dim : serialDims(op))
    length *= tensorType(walkedTensor(op)).getSizes()[dim];
  return length;
}

void deriveDependencies(const Plan &plan, Node &node) {
  node.indices.clear();
  for (const Expr &expr : node.exprs)
    expr.walk([&](const Expr::Atom &atom) {
      if (atom.kind == Expr::Kind::Element && !llvm::is_contained(node.indices, atom.id))
        node.indices.push_back(atom.id);
    });
  node.axes = axesOf(node.exprs);
  node.passes = 0;
  for (NodeId used : llvm::concat<NodeId>(node.operands, node.indices)) {
    node.axes |= plan.nodes[used].axes;
    node.passes = std::max(node.passes, plan.nodes[used].passes);
  }
  if (node.kind == Node::Kind::Scan)
    node.axes = plan.allAxes();
  if (node.kind == Node::Kind::Reduce) {
    node.axes = plan.allAxes() & ~node.reduced;
    ++node.passes;
  }
}

NodeBuilder::NodeBuilder(Plan &plan, IndexSpace &space, ValueRange inputs,
                         const llvm::DenseMap<Operation *, Placement> &placements, size_t maxNodes)
    : plan(plan), space(space), placements(placements), maxNodes(maxNodes) {
  for (auto [number, input] : llvm::enumerate(inputs))
    inputNumbers.try_emplace(input, number);
}

NodeId NodeBuilder::add(Node node) {
  deriveDependencies(plan, node);
  plan.nodes.push_back(std::move(node));
  refused |= plan.nodes.size() > maxNodes;
  return plan.nodes.size() - 1;
}

NodeId NodeBuilder::constant(DType dtype, Attribute value) {
  if (auto size = dyn_cast<SizeAttr>(value))
    return position(dtype, size.getValue());
  return add({.kind = Node::Kind::Constant, .dtype = dtype, .value = value});
}

NodeId NodeBuilder::position(DType dtype, const Expr &value) {
  return add({.kind = Node::Kind::Position, .dtype = dtype, .exprs = {value}});
}

NodeId NodeBuilder::element(Value tensor, const Exprs &index) {
  if (hasFailed())
    return position(tensorType(tensor).getDtype(), 0);
  // Copies and index maps make no node, so a chain of them takes a loop and no stack.
  SmallVector<NodeId *, 2> shown;
  Exprs place = index;
  std::optional<NodeId> found;
  while (!found) {
    tensor = captured.lookup_or(tensor, tensor);
    for (auto [along, size] : llvm::zip(place, tensorType(tensor).getSizes()))
      if (size == 1)
        along = 0;
    auto [known, isNew] = elements.try_emplace({tensor.getAsOpaquePointer(), place});
    shown.push_back(&known->second);
    found = isNew ? tryLoad(tensor, place) : known->second;
    if (found)
      break;
    Operation *op = tensor.getDefiningOp();
    bool isMap = isView(op) || isa<prims::FlipOp>(op);
    if (!isMap && !isa<prims::CloneOp, prims::CopyIntoOp>(op)) {
      found = compute(op, place);
      break;
    }
    if (isMap)
      place = operandIndex(op, place);
    tensor = op->getOperand(0);
    if (hasFailed())
      found = position(tensorType(tensor).getDtype(), 0);
  }
  for (NodeId *node : shown)
    *node = *found;
  return *found;
}

/// Views of an input that strides can express need no division.
std::optional<NodeId> NodeBuilder::tryLoad(Value tensor, const Exprs &index) {
  SmallVector<Operation *> views;
  Value base = tensor;
  while (!inputNumbers.contains(base)) {
    if (!isView(base.getDefiningOp()))
      return std::nullopt;
    views.push_back(base.getDefiningOp());
    base = views.back()->getOperand(0);
    base = captured.lookup_or(base, base);
  }
  std::optional<StridedView> place = StridedView{base, Exprs(tensorType(base).getStrides()), 0};
  for (Operation *view : llvm::reverse(views)) {
    place = applyView(view, *place);
    if (!place)
      return std::nullopt;
  }

  unsigned input = inputNumbers[base];
  Expr offset = place->offset + linearize(index, place->strides);
  auto [known, isNew] = loads.try_emplace({input, offset});
  if (isNew)
    known->second = add({.kind = Node::Kind::Load,
                         .dtype = tensorType(base).getDtype(),
                         .exprs = {offset},
                         .source = input});
  return known->second;
}

NodeId NodeBuilder::branch(ArrayRef<Expr> conditions, llvm::function_ref<NodeId()> then,
                           llvm::function_ref<NodeId()> otherwise) {
  Node node{.kind = Node::Kind::Branch};
  for (const Expr &condition : conditions) {
    std::optional<bool> known = space.holds(condition);
    if (known == false)
      return otherwise();
    if (!known)
      node.exprs.push_back(space.coarsen(condition));
  }
  if (node.exprs.empty())
    return then();
  node.operands = {then(), otherwise()};
  node.dtype = plan.nodes[node.operands[0]].dtype;
  return add(std::move(node));
}

NodeId NodeBuilder::compute(Operation *op, const Exprs &index) {
  using namespace prims;
  DType dtype = tensorType(op->getResult(0)).getDtype();
  auto scanOf = [&](NodeId operand) {
    return add({.kind = Node::Kind::Scan, .dtype = dtype, .operands = {operand}, .op = op});
  };
  return visit<trait::Prim, NodeId>(
      op,
      [&](AnyOf<trait::Elementwise>) {
        Node node{.kind = Node::Kind::Compute, .dtype = dtype, .op = op};
        for (Value operand : op->getOperands())
          node.operands.push_back(element(operand, index));
        return add(std::move(node));
      },
      [&](AnyOf<trait::Reduction>) { return reduction(op, index); },
      [&](MatmulOp) { return product(op, index); },
      [&](AttentionOp) { return attention(op, index); },
      [&](ScanOp scan) {
        refused |= op != plan.ordered || index != placements.at(op).operandIndex;
        return scanOf(element(scan.getA(), index));
      },
      [&](ScatterAtOp scatter) {
        // Only the elements of a row sum can be read in the kernel that scatters.
        if (op != plan.ordered || !isRowSum(op)) {
          refused = true;
          return position(dtype, 0);
        }
        const Placement &placement = placements.at(op);
        refused |= index != placement.resultIndex;
        return scanOf(element(scatter.getUpdates(), placement.operandIndex));
      },
      [&](FullOp full) { return constant(dtype, full.getValue()); },
      [&](IotaOp iota) {
        return position(dtype, iota.getStart().getValue() + index[0] * iota.getStep().getValue());
      },
      [&](IndexOp) { return gather(op, index); },
      [&](CatOp cat) {
        auto hasElements = [](Value piece) { return !tensorType(piece).isEmpty(); };
        return concatenation(llvm::filter_to_vector(cat.getTensors(), hasElements), cat.getDim(),
                             index);
      },
      [&](PadOp pad) {
        return overlay(pad.getA(), pad.getLow().getValue(),
                       llvm::map_to_vector(pad.getInterior(), [](int64_t gap) { return gap + 1; }),
                       index, [&] { return element(pad.getValue(), {}); });
      },
      [&](UpdateSliceOp update) {
        return overlay(update.getUpdate(), update.getStarts().getValue(), update.getSteps(), index,
                       [&] { return element(update.getA(), index); });
      },
      [](AnyOf<trait::View>) -> NodeId { llvm_unreachable("`element` looks through views"); },
      [](OneOf<FlipOp, CopyIntoOp>) -> NodeId { llvm_unreachable("and through these"); });
}

Exprs NodeBuilder::operandIndex(Operation *indexMap, const Exprs &index) {
  using namespace prims;
  ArrayRef<Expr> sizes = tensorType(indexMap->getOperand(0)).getSizes();
  Exprs mapped(sizes.size());
  if (auto flip = dyn_cast<FlipOp>(indexMap)) {
    mapped = index;
    for (int64_t dim : flip.getDims())
      mapped[dim] = sizes[dim] - 1 - index[dim];
    return mapped;
  }
  return visit<trait::View, Exprs>(
      indexMap,
      [&](BroadcastInDimOp broadcast) {
        for (auto [from, to] : llvm::enumerate(broadcast.getDims()))
          mapped[from] = index[to];
        return std::move(mapped);
      },
      [&](TransposeOp transpose) {
        for (auto [to, from] : llvm::enumerate(transpose.getPermutation()))
          mapped[from] = index[to];
        return std::move(mapped);
      },
      [&](SliceOp slice) {
        for (auto [dim, start] : llvm::enumerate(slice.getStarts().getValue()))
          mapped[dim] = start + index[dim] * slice.getSteps()[dim];
        return std::move(mapped);
      },
      [&](StridedViewOp strided) {
        mapped = Exprs(strided.getStarts().getValue());
        for (auto [along, position] : llvm::enumerate(index))
          for (auto [place, step] : llvm::zip(mapped, strided.getStepAlong(along)))
            place += position * step;
        return std::move(mapped);
      },
      [&](ReshapeOp reshape) { return space.reshape(index, reshape.getType().getSizes(), sizes); });
}

/// `part` laid out from `starts` by `steps`, and `background` wherever it does not reach.
NodeId NodeBuilder::overlay(Value part, ArrayRef<Expr> starts, ArrayRef<int64_t> steps,
                            const Exprs &index, llvm::function_ref<NodeId()> background) {
  TensorType type = tensorType(part);
  if (type.isEmpty())
    return background();
  Exprs conditions;
  Exprs inner;
  for (auto [place, size, start, anyStep] : llvm::zip(index, type.getSizes(), starts, steps)) {
    int64_t step = size == 1 ? 1 : anyStep;
    Expr distance = place - start;
    conditions.append({distance, (size - 1) * step - distance, -space.remainder(distance, step)});
    inner.push_back(space.divide(distance, step));
  }
  return branch(conditions, [&] { return element(part, inner); }, background);
}

NodeId NodeBuilder::concatenation(ArrayRef<Value> pieces, unsigned dim, Exprs index) {
  if (pieces.size() == 1)
    return element(pieces.front(), index);
  ArrayRef<Value> front = pieces.take_front(pieces.size() / 2);
  Expr length;
  for (Value piece : front)
    length += tensorType(piece).getSizes()[dim];
  return branch(
      length - 1 - index[dim], [&] { return concatenation(front, dim, index); },
      [&] {
        index[dim] = index[dim] - length;
        return concatenation(pieces.drop_front(front.size()), dim, index);
      });
}

/// The expression for a node that is a position, in whatever wide integer, and surely in range.
std::optional<Expr> NodeBuilder::positionBelow(NodeId id, const Expr &size) const {
  const Node &node = plan.nodes[id];
  if (node.dtype != DType::I64 && node.dtype != DType::I32)
    return std::nullopt;
  if (node.kind == Node::Kind::Compute && isa<prims::ConvertOp>(node.op))
    return positionBelow(node.operands[0], size);
  bool fits = node.kind == Node::Kind::Position && space.holds(node.exprs[0]) == true &&
              space.holds(size - 1 - node.exprs[0]) == true;
  return fits ? std::optional(node.exprs[0]) : std::nullopt;
}

Exprs NodeBuilder::placeOf(Operation *op, ValueRange indices, ArrayRef<int64_t> dims,
                           const Exprs &index) {
  auto nextIndex = indices.begin();
  Exprs place;
  for (auto [dim, size, from] : llvm::enumerate(tensorType(op->getOperand(0)).getSizes(), dims)) {
    if (from != -1) {
      place.push_back(index[from]);
      continue;
    }
    NodeId given = element(*nextIndex++, index);
    // That is how the functions of attention read a bias or a mask.
    if (std::optional<Expr> known = positionBelow(given, size);
        known && isa<prims::AttentionOp>(op->getParentOp())) {
      place.push_back(*known);
      continue;
    }
    NodeId checked = add({.kind = Node::Kind::CheckedIndex,
                          .dtype = DType::I64,
                          .operands = {given},
                          .exprs = {size},
                          .op = op,
                          .source = unsigned(dim)});
    place.push_back(Expr::variable(Expr::Kind::Element, checked));
  }
  return place;
}

NodeId NodeBuilder::gather(Operation *op, const Exprs &index) {
  auto lookup = cast<prims::IndexOp>(op);
  DType dtype = lookup.getType().getDtype();
  Exprs place = placeOf(op, lookup.getIndices(), lookup.getDims(), index);
  Exprs hasElements;
  Expr checkedSum;
  for (auto [position, size, from] :
       llvm::zip(place, lookup.getA().getType().getSizes(), lookup.getDims()))
    if (from == -1 && position.asAtom() && position.asAtom()->kind == Expr::Kind::Element) {
      checkedSum += position;
      hasElements.push_back(size - 1);
    }
  // A bad index is replaced by 0, which an empty tensor does not have either. And a check has to
  // run even if a broadcast makes its index moot, so a branch that is never taken names them all.
  auto checksAlone = [&] { return position(dtype, checkedSum); };
  if (lookup.getA().getType().isEmpty())
    return checksAlone();
  if (hasElements.empty())
    return element(lookup.getA(), place);
  Node node{.kind = Node::Kind::Branch, .dtype = dtype, .exprs = {checkedSum}};
  llvm::copy_if(hasElements, std::back_inserter(node.exprs),
                [](const Expr &condition) { return !condition.isConstant(); });
  node.operands = {element(lookup.getA(), place), checksAlone()};
  return add(std::move(node));
}

NodeId NodeBuilder::product(Operation *op, const Exprs &index) {
  const Placement &placement = placements.at(op);
  refused |= index != placement.resultIndex;
  Exprs left = placement.resultIndex;
  Exprs right = left;
  left.back() = right[right.size() - 2] = placement.position;
  // Divisions in an operand's index cost little, and shorter axes would leave lanes idle.
  llvm::SaveAndRestore whole(space.splittable, AxisSet(0));
  SmallVector<NodeId, 3> factors = {element(op->getOperand(0), left),
                                    element(op->getOperand(1), right)};
  refused |= hasFailed() || !llvm::all_of(factors, [&](NodeId id) { return isFactor(plan, id); });
  return add({.kind = Node::Kind::Reduce,
              .dtype = tensorType(op->getResult(0)).getDtype(),
              .operands = factors,
              .op = op,
              .reduced = placement.reduced});
}

NodeId NodeBuilder::reduction(Operation *op, const Exprs &index) {
  Value operand = op->getOperand(0);
  DType dtype = tensorType(op->getResult(0)).getDtype();
  bool wantsPosition = isa<prims::ArgmaxOp, prims::ArgminOp>(op);
  if (tensorType(operand).isEmpty())
    return position(dtype, resultForNoElements(op));
  if (!isTrueReduction(op)) {
    Exprs only = space.reshape(index, tensorType(op->getResult(0)).getSizes(),
                               tensorType(operand).getSizes());
    return wantsPosition ? position(dtype, 0) : element(operand, only);
  }
  const Placement &placement = placements.at(op);
  refused |= index != placement.resultIndex;
  Node node{.kind = Node::Kind::Reduce, .dtype = dtype, .op = op, .reduced = placement.reduced};
  node.operands.push_back(element(operand, placement.operandIndex));
  if (wantsPosition)
    node.operands.push_back(position(DType::I64, placement.position));
  return add(std::move(node));
}

} // namespace thunder::kernel

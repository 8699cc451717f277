#include "FactorReader.h"

#include "Microkernels.h"

#include "thunder/Dialect/Prims.h"
#include "thunder/Kernel/Prologue.h"

namespace thunder::cpu {

using namespace codegen;

Val Matrix::at(Val line, Val position) const {
  return advance(base, base.ir->builder.getF32Type(),
                 line * lineStride + position * positionStride);
}

FactorReader::FactorReader(PhaseEmitter &phase, const ProductLayout &layout, const Factor &factor,
                           kernel::AxisSet lineAxes, const Evaluator &task)
    : phase(phase), layout(layout), factor(factor), lineAxes(lineAxes), task(task),
      dtype(phase.plan.nodes[factor.value].dtype), terms(phase.schedule.terms),
      isRagged(mod(phase.plan.extents[layout.depthAxis], terms) != 0) {}

Evaluator FactorReader::at(Val line, Val depth) const {
  Evaluator place = task;
  place.bindLinear(lineAxes, line);
  place.bind(layout.depthAxis, depth);
  return place;
}

Val FactorReader::addressIn(const kernel::Node &load, Val line, Val depth) const {
  return advance(phase.arguments.inputs[load.source],
                 memoryType(phase.ir.builder.getContext(), load.dtype),
                 at(line, depth).index(load.exprs[0]));
}

Val FactorReader::address(Val line, Val step) const {
  return addressIn(phase.plan.nodes[factor.load], line, step * terms);
}

Val FactorReader::addressOfRun(Val line, Val step, Val zeros) const {
  Evaluator place = at(line, step * terms);
  Val isInside;
  for (kernel::NodeId id = factor.value; id != factor.load; id = phase.plan.nodes[id].operands[0])
    for (const Expr &bound : phase.plan.nodes[id].exprs)
      isInside = both(isInside, place.index(bound) >= 0);
  Val own = addressOf(address(line, step));
  return isInside ? select(isInside, own, addressOf(zeros)) : own;
}

void FactorReader::keepWide(Evaluator &place, kernel::NodeId bits) const {
  const std::vector<kernel::Node> &nodes = phase.plan.nodes;
  for (kernel::NodeId id : kernel::nodesOfFactor(phase.plan, bits))
    if (nodes[id].dtype == DType::I32 && nodes[id].operands.size() == 1 &&
        nodes[id].operands[0] == factor.load) {
      Val words = bitcast(place.value(id), phase.ir.builder.getF32Type());
      place.define(id, bitsOf(phase.ir.callIntrinsic("llvm.arithmetic.fence", words.value.getType(),
                                                     {words})));
    }
}

Val FactorReader::lookUp(Evaluator &place, unsigned axis) const {
  using kernel::Node;
  constexpr unsigned kLevels = 16;
  const std::vector<Node> &nodes = phase.plan.nodes;
  const Evaluator::Lanes &lanes = place.lanes();
  if (dtype != DType::F32 || phase.schedule.tailLanes != kLevels || lanes.count != kLevels ||
      !lanes.isAligned)
    return {};
  auto isUniform = [&](kernel::NodeId id) {
    return llvm::all_of(kernel::nodesOfFactor(phase.plan, id), [&](kernel::NodeId each) {
      return llvm::all_of(nodes[each].exprs, [&](const Expr &expr) {
        return kernel::strideWithinLanes(expr, axis, kLevels) == 0;
      });
    });
  };
  // Follow the only operand that differs between lanes, down to a mask of four bits.
  for (kernel::NodeId id = factor.value; nodes[id].kind == Node::Kind::Compute;) {
    const Node &node = nodes[id];
    auto varying = llvm::filter_to_vector(node.operands, std::not_fn(isUniform));
    if (varying.size() != 1)
      break;
    auto kept = llvm::dyn_cast_if_present<mlir::IntegerAttr>(nodes[node.operands.back()].value);
    if (isa<prims::BitwiseAndOp>(node.op) && kept && kept.getValue() == kLevels - 1) {
      keepWide(place, varying[0]);
      Val bits = place.value(varying[0]);
      Evaluator ofLevels = place;
      ofLevels.define(id, convert(phase.ir.laneNumbers(kLevels), bits.element()));
      Val table = ofLevels.value(factor.value);
      return phase.ir.callIntrinsic("llvm.x86.avx512.permvar.sf.512", table.value.getType(),
                                    {table, convert(bits, phase.ir.builder.getI32Type())});
    }
    id = varying[0];
  }
  return {};
}

Val FactorReader::elements(Val line, Val depth, unsigned axis, unsigned lanes, Val mask) const {
  bool isAligned = !mask && llvm::isPowerOf2_32(lanes);
  unsigned count =
      isAligned && factor.form != Factor::Form::Strided ? std::min(lanes, kPrologueLanes) : lanes;
  Vals parts;
  for (unsigned first = 0; first < lanes; first += count) {
    Evaluator place = at(line, depth);
    place.bindLanes((axis == layout.depthAxis ? depth : line) + first,
                    {axis, count, mask, isAligned});
    if (isAligned && axis == layout.depthAxis)
      for (const auto &[node, group, floats] : widened) {
        Type single = phase.ir.builder.getF32Type();
        Val number = arith(Arith::UnsignedDiv, depth + first, phase.ir.index(group));
        place.define(node, load(advance(floats, single, number), single));
      }
    Val found = lookUp(place, axis);
    parts.push_back(found ? found : splat(place.value(factor.value), count));
  }
  return concatenate(parts);
}

Val FactorReader::alongLines(Val line, Val step, unsigned lanes, Val mask) const {
  if (factor.holdsWords && (terms == 1 || lanes == 1))
    return load(address(line, step), phase.ir.builder.getF32Type(), lanes, mask);
  Vals each;
  for (unsigned term : llvm::seq(terms)) {
    Val depth = step * terms + term;
    Val exists;
    if (isRagged && term > 0) {
      exists = depth < phase.outside.index(phase.plan.extents[layout.depthAxis]);
      depth = select(exists, depth, step * terms);
    }
    Val read = elements(line, depth, lanes == 1 ? layout.depthAxis : llvm::countr_zero(lineAxes),
                        lanes, mask);
    each.push_back(exists ? select(exists, read, read.like(0)) : read);
  }
  return interleaveTerms(each, dtype);
}

Val FactorReader::alongDepth(Val line, Val step, unsigned lanes, bool overhangs) const {
  auto within = [&](const Expr &length, Val first, unsigned count) {
    return overhangs || isRagged ? lanesBefore(phase.outside.index(length) - first, count) : Val();
  };
  if (factor.holdsWords)
    return load(address(line, step), phase.ir.builder.getF32Type(), lanes,
                within(layout.depth, step, lanes));
  Val mask = within(phase.plan.extents[layout.depthAxis], step * terms, lanes * terms);
  Val read = elements(line, step * terms, layout.depthAxis, lanes * terms, mask);
  return joinTerms(mask ? select(mask, read, read.like(0)) : read, dtype, terms);
}

int64_t FactorReader::groupOf(const kernel::Node &load) const {
  Expr depth = kernel::axisVariable(layout.depthAxis);
  int64_t group = 0;
  load.exprs[0].walk([&](const Expr::Atom &atom) {
    if (atom.kind == Expr::Kind::FloorDiv && atom.lhs() == depth)
      group = atom.rhs().asConstant().value_or(0);
  });
  bool fits =
      group > 0 && group % kPrologueLanes == 0 &&
      !(load.exprs[0] - floorDiv(depth, group)).contains({Expr::Kind::Axis, layout.depthAxis});
  return fits ? group : 0;
}

FactorReader FactorReader::withWidenedScales(Val line) const {
  Ir &ir = phase.ir;
  const std::vector<kernel::Node> &nodes = phase.plan.nodes;
  Type single = ir.builder.getF32Type();
  FactorReader reader = *this;
  for (kernel::NodeId id : kernel::nodesOfFactor(phase.plan, factor.value)) {
    if (nodes[id].kind != kernel::Node::Kind::Compute || !isa<prims::ConvertOp>(nodes[id].op) ||
        nodes[id].dtype != DType::F32)
      continue;
    const kernel::Node &halves = nodes[nodes[id].operands[0]];
    int64_t group =
        halves.kind == kernel::Node::Kind::Load && isHalf(halves.dtype) ? groupOf(halves) : 0;
    if (group == 0)
      continue;
    int64_t lanes = phase.schedule.tailLanes;
    Expr count = ceilDiv(phase.plan.extents[layout.depthAxis], group);
    Val floats = phase.reserveScratch(ceilDiv(count, lanes) * lanes * int64_t(sizeof(float)));
    Type half = memoryType(ir.builder.getContext(), halves.dtype);
    Val start = addressIn(halves, line, ir.index(0));
    auto widen = [&](Val first, Val mask) {
      Val loaded = load(advance(start, half, first), half, lanes, mask);
      store(advance(floats, single, first), convertElement(loaded, halves.dtype, DType::F32));
    };
    Val wholeEnd = phase.outside.index(floorDiv(count, lanes) * lanes);
    ir.loop(ir.index(0), wholeEnd, lanes, [&](Val first) { widen(first, {}); });
    if (mod(count, lanes) != 0)
      widen(wholeEnd, lanesBefore(phase.outside.index(mod(count, lanes)), lanes));
    reader.widened.push_back({id, group, floats});
  }
  return reader;
}

void FactorReader::prefetchScales(Val line) const {
  Ir &ir = phase.ir;
  for (kernel::NodeId id : kernel::nodesOfFactor(phase.plan, factor.value)) {
    const kernel::Node &node = phase.plan.nodes[id];
    if (node.kind != kernel::Node::Kind::Load || id == factor.load || (node.axes & lineAxes) == 0)
      continue;
    int64_t group = groupOf(node);
    Val end = group == 0 ? ir.index(1) : phase.outside.index(phase.plan.extents[layout.depthAxis]);
    ir.loop(ir.index(0), end, std::max<int64_t>(group * abi::kAlignment / byteWidth(node.dtype), 1),
            [&](Val depth) { codegen::prefetch(addressIn(node, line, depth)); });
  }
}

std::optional<int64_t> FactorReader::bytesOfAdjacentLines() const {
  const kernel::Node &load = phase.plan.nodes[factor.load];
  std::optional<Expr> across = strideAlong(phase.plan, load.exprs[0], llvm::countr_zero(lineAxes));
  int64_t elements = across ? across->asConstant().value_or(0) : 0;
  // Several of a prologue's elements may share a byte.
  if (elements <= 0 || elements > phase.plan.extents[layout.depthAxis].asConstant().value_or(0))
    return std::nullopt;
  return elements * byteWidth(load.dtype);
}

void FactorReader::prefetch(Val line, Val step, bool soon) const {
  for (unsigned term :
       llvm::seq(factor.deep == 1 || factor.form == Factor::Form::Packed ? 1 : terms))
    codegen::prefetch(addressIn(phase.plan.nodes[factor.load], line, step * terms + term), soon);
}

} // namespace thunder::cpu

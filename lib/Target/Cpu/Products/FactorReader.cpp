#include "FactorReader.h"

#include "Microkernels.h"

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

Val FactorReader::address(Val line, Val step) const {
  const kernel::Node &load = phase.plan.nodes[factor.load];
  return advance(phase.arguments.inputs[load.source],
                 memoryType(phase.ir.builder.getContext(), load.dtype),
                 at(line, step * terms).index(load.exprs[0]));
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

Val FactorReader::elements(Val line, Val depth, unsigned axis, unsigned lanes, Val mask) const {
  bool isAligned = !mask && llvm::isPowerOf2_32(lanes);
  unsigned count =
      isAligned && factor.form != Factor::Form::Strided ? std::min(lanes, kPrologueLanes) : lanes;
  Vals parts;
  for (unsigned first = 0; first < lanes; first += count) {
    Evaluator place = at(line, depth);
    place.bindLanes((axis == layout.depthAxis ? depth : line) + first,
                    {axis, count, mask, isAligned});
    parts.push_back(splat(place.value(factor.value), count));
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

void FactorReader::prefetch(Val line, Val step, bool soon) const {
  const kernel::Node &load = phase.plan.nodes[factor.load];
  Type element = memoryType(phase.ir.builder.getContext(), load.dtype);
  for (unsigned term :
       llvm::seq(factor.deep == 1 || factor.form == Factor::Form::Packed ? 1 : terms))
    codegen::prefetch(advance(phase.arguments.inputs[load.source], element,
                              at(line, step * terms + term).index(load.exprs[0])),
                      soon);
}

} // namespace thunder::cpu

#include "Factor.h"

#include "thunder/Kernel/Prologue.h"

namespace thunder::cpu {

using kernel::Node;
using kernel::NodeId;
using kernel::Plan;

namespace {

// Stands for a stride at which each element has a cache line of its own.
constexpr int64_t kFarApart = 64;

bool varies(const Expr &expr, unsigned axis) { return expr.contains({Expr::Kind::Axis, axis}); }

/// The lines of a panel, or 0 if `offset` leads through none.
int64_t findPanel(const Plan &plan, const Expr &offset, unsigned lineAxis, unsigned depthAxis,
                  unsigned terms) {
  Expr line = kernel::axisVariable(lineAxis);
  Expr depth = kernel::axisVariable(depthAxis);
  for (int64_t width : {kPackedLines, 2 * kPackedLines}) {
    Expr across =
        plan.extents[lineAxis] == width
            ? line * terms
            : floorDiv(line, width) * width * plan.extents[depthAxis] + mod(line, width) * terms;
    Expr rest = offset - across - floorDiv(depth, terms) * width * terms - mod(depth, terms);
    if (!varies(rest, lineAxis) && !varies(rest, depthAxis) && mod(rest, terms) == 0)
      return width;
  }
  return 0;
}

/// In elements, or 0 if the depth is not made of runs.
int64_t findRun(const Plan &plan, const Factor &factor, ArrayRef<NodeId> nodes,
                unsigned depthAxis) {
  SmallVector<int64_t> lengths = {plan.extents[depthAxis].asConstant().value_or(0)};
  plan.nodes[factor.load].exprs[0].walk([&](const Expr::Atom &atom) {
    if (atom.kind == Expr::Kind::Mod && atom.lhs() == kernel::axisVariable(depthAxis))
      lengths.push_back(atom.rhs().asConstant().value_or(0));
  });
  for (int64_t run : lengths)
    if (run > 1 && mod(plan.extents[depthAxis], run) == 0 && llvm::all_of(nodes, [&](NodeId id) {
          return llvm::all_of(plan.nodes[id].exprs, [&](const Expr &expr) {
            return kernel::strideWithinLanes(expr, depthAxis, run) == (id == factor.load ? 1 : 0);
          });
        }))
      return run;
  return 0;
}

/// For a load, perhaps amid zeros. It may stay `Computed`.
void describeLoad(const Plan &plan, Factor &factor, ArrayRef<NodeId> nodes,
                  std::optional<unsigned> lineAxis, unsigned depthAxis, unsigned terms,
                  bool isWide) {
  const Node &load = plan.nodes[factor.load];
  const Expr &offset = load.exprs[0];
  bool isLoad = factor.load == factor.value;
  bool fillsWords = factor.bytes == sizeof(float) && mod(plan.extents[depthAxis], terms) == 0;
  std::optional<Expr> across = lineAxis ? strideAlong(plan, offset, *lineAxis) : 0;
  std::optional<Expr> deep = strideAlong(plan, offset, depthAxis);
  if (isLoad && fillsWords && lineAxis)
    factor.panel = findPanel(plan, offset, *lineAxis, depthAxis, terms);
  if (factor.panel != 0) {
    factor.form = Factor::Form::Packed;
    factor.across = 1;
    factor.deep = kFarApart;
  } else if (isLoad && across && deep) {
    factor.form = Factor::Form::Strided;
    factor.across = *across;
    factor.deep = *deep;
    factor.holdsWords = fillsWords && (terms == 1 || (deep == 1 && mod(*across, terms) == 0));
    factor.cost = factor.holdsWords ? 0 : 1;
  } else if (int64_t run = findRun(plan, factor, nodes, depthAxis);
             run != 0 && fillsWords && run % terms == 0 && (!isWide || run % kPrologueLanes == 0)) {
    factor.form = Factor::Form::Runs;
    factor.run = run / terms;
    factor.across = kFarApart;
    factor.deep = run % kPrologueLanes == 0 ? 1 : kFarApart;
  } else if (isWide && isLoad && load.dtype == DType::F32 && lineAxis &&
             llvm::none_of(offset.terms(), [&](const Expr::Term &term) {
               return varies(Expr(term), *lineAxis) && varies(Expr(term), depthAxis);
             })) {
    factor.form = Factor::Form::Gathered;
  }
}

void describePrologue(const Plan &plan, Factor &factor, ArrayRef<NodeId> nodes,
                      std::optional<unsigned> lineAxis, unsigned depthAxis) {
  auto stride = [&](unsigned axis) {
    bool makesVectors = llvm::all_of(nodes, [&](NodeId id) {
      return llvm::all_of(plan.nodes[id].exprs, [&](const Expr &expr) {
        std::optional<Expr> own = kernel::strideWithinLanes(expr, axis, kPrologueLanes);
        return own == 0 ? id != factor.load : own == 1;
      });
    });
    return makesVectors ? 1 : kFarApart;
  };
  factor.across = lineAxis ? stride(*lineAxis) : 0;
  factor.deep = stride(depthAxis);
  for (NodeId id : nodes)
    if (const Node &node = plan.nodes[id];
        node.kind == Node::Kind::Compute && node.axes == plan.nodes[factor.value].axes)
      factor.cost += nodeCost(node);
}

} // namespace

Factor Factor::of(const Plan &plan, NodeId value, std::optional<unsigned> lineAxis, unsigned terms,
                  bool isWide) {
  unsigned depthAxis = llvm::countr_zero(plan.reduced);
  SmallVector<NodeId> nodes = kernel::nodesOfFactor(plan, value);
  auto bytesOf = [&](NodeId id) {
    const Node &node = plan.nodes[id];
    return std::pair(node.kind == Node::Kind::Load ? 1 + llvm::popcount(node.axes) : 0,
                     node.kind == Node::Kind::Load ? plan.hints.bytes(plan.inputs[node.source])
                                                   : 0);
  };
  Factor factor{.value = value, .load = *std::ranges::max_element(nodes, {}, bytesOf)};
  factor.bytes = int64_t(byteWidth(plan.nodes[factor.load].dtype)) * terms;
  if (kernel::loadAmidZeros(plan, value))
    describeLoad(plan, factor, nodes, lineAxis, depthAxis, terms, isWide);
  if (factor.form == Form::Computed)
    describePrologue(plan, factor, nodes, lineAxis, depthAxis);
  return factor;
}

} // namespace thunder::cpu

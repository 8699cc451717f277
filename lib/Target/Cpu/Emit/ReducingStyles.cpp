// The styles that reduce along or across the vector axis: rows, split rows and split columns.

#include "Partials.h"
#include "Styles.h"

namespace thunder::cpu {

using namespace codegen;
using kernel::AxisSet;
using kernel::Node;
using kernel::NodeId;
using kernel::only;

namespace {

// Recomputing up to this costs no more than a store and a load.
constexpr unsigned kCheapToRecompute = 4;
// Longer rows would push the kernel's operands out of the L2 cache.
constexpr double kLongestCachedRow = 65536;

/// Walks the reduced axes of one row in blocks, each a chunk of the vector axis.
class RowWalker {
public:
  explicit RowWalker(PhaseEmitter &phase)
      : phase(phase), loop(phase, phase.schedule.axis),
        outer(phase.plan.reduced & ~only(phase.schedule.axis)),
        blocks(phase.plan.count(outer) * loop.chunks) {}

  /// The wide scalar state after blocks `begin` to `end`. `extra` runs on each vector.
  Vals reduce(Evaluator &row, const Pass &pass, Val begin, Val end,
              llvm::function_ref<void(Evaluator &)> extra = nullptr) {
    const Accumulators &sums = pass.accumulators;
    row.hoist(pass.roots);
    auto reduceBlock = [&](Val block) {
      Evaluator inBlock = row;
      Val chunk = phase.outside.takeDigit(block, loop.chunks);
      inBlock.bindLinear(outer, block);
      auto step = [&](Evaluator &inner, const Vals &state) {
        Vals next = pass.step(inner, state);
        if (extra)
          extra(inner);
        return next;
      };
      return sums.widen(sums.combineLanes(
          loop.walk(inBlock, chunk, pass.roots, sums.identity(phase.schedule.lanes), step)));
    };
    if (begin.asConstant() == 0 && end.asConstant() == 1)
      return reduceBlock(begin);
    return phase.ir.loop(
        begin, end, 1, sums.widen(sums.identity(1)),
        [&](Val block, const Vals &sum) { return sums.combine(sum, reduceBlock(block)); });
  }

  PhaseEmitter &phase;
  VectorLoop loop;
  const AxisSet outer;
  const Expr blocks;
};

/// For each pass, the costly nodes that it computes and that a later pass needs again.
SmallVector<SmallVector<NodeId>> chooseCached(const kernel::Plan &plan, unsigned axis,
                                              const Evaluator &row, ArrayRef<Pass> passes) {
  SmallVector<SmallVector<NodeId>> cached(passes.size());
  if (plan.hints(plan.count(plan.reduced)) > kLongestCachedRow)
    return cached;
  std::vector<unsigned> costs(plan.nodes.size());
  // Any other node is computed outside the loop along `axis`, where it has no place in a cache.
  for (auto [id, node] : llvm::enumerate(plan.nodes))
    if ((node.axes & only(axis)) != 0 && node.kind != Node::Kind::Reduce) {
      costs[id] = nodeCost(node);
      for (NodeId operand : node.operands)
        costs[id] = std::min(costs[id] + costs[operand], 1000U);
    }

  llvm::DenseMap<NodeId, unsigned> firstPass;
  for (auto [number, pass] : llvm::enumerate(passes)) {
    llvm::BitVector needed = row.alwaysNeeded(pass.roots);
    llvm::DenseSet<NodeId> reached(pass.roots.begin(), pass.roots.end());
    for (int id = needed.find_last(); id >= 0; id = needed.find_prev(id)) {
      const Node &node = plan.nodes[id];
      unsigned first = firstPass.try_emplace(id, number).first->second;
      if (!reached.contains(id) || costs[id] <= kCheapToRecompute)
        continue;
      if (first == number || node.dtype == DType::Bool)
        reached.insert_range(node.operands);
      else if (!llvm::is_contained(cached[first], id))
        cached[first].push_back(id);
    }
  }
  return cached;
}

/// Asks for the same place in the next row of each input, so that memory is not idle in the passes
/// that find their row in the cache.
void prefetchNextRow(PhaseEmitter &phase, Evaluator &at) {
  const kernel::Plan &plan = phase.plan;
  if (plan.kept() != 0 && plan.hints(plan.count(plan.reduced)) <= kLongestCachedRow)
    phase.prefetchInputs(at, kernel::axesIn(plan.kept()).back(), 1);
}

void emitRow(RowWalker &walker, Evaluator &row, const ColumnSums *columns) {
  PhaseEmitter &phase = walker.phase;
  const kernel::Plan &plan = phase.plan;
  SmallVector<Pass, 4> passes;
  for (unsigned number : llvm::seq(plan.numPasses())) {
    passes.emplace_back(phase.ir, plan, number);
    if (columns)
      passes.back().roots.append(columns->operands(number));
  }
  SmallVector<SmallVector<NodeId>> cached = chooseCached(plan, phase.schedule.axis, row, passes);

  for (unsigned number : llvm::seq(plan.numPasses())) {
    Vals caches = llvm::map_to_vector<4>(cached[number], [&](NodeId id) {
      return phase.reserveScratch(plan.count(plan.reduced) * byteWidth(plan.nodes[id].dtype));
    });
    auto place = [&plan](Evaluator &at, Val cache, NodeId id) {
      Type element = memoryType(cache.value.getContext(), plan.nodes[id].dtype);
      return std::pair(advance(cache, element, at.index(plan.position(plan.reduced))), element);
    };
    auto extra = [&](Evaluator &at) {
      for (auto [id, cache] : llvm::zip(cached[number], caches))
        store(place(at, cache, id).first, splat(at.value(id), at.lanes().count), at.lanes().mask);
      if (columns)
        columns->add(at, number);
      if (number == 1)
        prefetchNextRow(phase, at);
    };
    Pass &pass = passes[number];
    pass.roots.append(cached[number]);
    pass.accumulators.finish(
        walker.reduce(row, pass, phase.ir.index(0), row.index(walker.blocks), extra), row);
    for (auto [id, cache] : llvm::zip(cached[number], caches))
      row.supply(id, [place, id, cache](Evaluator &at) {
        auto [address, element] = place(at, cache, id);
        return load(address, element, at.lanes().count, at.lanes().mask);
      });
  }
  emitStoresAlong(plan, plan.kept(), row);
}

} // namespace

void emitRows(Kernel &kernel) {
  const kernel::Plan &plan = kernel.plan;
  if (plan.crossReductions().empty()) {
    PhaseEmitter phase = mainPhase(kernel, plan.count(plan.kept()));
    RowWalker walker(phase);
    phase.forEachTask([&](Evaluator &row, Val task) {
      row.bindLinear(plan.kept(), task);
      emitRow(walker, row, nullptr);
    });
    return;
  }

  Partials partials(kernel, crossReductionsByPass(plan), plan.reduced);
  {
    PhaseEmitter phase = mainPhase(kernel, kernel.schedule.parts);
    RowWalker walker(phase);
    ColumnSums columns(phase, partials, walker.loop, {});
    phase.forEachTask([&](Evaluator &evaluator, Val part) {
      columns.forEachRow(evaluator, part, plan.kept(),
                         [&](Evaluator &row) { emitRow(walker, row, &columns); });
    });
  }
  partials.emitCombiningPhase();
}

void emitSplitRows(Kernel &kernel) {
  const kernel::Plan &plan = kernel.plan;
  Partials partials(kernel, plan.reductionsOver(plan.reduced), plan.kept());
  {
    PhaseEmitter phase = mainPhase(kernel, plan.count(plan.kept()) * kernel.schedule.parts);
    RowWalker walker(phase);
    StateArray states = partials.in(phase);
    phase.forEachTask([&](Evaluator &row, Val task) {
      Val part = phase.outside.takeDigit(task, kernel.schedule.parts);
      row.bindLinear(plan.kept(), task);
      auto [begin, end] = partials.shareOf(phase, part, walker.blocks);
      Vals state = walker.reduce(row, Pass(phase.ir, plan, 0), begin, end);
      states.store(partials.position(row, part), state, {});
    });
  }
  partials.emitCombiningPhase();
}

void emitSplitColumns(Kernel &kernel) {
  const kernel::Plan &plan = kernel.plan;
  unsigned axis = kernel.schedule.axis;
  AxisSet batch = plan.kept() & ~only(axis);
  Partials partials(kernel, plan.reductionsOver(plan.reduced), plan.kept());
  {
    PhaseEmitter phase = mainPhase(kernel, plan.count(batch) * kernel.schedule.parts *
                                               VectorLoop::numChunks(kernel, axis));
    VectorLoop loop(phase, axis);
    Pass pass(phase.ir, plan, 0);
    pass.accumulators = Accumulators(phase.ir, plan, {});
    phase.forEachTask([&](Evaluator &evaluator, Val task) {
      Val chunk = phase.outside.takeDigit(task, loop.chunks);
      Val part = phase.outside.takeDigit(task, kernel.schedule.parts);
      evaluator.bindLinear(batch, task);
      ColumnSums columns(phase, partials, loop, chunk);
      columns.forEachRow(evaluator, part, plan.reduced, [&](Evaluator &row) {
        loop.walk(row, chunk, pass.roots, [&](Evaluator &inner) {
          pass.step(inner, {});
          columns.add(inner, 0);
          phase.prefetchInputs(inner, kernel::axesIn(plan.reduced).back(), kernel.schedule.ahead);
        });
      });
    });
  }
  partials.emitCombiningPhase();
}

} // namespace thunder::cpu

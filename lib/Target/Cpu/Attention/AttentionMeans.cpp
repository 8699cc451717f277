// Attention that holds only the scores of one strip of queries with one block of keys. Each query
// keeps its largest score so far, and its sums are scaled down whenever that grows.

#include "AttentionTiles.h"
#include "Target/Cpu/Emit/VectorMath.h"

#include "thunder/Codegen/Accumulators.h"

namespace thunder::cpu {

using namespace codegen;

namespace {

Val foldLanes(Val vector, llvm::function_ref<Val(Val, Val)> combine) {
  for (int64_t half = vector.lanes() / 2; half > 1; half /= 2)
    vector = combine(someLanes(vector, 0, half), someLanes(vector, half, half));
  return combine(lane(vector, 0), lane(vector, 1));
}

class MeansTask : AttentionTiles {
public:
  MeansTask(PhaseEmitter &phase, const AttentionLayout &layout, const Evaluator &task,
            Range queries)
      : AttentionTiles(phase, layout, task) {
    rows = queries;
    Expr most = layout.mostRowsAtOnce();
    sums = reserve(most, columns);
    totals = reserve(most, lanes);
    largest = reserve(most, 1);
    scores = products.front().ofStrip;
    weights = terms == 1 ? scores : reserve(height, phase.schedule.chunk / terms);
  }

  void emit() {
    ir.loop(rows.begin, rows.begin + roundUp(rows.size(), height), 1,
            [&](Val row) { beginRow(row); });
    Val allKeys = phase.outside.index(layout.keys);
    ir.loop(ir.index(0), allKeys, phase.schedule.chunk, [&](Val first) {
      block = {first, smaller(first + phase.schedule.chunk, allKeys)};
      // A block that no query sees is never read.
      auto meet = [&](Val row, const Vals &isPacked) {
        Range seen = findVisible(row);
        Val isAny = seen.begin < seen.end;
        ir.when(isAny, [&] {
          ir.when(equal(isPacked[0], 0), [&] { packBlock(); });
          attendStrip(row, seen);
        });
        return Vals{select(isAny, ir.index(1), isPacked[0])};
      };
      ir.loop(rows.begin, rows.end, height, {ir.index(0)}, meet);
    });
    ir.loop(rows.begin, rows.end, 1, [&](Val row) { finishRow(row); });
  }

private:
  void beginRow(Val row) {
    packQuery(row);
    ir.loop(ir.index(0), phase.outside.index(columns), lanes,
            [&](Val column) { store(own(sums, row, column), number(0, lanes)); });
    store(own(totals, row), number(0, lanes));
    store(own(largest, row), number(-INFINITY));
  }

  void attendStrip(Val row, Range seen) {
    Val zero = ir.index(0);
    multiplyKeys(row, seen);
    if (layout.isPlain) {
      ir.loop(zero, ir.index(height), 1, [&](Val line) { weighPlainRow(row + line, line, seen); });
    } else {
      Matrix references = reserve(height, 1);
      ir.loop(zero, ir.index(height), 1, [&](Val line) {
        store(references.at(line, zero), scoreRow(row + line, line, seen));
      });
      ir.loop(zero, ir.index(height), 1,
              [&](Val line) { weighRow(row + line, line, seen, read(references.at(line, zero))); });
    }
    addWeighted(sums, row - rows.begin, weights, zero, values, seen);
  }

  Val scoresAt(Evaluator at, Val line, Val key, double unseen) const {
    Val isSeen = sees(at, block.begin + key);
    for (const Product &product : products)
      at.define(product.nodes.sum, read(product.ofStrip.at(line, key), lanes));
    return select(isSeen, at.value(layout.score), number(unseen));
  }
  void storeWeights(Val line, Val key, Val weight) const {
    store(weights.at(line, key >> llvm::Log2_64(terms)),
          terms == 1 ? weight : convertElement(weight, DType::F32, layout.dtype));
  }

  void weighPlainRow(Val row, Val line, Range seen) {
    Evaluator inRow = atRow(row);
    inRow.hoist({layout.score, layout.mask});
    ir.loop(seen.begin, seen.end, lanes,
            [&](Val key) { storeWeights(line, key, scoresAt(inRow, line, key, 0)); });
  }

  /// Turns a row's products into scores, and rescales its sums. Gives what they are now relative
  /// to.
  Val scoreRow(Val row, Val line, Range seen) {
    Evaluator inRow = atRow(row);
    inRow.hoist({layout.score, layout.mask});
    Val before = read(own(largest, row));
    Vals most = ir.loop(seen.begin, seen.end, lanes, {splat(before, lanes)},
                        [&](Val key, const Vals &soFar) {
                          Val score = scoresAt(inRow, line, key, -INFINITY);
                          store(scores.at(line, key), score);
                          return Vals{larger(soFar[0], score)};
                        });
    Val now = foldLanes(most[0], larger);
    store(own(largest, row), now);
    // Until a query has seen a key, all its weights are zero.
    Val reference = select(equal(now, -INFINITY), number(0), now);
    if (!(phase.schedule.chunk - layout.keys).isNonNegative()) {
      Val factor = emitMathFunction("exp", before - reference);
      auto rescale = [&](Val address) { store(address, read(address, lanes) * factor); };
      rescale(own(totals, row));
      ir.loop(ir.index(0), inRow.index(columns), lanes,
              [&](Val column) { rescale(own(sums, row, column)); });
    }
    return reference;
  }

  void weighRow(Val row, Val line, Range seen, Val reference) {
    Vals total = ir.loop(seen.begin, seen.end, lanes, {read(own(totals, row), lanes)},
                         [&](Val key, const Vals &sum) {
                           Val weight = emitMathFunction("exp", read(scores.at(line, key), lanes) -
                                                                    reference);
                           storeWeights(line, key, weight);
                           return Vals{sum[0] + weight};
                         });
    store(own(totals, row), total[0]);
  }

  void finishRow(Val row) {
    const kernel::Plan &plan = phase.plan;
    Evaluator inRow = atRow(row);
    Val total = foldLanes(read(own(totals, row), lanes), [](Val a, Val b) { return a + b; });
    Val share = layout.isPlain ? number(1) : select(equal(total, 0), number(0), 1 / total);
    Val most = read(own(largest, row));
    Val logarithm = layout.hasStatistics ? most + emitMathFunction("log", total) : Val();
    // The search for the largest score has passed over NaNs.
    most = select(isNan(total) & (most < INFINITY), total, most);
    const Expr &length = plan.extents[layout.columnAxis];
    int64_t count = phase.schedule.tailLanes;
    ir.loop(ir.index(0), inRow.index(length), count, [&](Val column) {
      Evaluator at = inRow;
      enterLanes(at, layout.columnAxis, column, count, length);
      Val mean = read(own(sums, row, column), count) * share;
      if (layout.hasStatistics) {
        Val left = at.index(layout.valueColumns) - column;
        mean = select(lanesBefore(left, count), mean,
                      select(lanesBefore(left + 1, count), most, logarithm));
      }
      at.define(layout.result, mean);
      for (const kernel::Store &store : plan.stores)
        at.value(store.value);
      emitStoresAlong(plan, plan.kept(), at);
    });
  }

  /// A line for each of the task's queries. `totals` has the sum of its weights, spread over lanes.
  Matrix sums, totals, largest;
  /// A line for each query of the strip. `weights` holds words.
  Matrix scores, weights;
};

} // namespace

void emitAttentionMeans(PhaseEmitter &phase, const AttentionLayout &layout, const Evaluator &task,
                        Val part) {
  Range rows = blockOf(phase, part, layout.rowBlocks(), layout.queries, phase.schedule.rows);
  phase.ir.when(rows.begin < rows.end, [&] { MeansTask(phase, layout, task, rows).emit(); });
}

} // namespace thunder::cpu

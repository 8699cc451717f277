// Attention that holds only the scores of one strip of queries with one block of keys. Each query
// keeps its largest score so far, and its sums are scaled down whenever that grows.

#include "AttentionLayout.h"
#include "Target/Cpu/Emit/Styles.h"
#include "Target/Cpu/Emit/VectorMath.h"
#include "Target/Cpu/Products/ProductTiles.h"

#include "thunder/Codegen/Accumulators.h"
#include "thunder/Kernel/Prologue.h"

namespace thunder::cpu {

using namespace codegen;
using kernel::NodeId;

namespace {

constexpr int64_t kUnroll = 4;
// With no more queries to a head, as in decoding, the time goes to waiting for keys and values.
constexpr int64_t kMostQueriesThatWait = 16;

Val foldLanes(Val vector, llvm::function_ref<Val(Val, Val)> combine) {
  for (int64_t half = vector.lanes() / 2; half > 1; half /= 2)
    vector = combine(someLanes(vector, 0, half), someLanes(vector, half, half));
  return combine(lane(vector, 0), lane(vector, 1));
}

class AttentionTask {
public:
  /// `task` has the batch axes bound.
  AttentionTask(PhaseEmitter &phase, const AttentionLayout &layout, const Evaluator &task,
                Range rows)
      : phase(phase), ir(phase.ir), layout(layout), task(task), rows(rows),
        microkernel{layout.dtype, layout.dtype, phase.schedule.terms, phase.schedule.tailLanes},
        height(phase.schedule.rows), lanes(phase.schedule.lanes), terms(phase.schedule.terms),
        steps(ceilDiv(layout.depth, terms * kTransposeBlock) * kTransposeBlock),
        columns(ceilDiv(phase.plan.extents[layout.columnAxis], lanes) * lanes) {
    Expr most = layout.mostRowsOfTask();
    int64_t block = phase.schedule.chunk;
    for (const kernel::Attention::Product &nodes : layout.products)
      products.push_back({nodes, reserve(most, ceilDiv(steps, lanes) * lanes),
                          reserve(block / lanes, steps * lanes), reserve(height, block)});
    sums = reserve(most, columns);
    totals = reserve(most, lanes);
    largest = reserve(most, 1);
    values = reserve(floorDiv(columns, lanes), block / terms * lanes);
    scores = products.front().ofStrip;
    weights = terms == 1 ? scores : reserve(height, block / terms);
  }

  void emit() {
    Val padded = rows.begin +
                 arith(Arith::UnsignedDiv, rows.size() + (height - 1), ir.index(height)) * height;
    ir.loop(rows.begin, padded, 1, [&](Val row) { beginRow(row); });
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
  Matrix reserve(const Expr &lines, const Expr &length) {
    return {phase.reserveScratch(lines * length * int64_t(sizeof(float))),
            phase.outside.index(length), ir.index(1)};
  }
  Val number(double value, int64_t count = 1) const {
    return splat(ir.constant(ir.builder.getF32FloatAttr(float(value))), count);
  }
  Val read(Val address, int64_t count = 1) const {
    return load(address, ir.builder.getF32Type(), count);
  }
  Val own(const Matrix &matrix, Val row, Val position = {}) const {
    return matrix.at(row - rows.begin, position ? position : ir.index(0));
  }
  /// A strip that hangs over the edge repeats the last query.
  Evaluator atRow(Val row) const {
    Evaluator at = task;
    at.bindLinear(layout.rows, smaller(row, rows.end - 1));
    return at;
  }
  Evaluator atKey(Val key) const {
    Evaluator at = task;
    at.bind(layout.keyAxis, smaller(key, block.end - 1));
    return at;
  }
  /// Has `at` run along `axis` from `first`, and gives the mask of the lanes within `length`.
  Val enterLanes(Evaluator &at, unsigned axis, Val first, int64_t count, const Expr &length) const {
    Val mask = mod(length, count) == 0 ? Val() : lanesBefore(at.index(length) - first, count);
    at.bindLanes(first, {axis, unsigned(count), mask});
    return mask;
  }
  /// With zeros past `length`.
  Val elements(Evaluator at, NodeId node, unsigned axis, Val first, int64_t count,
               const Expr &length) const {
    Val mask = enterLanes(at, axis, first, count, length);
    Val found = splat(at.value(node), count);
    return mask ? select(mask, found, found.like(0)) : found;
  }
  Val wordsOfDepth(const Evaluator &at, NodeId node, Val step, int64_t count) const {
    return joinTerms(
        elements(at, node, layout.depthAxis, step * terms, count * terms, layout.depth),
        layout.dtype, terms);
  }
  Val sees(Evaluator &at, Val key) const {
    Val exists = enterLanes(at, layout.keyAxis, key, lanes, layout.keys);
    return splat(both(at.value(layout.mask), exists), lanes);
  }

  void beginRow(Val row) {
    Evaluator at = atRow(row);
    int64_t count = std::max<int64_t>(phase.schedule.tailLanes, kTransposeBlock);
    ir.loop(ir.index(0), at.index(steps), count, [&](Val step) {
      for (const Product &product : products)
        store(own(product.queries, row, step), wordsOfDepth(at, product.nodes.query, step, count));
    });
    ir.loop(ir.index(0), at.index(columns), lanes,
            [&](Val column) { store(own(sums, row, column), number(0, lanes)); });
    store(own(totals, row), number(0, lanes));
    store(own(largest, row), number(-INFINITY));
  }

  /// From the first to the last vector of the block's keys that a strip sees anything of.
  Range findVisible(Val row) {
    Val end = (block.size() + (lanes - 1)) & -lanes;
    const kernel::Node &mask = phase.plan.nodes[layout.mask];
    if (mask.kind == kernel::Node::Kind::Constant)
      return {ir.index(0), end};
    SmallVector<Evaluator> strip;
    for (int64_t i : llvm::seq((mask.axes & layout.rows) != 0 ? height : 1))
      strip.emplace_back(atRow(row + i)).hoist(layout.mask);
    Vals found = ir.loop(ir.index(0), end, lanes, {end, ir.index(0)}, [&](Val key, const Vals &so) {
      Val any;
      for (Evaluator at : strip) {
        Val seen = sees(at, block.begin + key);
        any = any ? any | seen : seen;
      }
      any = anyLane(any);
      return Vals{select(any, smaller(so[0], key), so[0]), select(any, key + lanes, so[1])};
    });
    return {found[0], found[1]};
  }

  /// Asks for what `node` loads for one key. The rows of a head lie too far apart for the
  /// processor to foresee them.
  void prefetchRow(NodeId node, unsigned axis, const Expr &length, Val key) const {
    const kernel::Plan &plan = phase.plan;
    if (!(kMostQueriesThatWait - layout.queries).isNonNegative())
      return;
    for (NodeId id : kernel::nodesOfFactor(plan, node)) {
      const kernel::Node &source = plan.nodes[id];
      if (source.kind != kernel::Node::Kind::Load || !source.indices.empty() ||
          strideAlong(plan, source.exprs[0], axis) != 1)
        continue;
      ir.loop(ir.index(0), phase.outside.index(length), abi::kAlignment / byteWidth(source.dtype),
              [&](Val first) {
                Evaluator at = task;
                at.bind(layout.keyAxis, key);
                at.bind(axis, first);
                prefetch(advance(phase.arguments.inputs[source.source],
                                 memoryType(ir.builder.getContext(), source.dtype),
                                 at.index(source.exprs[0])),
                         /*soon=*/false);
              });
    }
  }

  /// Copies the keys and the values into panels, as far as whole vectors of keys reach.
  void packBlock() {
    Val end = (block.size() + (lanes - 1)) & -lanes;
    int64_t side = mod(steps, 16) == 0 && phase.schedule.tailLanes == 16 ? 16 : kTransposeBlock;
    for (const Product &product : products)
      ir.loop(ir.index(0), end, side, [&](Val key) {
        ir.loop(block.begin + key, block.begin + key + side, 1, [&](Val each) {
          prefetchRow(layout.value, layout.columnAxis, layout.valueColumns, each);
        });
        ir.loop(ir.index(0), phase.outside.index(steps), side, [&](Val step) {
          Vals lines = llvm::map_to_vector<4>(llvm::seq(side), [&](int64_t i) {
            return wordsOfDepth(atKey(block.begin + key + i), product.nodes.key, step, side);
          });
          for (auto [i, turned] : llvm::enumerate(transposeBlock(lines)))
            store(product.keys.at(panelOf(key), (step + i) * lanes + (key & (lanes - 1))), turned);
        });
      });
    ir.loop(ir.index(0), end, terms, [&](Val key) {
      for (int64_t term : llvm::seq(terms))
        prefetchRow(products.front().nodes.key, layout.depthAxis, layout.depth,
                    block.end + key + term);
      ir.loop(ir.index(0), phase.outside.index(layout.valueColumns), lanes, [&](Val column) {
        Vals each = llvm::map_to_vector<4>(llvm::seq(terms), [&](int64_t term) {
          Val found = elements(atKey(block.begin + key + term), layout.value, layout.columnAxis,
                               column, lanes, layout.valueColumns);
          return mod(layout.keys, lanes) == 0
                     ? found
                     : select(key + term < block.size(), found, found.like(0));
        });
        store(values.at(panelOf(column), key * (lanes / terms)),
              interleaveTerms(each, layout.dtype));
      });
    });
  }

  Val panelOf(Val position) const { return position >> llvm::Log2_64(lanes); }

  /// Adds to `tile` the products of rows of `tall`, from `row` on, with a panel.
  Vals multiply(const Vals &tile, const Matrix &tall, Val row, Val panel, Range along) const {
    return ir.loop(along.begin, along.end, kUnroll, tile, [&](Val first, Vals carried) {
      for (int64_t ahead : llvm::seq(kUnroll)) {
        Val step = first + ahead;
        Val vector = read(advance(panel, ir.builder.getF32Type(), step * lanes), lanes);
        for (auto [i, sum] : llvm::enumerate(carried))
          sum = microkernel.accumulate(read(tall.at(row + i, step)), vector, sum);
      }
      return carried;
    });
  }

  void attendStrip(Val row, Range seen) {
    Val zero = ir.index(0);
    for (const Product &product : products)
      ir.loop(seen.begin, seen.end, lanes, [&](Val key) {
        Vals tile =
            multiply(Vals(height, number(0, lanes)), product.queries, row - rows.begin,
                     product.keys.at(panelOf(key), zero), {zero, phase.outside.index(steps)});
        for (auto [i, sum] : llvm::enumerate(tile))
          store(product.ofStrip.at(ir.index(int64_t(i)), key), sum);
      });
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
    unsigned shift = llvm::Log2_64(terms);
    ir.loop(zero, phase.outside.index(layout.valueColumns), lanes, [&](Val column) {
      Vals tile = llvm::map_to_vector<4>(
          llvm::seq(height), [&](int64_t i) { return read(own(sums, row + i, column), lanes); });
      tile = multiply(tile, weights, zero, values.at(panelOf(column), zero),
                      {seen.begin >> shift, seen.end >> shift});
      for (auto [i, sum] : llvm::enumerate(tile))
        store(own(sums, row + i, column), sum);
    });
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

  PhaseEmitter &phase;
  Ir &ir;
  const AttentionLayout &layout;
  const Evaluator &task;
  Range rows;
  Microkernel microkernel;
  int64_t height;
  int64_t lanes;
  int64_t terms;
  /// Of the depth in words, and of the result, both with zeros up to a whole number of vectors.
  Expr steps;
  Expr columns;

  struct Product {
    kernel::Attention::Product nodes;
    /// A line for each of the task's queries, for each panel of the block, and for each query of
    /// the strip.
    Matrix queries, keys, ofStrip;
  };
  SmallVector<Product, 2> products;
  /// A line for each of the task's queries. `totals` has the sum of its weights, spread over lanes.
  Matrix sums, totals, largest;
  Range block;
  /// A line for each panel of the block.
  Matrix values;
  /// A line for each query of the strip. `weights` holds words.
  Matrix scores, weights;
};

} // namespace

void emitAttention(Kernel &kernel) {
  AttentionLayout layout(kernel.plan, kernel.schedule);
  Expr blocks = layout.rowBlocks();
  PhaseEmitter phase = mainPhase(kernel, kernel.plan.count(layout.batch) * blocks);
  phase.forEachTask([&](Evaluator &task, Val number) {
    // Taking the blocks from both ends in turn evens out the work under a causal mask.
    Val turn = phase.outside.takeDigit(number, blocks);
    Val block = select(equal(turn & 1, 0), turn >> 1, task.index(blocks - 1) - (turn >> 1));
    Range rows = blockOf(phase, block, blocks, layout.queries, kernel.schedule.rows);
    task.bindLinear(layout.batch, number);
    phase.ir.when(rows.begin < rows.end, [&] { AttentionTask(phase, layout, task, rows).emit(); });
  });
}

} // namespace thunder::cpu

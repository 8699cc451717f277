// The three gradients of attention, from weights that are computed once for all of them. A task
// owns a range of positions, both as queries and as keys, and meets every pair that has one of
// them. So no two tasks add to one sum.

#include "AttentionTiles.h"

#include "thunder/Codegen/Accumulators.h"

#include <numeric>

namespace thunder::cpu {

using namespace codegen;

namespace {

class GradientsTask : AttentionTiles {
public:
  GradientsTask(PhaseEmitter &phase, const AttentionLayout &layout, const Evaluator &task,
                Range owned)
      : AttentionTiles(phase, layout, task), owned(owned), chunk(phase.schedule.chunk),
        granule(std::lcm(height, kUnroll * terms)), width(chunk + lanes) {
    // Tiles hang over the last position.
    linesOfSums = ceilDiv(ceilDiv(layout.queries, lanes), layout.rowBlocks()) * lanes + height;
    sums = reserve(linesOfSums * kGradients, columns);
    Expr most = ceilDiv(layout.mostRowsAtOnce(), granule) * granule;
    Expr words = floorDiv(most, terms);
    for (Factors &factors : ofKeys)
      factors = {reserve(words, width), reserve(floorDiv(columns, lanes), words * lanes)};
    slopesOfStrip = terms == 1 ? Matrix() : reserve(height, chunk / terms);
    seenByStrip = phase.reserveScratch(floorDiv(most, height) * kRangeBytes);
    seeingPanel = phase.reserveScratch(width / lanes * kRangeBytes);
  }

  void emit() {
    Val zero = ir.index(0);
    ir.loop(zero, phase.outside.index(linesOfSums * kGradients * columns), lanes,
            [&](Val at) { store(sums.at(zero, at), number(0, lanes)); });
    Expr parts = layout.rowBlocks();
    ir.loop(zero, phase.outside.index(parts), 1, [&](Val part) {
      Range queries = blockOf(phase, part, parts, layout.queries, lanes);
      isOwn = parts == 1 ? Val() : equal(queries.begin, owned.begin);
      Range keys = {zero, phase.outside.index(layout.keys)};
      if (isOwn)
        keys = {select(isOwn, keys.begin, owned.begin), select(isOwn, keys.end, owned.end)};
      Val most = phase.outside.index(layout.mostRowsAtOnce());
      ir.loop(queries.begin, queries.end, most, {}, [&](Val first, const Vals &) {
        rows = {first, smaller(first + most, queries.end)};
        meet(keys);
        return Vals();
      });
    });
    rows = owned;
    ir.loop(rows.begin, rows.end, 1, [&](Val row) { finishRow(row); });
  }

private:
  static constexpr int64_t kGradients = 3;
  static constexpr int64_t kRangeBytes = 2 * sizeof(int64_t);

  Val rangeAt(Val table, Val at, int64_t side) const {
    return advance(table, ir.indexType, at * 2 + side);
  }
  Range readRange(Val table, Val at) const {
    return {load(rangeAt(table, at, 0), ir.indexType), load(rangeAt(table, at, 1), ir.indexType)};
  }
  void writeRange(Val table, Val at, Range range) const {
    store(rangeAt(table, at, 0), range.begin);
    store(rangeAt(table, at, 1), range.end);
  }
  Val lineOfSum(Val gradient, Val position) const {
    return gradient * phase.outside.index(linesOfSums) + (position - owned.begin);
  }
  Val wordOf(Val position) const { return position >> llvm::Log2_64(terms); }
  /// With strips that see nothing, up to a whole number of unrolled steps.
  void forEachStrip(llvm::function_ref<void(Val strip, Val line)> body) {
    Val strips = arith(Arith::UnsignedDiv, roundUp(rows.size(), granule), ir.index(height));
    ir.loop(ir.index(0), strips, 1, [&](Val strip) { body(strip, strip * height); });
  }

  void meet(Range keys) {
    ir.loop(rows.begin, rows.begin + roundUp(rows.size(), height), 1,
            [&](Val row) { packQuery(row); });
    packRowsIntoPanels();
    ir.loop(keys.begin, keys.end, chunk, [&](Val first) {
      block = {first, smaller(first + chunk, keys.end)};
      // A block that no query sees is never read.
      ir.when(surveyBlock(), [&] {
        packBlock();
        forEachStrip([&](Val strip, Val line) { weighStrip(line, readRange(seenByStrip, strip)); });
        addToKeys();
      });
    });
  }

  /// The queries and the seeds again, now as what the keys' gradients add up.
  void packRowsIntoPanels() {
    ir.loop(ir.index(0), roundUp(rows.size(), granule), terms, [&](Val line) {
      ir.loop(ir.index(0), phase.outside.index(layout.depth), lanes, [&](Val column) {
        for (auto [product, factors] : llvm::zip(products, ofKeys)) {
          Vals each;
          for (int64_t term : llvm::seq(terms))
            each.push_back(elements(atRow(rows.begin + line + term), product.nodes.query,
                                    layout.depthAxis, column, lanes, layout.depth));
          store(factors.panels.at(panelOf(column), line * (lanes / terms)),
                interleaveTerms(each, layout.dtype));
        }
      });
    });
  }

  /// Finds the keys that each strip sees, and the queries that see each panel. Gives whether there
  /// are any.
  Val surveyBlock() {
    Val zero = ir.index(0);
    Range none = {roundUp(rows.size(), granule), zero};
    ir.loop(zero, ir.index(width / lanes), 1,
            [&](Val panel) { writeRange(seeingPanel, panel, none); });
    forEachStrip([&](Val strip, Val line) {
      Range seen = findVisible(rows.begin + line);
      seen.end = select(line < rows.size(), seen.end, zero);
      seen.begin = smaller(seen.begin, seen.end);
      writeRange(seenByStrip, strip, seen);
      ir.loop(panelOf(seen.begin), panelOf(seen.end), 1, [&](Val panel) {
        writeRange(seeingPanel, panel,
                   {smaller(readRange(seeingPanel, panel).begin, line), line + height});
      });
    });
    Vals last = ir.loop(zero, ir.index(width / lanes), 1, {zero}, [&](Val panel, const Vals &so) {
      return Vals{larger(so[0], readRange(seeingPanel, panel).end)};
    });
    return last[0] > 0;
  }

  void weighStrip(Val line, Range seen) {
    Val zero = ir.index(0);
    Val row = rows.begin + line;
    // The keys' tiles do not end where a strip's keys do.
    for (Range unseen : {Range{zero, seen.begin}, Range{seen.end, ir.index(width)}})
      ir.loop(unseen.begin, unseen.end, lanes, [&](Val key) {
        for (const Factors &factors : ofKeys)
          for (int64_t word : llvm::seq(height / terms))
            store(factors.weights.at(wordOf(line) + word, key), number(0, lanes));
      });
    ir.when(seen.begin < seen.end, [&] {
      multiplyKeys(row, seen);
      ir.loop(zero, ir.index(height), terms, [&](Val within) { weighRows(line, within, seen); });
      auto addToQueries = [&] {
        addWeighted(sums, lineOfSum(zero, row), terms == 1 ? ofKeys[0].weights : slopesOfStrip,
                    terms == 1 ? line : zero, values, seen);
      };
      isOwn ? ir.when(isOwn, addToQueries) : addToQueries();
    });
  }

  /// For as many queries as share a word, from `within` the strip on.
  void weighRows(Val line, Val within, Range seen) {
    Val first = rows.begin + line + within;
    SmallVector<Evaluator> inRows;
    for (int64_t term : llvm::seq(terms))
      inRows.emplace_back(atRow(first + term)).hoist({layout.score, layout.mask, layout.mean});
    ir.loop(seen.begin, seen.end, lanes, [&](Val key) {
      std::array<Vals, 2> found;
      for (int64_t term : llvm::seq(terms)) {
        Evaluator at = inRows[term];
        auto product = [&](size_t i) {
          return read(products[i].ofStrip.at(within + term, key), lanes);
        };
        Val counts = sees(at, block.begin + key) & (first + term < rows.end);
        at.define(products[0].nodes.sum, product(0));
        Val weight = at.value(layout.score);
        std::array both = {weight * (product(1) - at.value(layout.mean)), weight};
        for (auto [each, value] : llvm::zip(found, both))
          each.push_back(convertElement(select(counts, value, number(0)), DType::F32,
                                        terms == 1 ? DType::F32 : layout.dtype));
        if (terms != 1)
          store(slopesOfStrip.at(within + term, wordOf(key)), found[0].back());
      }
      for (auto [each, factors] : llvm::zip(found, ofKeys))
        store(factors.weights.at(wordOf(line + within), key),
              terms == 1 ? each[0] : interleaveTerms(each, layout.dtype));
    });
  }

  void addToKeys() {
    Range keys = {larger(block.begin, owned.begin), smaller(block.end, owned.end)};
    for (auto [at, factors] : llvm::enumerate(ofKeys)) {
      Matrix turned = {factors.weights.base, ir.index(1), factors.weights.lineStride};
      Val gradient = ir.index(int64_t(at) + 1);
      ir.loop(keys.begin, keys.end, height, [&, &panels = factors.panels](Val key) {
        Val within = key - block.begin;
        Range first = readRange(seeingPanel, panelOf(within));
        Range last = readRange(seeingPanel, panelOf(within + (height - 1)));
        Range seeing = {smaller(first.begin, last.begin) & -(kUnroll * terms),
                        roundUp(larger(first.end, last.end), kUnroll * terms)};
        ir.when(seeing.begin < seeing.end, [&] {
          addWeighted(sums, lineOfSum(gradient, key), turned, within, panels, seeing);
        });
      });
    }
  }

  void finishRow(Val row) {
    const kernel::Plan &plan = phase.plan;
    Evaluator inRow = atRow(row);
    Val depth = inRow.index(layout.depth);
    int64_t count = phase.schedule.tailLanes;
    ir.loop(ir.index(0), ir.index(kGradients), 1, [&](Val gradient) {
      ir.loop(ir.index(0), depth, count, [&](Val column) {
        Evaluator at = inRow;
        Val mask = mod(layout.depth, count) == 0 ? Val() : lanesBefore(depth - column, count);
        at.bindLanes(gradient * depth + column, {layout.columnAxis, unsigned(count), mask});
        at.define(layout.result, read(sums.at(lineOfSum(gradient, row), column), count));
        for (const kernel::Store &store : plan.stores)
          at.value(store.value);
        emitStoresAlong(plan, plan.kept(), at);
      });
    });
  }

  Range owned;
  /// Whether the task owns `rows`; null if it owns all.
  Val isOwn;
  int64_t chunk;
  /// `rows` are padded to a multiple of this.
  int64_t granule;
  /// A block's keys, and a vector of zeros for the tiles that hang over them.
  int64_t width;

  /// A line for each of the task's positions, for the queries, then the keys, then the values.
  Matrix sums;
  Expr linesOfSums;
  /// Words of neighbouring queries. `weights` has a line for each word, and `panels` one for each
  /// vector of the depth.
  struct Factors {
    Matrix weights, panels;
  };
  /// The slopes of the scores with the queries, and the softmax with the seeds.
  std::array<Factors, 2> ofKeys;
  /// The slopes as words of neighbouring keys, if a word holds several.
  Matrix slopesOfStrip;
  /// Tables of ranges.
  Val seenByStrip, seeingPanel;
};

} // namespace

void emitAttentionGradients(PhaseEmitter &phase, const AttentionLayout &layout,
                            const Evaluator &task, Val part) {
  Range owned = blockOf(phase, part, layout.rowBlocks(), layout.queries, phase.schedule.lanes);
  phase.ir.when(owned.begin < owned.end, [&] { GradientsTask(phase, layout, task, owned).emit(); });
}

} // namespace thunder::cpu

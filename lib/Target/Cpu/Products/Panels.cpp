// The tiles of the style `panels`, and what they prefetch while they multiply.

#include "ProductTiles.h"

namespace thunder::cpu {

using namespace codegen;

/// Memory that later work needs, as lines of adjacent elements. Several tiles share the asking.
struct Wanted {
  void askInBurst() const {
    Ir &ir = *tile.ir;
    Val count = divideUp(lines.actual, tiles.actual);
    ir.loop(tile * count, smaller(tile * count + count, lines.actual), 1, [&](Val line) {
      ir.loop(ir.index(0), length.actual, inCacheLine, [&](Val element) { ask(line, element); });
    });
  }

  /// In one of the `turns` of the tile's loop. With fewer tiles than expected, some is left out.
  void askInTurn(Val turn, int64_t turns) const {
    constexpr int64_t kMostAtOnce = 16;
    Ir &ir = *tile.ir;
    int64_t inLine = llvm::divideCeil(length.expected, inCacheLine);
    int64_t count = std::min<int64_t>(
        llvm::divideCeil(lines.expected * inLine, tiles.expected * turns), kMostAtOnce);
    Val first = (tile * turns + turn) * count;
    ir.when(first < lines.actual * inLine, [&] {
      for (int64_t more : llvm::seq(count)) {
        Val line = arith(Arith::UnsignedDiv, first + more, ir.index(inLine));
        ask(line, (first + more - line * inLine) * inCacheLine);
      }
    });
  }

  struct Count {
    Val actual;
    int64_t expected;
  };

  std::function<void(Val line, Val element)> ask;
  Count lines;
  Count length;
  int64_t inCacheLine;
  Count tiles;
  /// This tile's number among them.
  Val tile;
};

/// After the last block of the depth comes the next task, which has the next columns.
TileMultiplier::Corner TileMultiplier::nextBlock() const {
  return {select(isLastBlock(), columns.end, columns.begin),
          select(isLastBlock(), ir.index(0), depths.end)};
}

/// The next things to be copied, and with `spread` the memory of the strip's results.
std::vector<Wanted> TileMultiplier::wantedBy(Range strip, Val row, Val panel) const {
  const kernel::Plan &plan = phase.plan;
  auto share = [&](const Expr &length, const Expr &blocks, int64_t granule) {
    return int64_t(std::ceil(std::max(plan.hints(length), 1.0) /
                             (std::max(plan.hints(blocks), 1.0) * double(granule))));
  };
  int64_t panelsAcross = share(layout.columns, layout.columnBlocks(), schedule.lanes);
  int64_t tilesDown = share(layout.rows, layout.rowBlocks(), schedule.rows);
  Wanted::Count width{columns.size(), panelsAcross * schedule.lanes};
  Wanted::Count deep{ir.index(schedule.depth), schedule.depth};
  Val across = divideUp(columns.size(), ir.index(schedule.lanes));
  auto tilesOf = [&](Range range) {
    return divideUp(range.size(), ir.index(schedule.rows)) * across;
  };
  Wanted::Count tilesOfStrip{
      tilesOf(strip), std::min(tilesDown, layout.stripRows() / schedule.rows) * panelsAcross};
  Val inStrip = tilesOf({strip.begin, row}) + panel;

  std::vector<Wanted> wanted;
  if (product.wide.across == 1 && !layout.findsPanels(product.wide))
    wanted.push_back({[this, next = nextBlock()](Val step, Val column) {
                        wide.prefetch(next.column + column, next.depth + step, /*soon=*/false);
                      },
                      deep,
                      width,
                      linesInCacheLine(product.wide),
                      {tilesOf(rows), tilesDown * panelsAcross},
                      tilesOf({rows.begin, row}) + panel});
  if (layout.packs(product.tall) && product.tall.deep != 1 && product.tall.across == 1)
    wanted.push_back({[this, strip](Val step, Val line) {
                        tall.prefetch(strip.end + line, depths.begin + step, /*soon=*/false);
                      },
                      deep,
                      {strip.size() + kLineElements, layout.stripRows() + kLineElements},
                      linesInCacheLine(product.tall),
                      tilesOfStrip,
                      inStrip});
  if (schedule.spread == 0 || plan.stores.empty() || &product != &layout.products.front())
    return wanted;

  Wanted::Count lines{strip.size(), layout.stripRows()};
  if (layout.turnsResults)
    std::swap(lines, width);
  lines.actual = select(isLastBlock(), lines.actual, ir.index(0));
  int64_t widest = 1;
  for (const kernel::Store &store : plan.stores)
    widest = std::max<int64_t>(widest, byteWidth(plan.outputs[store.output].getDtype()));
  auto askForResults = [this, strip](Val line, Val element) {
    if (layout.turnsResults)
      std::swap(line, element);
    prefetchResults(strip.begin + line, columns.begin + element);
  };
  wanted.push_back({askForResults, lines, width, abi::kAlignment / widest, tilesOfStrip, inStrip});
  return wanted;
}

void TileMultiplier::prefetchResults(Val row, Val column) const {
  Evaluator place = corner;
  place.bindLinear(layout.rowAxes, row);
  place.bind(schedule.axis, column);
  for (const kernel::Store &store : phase.plan.stores) {
    Type element = memoryType(ir.builder.getContext(), phase.plan.outputs[store.output].getDtype());
    prefetch(advance(phase.arguments.outputs[store.output], element, place.index(store.offset)),
             /*soon=*/false);
  }
}

void TileMultiplier::multiplyPanels(Range strip, const Matrix &sums) {
  int64_t height = schedule.rows;
  int64_t lanes = schedule.lanes;
  TallWords words = readyTall(strip);
  // A strip that is copied is wanted all at once.
  int64_t rowsAhead = product.tall.holdsWords ? height : layout.stripRows();
  auto rowsPerTile = int64_t(llvm::PowerOf2Ceil(llvm::divideCeil(height * lanes, schedule.chunk)));
  Corner next = nextBlock();

  bool isInPlace = layout.findsPanels(product.wide);
  // The tiles of a column share the work of asking for its next panel, in so many lines each.
  int64_t linesOfPanel = kUnroll * std::max(product.wide.panel, lanes) / kLineElements;
  int64_t ownLines = llvm::PowerOf2Ceil(llvm::divideCeil(
      linesOfPanel * height, std::max<int64_t>(phase.plan.hints(layout.rows), height)));
  bool prefetchesRows = product.tall.deep == 1 && layout.runOf(product.tall) == 0 &&
                        llvm::popcount(layout.rowAxes) <= 1;

  ir.loop(strip.begin, strip.end, height, [&](Val row) {
    ir.loop(ir.index(0), divideUp(columns.size(), ir.index(lanes)), 1, [&](Val number) {
      // Each of the next rows is asked for by one tile alone. Rows that lie whole pages apart share
      // their cache sets, and would keep pushing the present ones out.
      Val firstAhead = number * rowsPerTile;
      Val ahead = select(firstAhead < height, firstAhead + rowsAhead, ir.index(0));
      Val nextPanel;
      if (isInPlace) {
        Val share = arith(Arith::UnsignedDiv, row - rows.begin, ir.index(height)) &
                    (linesOfPanel / ownLines - 1);
        nextPanel = offsetBy(wide.address(next.column + number * lanes, next.depth),
                             share * depths.size() * (ownLines * kLineElements / kUnroll));
      }
      std::vector<Wanted> wanted = wantedBy(strip, row, number);
      if (schedule.spread == 0)
        for (const Wanted &each : std::exchange(wanted, {}))
          each.askInBurst();
      auto prefetchAhead = [&](Val step) {
        Val turn = step >> llvm::Log2_64(kUnroll);
        for (const Wanted &each : wanted)
          each.askInTurn(turn, schedule.depth / kUnroll);
        Val ownRow = row + ahead + (turn & (std::min(rowsPerTile, kUnroll) - 1));
        for (int64_t more = 0; prefetchesRows && more < rowsPerTile; more += kUnroll)
          tall.prefetch(ownRow + more, depths.begin + step, /*soon=*/product.tall.holdsWords);
        for (int64_t line = 0; isInPlace && line < ownLines; ++line)
          prefetch(offsetBy(nextPanel,
                            step * (ownLines * kLineElements / kUnroll) + line * kLineElements),
                   /*soon=*/false);
      };
      Val panel = isInPlace ? wide.address(columns.begin + number * lanes, depths.begin)
                            : offsetBy(panels, number * (lanes * schedule.depth));
      auto columnsAt = [&](Val step) {
        return load(offsetBy(panel, step * (isInPlace ? product.wide.panel : lanes)), single(step),
                    lanes);
      };
      Matrix tile = sums;
      tile.base = sums.at(row - strip.begin, number * lanes);
      multiplyTile(words, row, columnsAt, /*unrolls=*/true, tile, prefetchAhead);
    });
  });
}

} // namespace thunder::cpu

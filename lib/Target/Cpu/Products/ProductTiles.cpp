#include "ProductTiles.h"

#include <numeric>

namespace thunder::cpu {

using namespace codegen;

namespace {

Val zeros(Ir &ir, unsigned lanes) {
  return splat(ir.constant(ir.builder.getF32FloatAttr(0)), lanes);
}
Val paddedEnd(Range range, int64_t lanes) {
  return range.begin + ((range.size() + (lanes - 1)) & -lanes);
}
bool isMultiple(const Expr &length, int64_t factor) { return mod(length, factor) == 0; }

} // namespace

TileMultiplier::TileMultiplier(PhaseEmitter &phase, const ProductLayout &layout,
                               const Product &product, const Evaluator &task, Range rows,
                               Range columns)
    : phase(phase), ir(phase.ir), layout(layout), schedule(phase.schedule), product(product),
      corner(task), tall(phase, layout, product.tall, layout.rowAxes, task),
      wide(phase, layout, product.wide, kernel::only(schedule.axis), task), rows(rows),
      columns(columns) {
  for (unsigned axis : kernel::axesIn(phase.plan.allAxes() & ~layout.batch))
    corner.bind(axis, ir.index(0));
}

/// A tile that hangs over the edge repeats the last row or column.
Val TileMultiplier::clamped(Val position, const Expr &length) const {
  return smaller(position, phase.outside.index(length - 1));
}

void TileMultiplier::beginBlock(Range newDepths, ArrayRef<TileMultiplier> earlier) {
  depths = newDepths;
  if (schedule.style != Style::Panels || layout.findsPanels(product.wide))
    return;
  for (const TileMultiplier &other : earlier)
    if (other.product.wide.value == product.wide.value) {
      panels = other.panels;
      return;
    }
  panels = phase.reserveScratch(int64_t(sizeof(float)) * schedule.chunk * schedule.depth);
  if (product.wide.form == Factor::Form::Gathered)
    gatherWide();
  else
    packWide();
}

Val TileMultiplier::inPanels(Val column, Val depth) const {
  int64_t lanes = schedule.lanes;
  Val local = column - columns.begin;
  return offsetBy(panels, (local & -lanes) * schedule.depth + (depth - depths.begin) * lanes +
                              (local & (lanes - 1)));
}

void TileMultiplier::gatherWide() {
  constexpr unsigned kGroup = 8;
  Type word = ir.builder.getI64Type();
  const Expr &offset = phase.plan.nodes[product.wide.load].exprs[0];
  auto offsetAlong = [&](unsigned axis, Val position) {
    Evaluator at = corner;
    at.bind(axis, position);
    return at.index(offset) - corner.index(offset);
  };
  Val origin = wide.address(ir.index(0), ir.index(0));
  Val table = phase.reserveScratch(int64_t(sizeof(int64_t)) * schedule.depth);
  auto entry = [&](Val depth) { return advance(table, word, depth - depths.begin); };
  ir.loop(depths.begin, depths.end, 1,
          [&](Val depth) { store(entry(depth), offsetAlong(layout.depthAxis, depth)); });

  ir.loop(columns.begin, paddedEnd(columns, schedule.lanes), kGroup, [&](Val column) {
    Vals offsets = llvm::map_to_vector<4>(llvm::seq(kGroup), [&](unsigned i) {
      return offsetAlong(schedule.axis, clamped(column + i, layout.columns));
    });
    auto fill = [&](llvm::function_ref<Val(Val line)> read) {
      ir.loop(depths.begin, depths.end, 1, [&](Val depth) {
        store(inPanels(column, depth), read(offsetBy(origin, load(entry(depth), word))));
      });
    };
    // In a convolution of stride 1, a group lies in one row of the image or goes on in the next.
    Val starts = fromLanes(offsets) - ir.laneNumbers(kGroup);
    Val exists = lanesBefore(columns.end - column, kGroup);
    Val first = offsets.front();
    Val second = offsets.back() - smaller(columns.end - column - 1, ir.index(kGroup - 1));
    Val inFirst = exists & equal(starts, first);
    Val inSecond = exists & ~inFirst & equal(starts, second);
    auto readEach = [&](Val line) {
      return fromLanes(llvm::map_to_vector(
          offsets, [&](Val own) { return load(offsetBy(line, own), single(line)); }));
    };
    auto readRuns = [&](Val line) {
      auto run = [&](Val start, Val mask) {
        return bitsOf(load(offsetBy(line, start), single(line), kGroup, mask));
      };
      return bitcast(run(first, inFirst) | run(second, inSecond), single(line));
    };
    ir.when(
        anyLane(exists & ~inFirst & ~inSecond), [&] { fill(readEach); }, [&] { fill(readRuns); });
  });
}

void TileMultiplier::packWide() {
  int64_t lanes = schedule.lanes;
  if (product.wide.across == 1) {
    Val wholeEnd = columns.begin + (columns.size() & -lanes);
    ir.loop(depths.begin, depths.end, 1, [&](Val depth) {
      auto copy = [&](Val column, Val mask) {
        store(inPanels(column, depth), wide.alongLines(column, depth, lanes, mask));
      };
      ir.loop(columns.begin, wholeEnd, lanes, [&](Val column) { copy(column, {}); });
      if (!isMultiple(layout.columns, lanes))
        ir.when(wholeEnd < columns.end,
                [&] { copy(wholeEnd, lanesBefore(columns.end - wholeEnd, lanes)); });
    });
    return;
  }

  bool turns = product.wide.deep == 1;
  Val turnedEnd = turns ? depths.begin + (depths.size() & -kTransposeBlock) : depths.begin;
  ir.loop(columns.begin, paddedEnd(columns, lanes), kTransposeBlock, [&](Val column) {
    auto read = [&](Val depth, unsigned count) {
      return llvm::map_to_vector<4>(llvm::seq(kTransposeBlock), [&](int64_t i) {
        Val line =
            isMultiple(layout.columns, lanes) ? column + i : clamped(column + i, layout.columns);
        return count == 1 ? wide.alongLines(line, depth) : wide.alongDepth(line, depth, count);
      });
    };
    if (turns)
      ir.loop(depths.begin, turnedEnd, kTransposeBlock, [&](Val depth) {
        // Two steps cover a cache line of each of the next eight columns.
        for (int64_t line : llvm::seq<int64_t>(4))
          wide.prefetch(column + kTransposeBlock + ((depth >> 1) & 4) + line, depth, /*soon=*/true);
        for (auto [i, turned] : llvm::enumerate(transposeBlock(read(depth, kTransposeBlock))))
          store(offsetBy(inPanels(column, depth), ir.index(int64_t(i) * lanes)), turned);
      });
    if (!turns || !isMultiple(layout.depth, kTransposeBlock))
      ir.loop(turnedEnd, depths.end, 1,
              [&](Val depth) { store(inPanels(column, depth), fromLanes(read(depth, 1))); });
  });
}

TileMultiplier::TallWords TileMultiplier::readyTall(Range strip) {
  if (int64_t run = layout.runOf(product.tall))
    return findRuns(strip, run);
  auto forEachRow = [height = schedule.rows](auto start) {
    return [=](Val row, Val) {
      return llvm::map_to_vector<4>(llvm::seq(height), [&](unsigned i) { return start(row, i); });
    };
  };
  if (layout.packs(product.tall) && product.tall.deep != 1) {
    Val packed = interleaveRows(strip);
    return {forEachRow([=, this](Val row, unsigned i) {
              return offsetBy(packed, (row - strip.begin) * schedule.depth + i);
            }),
            ir.index(schedule.rows)};
  }
  bool isInPlace = product.tall.holdsWords;
  Matrix copy = isInPlace ? Matrix() : copyRows(strip);
  bool isWhole = isMultiple(layout.rows, schedule.rows);
  return {forEachRow([=, this](Val row, unsigned i) {
            Val line = isWhole ? row + i : clamped(row + i, layout.rows);
            return isInPlace ? tall.address(line, depths.begin) : copy.at(line, depths.begin);
          }),
          corner.index(isInPlace ? product.tall.deep : 1)};
}

/// Lists where each row's runs begin, once for all the tiles of a strip.
TileMultiplier::TallWords TileMultiplier::findRuns(Range strip, int64_t run) {
  Type word = ir.builder.getI64Type();
  Val padding = phase.reserveScratch(llvm::alignTo(run, kLineElements) * sizeof(float));
  ir.loop(ir.index(0), ir.index(run), kLineElements,
          [&](Val step) { store(offsetBy(padding, step), zeros(ir, kLineElements)); });
  Val table = phase.reserveScratch(int64_t(sizeof(int64_t)) * layout.stripRows() *
                                   llvm::divideCeil(schedule.depth, run));
  auto entry = [=, this](Val row, Val step) {
    Val number = arith(Arith::UnsignedDiv, step, ir.index(run));
    return advance(table, word, number * layout.stripRows() + (row - strip.begin));
  };
  Val end = strip.begin + divideUp(strip.size(), ir.index(schedule.rows)) * schedule.rows;
  ir.loop(strip.begin, end, 1, [&](Val row) {
    ir.loop(ir.index(0), depths.size(), run, [&](Val step) {
      store(entry(row, step),
            tall.addressOfRun(clamped(row, layout.rows), depths.begin + step, padding));
    });
  });
  return {[=, this](Val row, Val step) {
            Val first = entry(row, step);
            return llvm::map_to_vector<4>(llvm::seq(schedule.rows), [&](unsigned i) {
              return toPointer(load(advance(first, word, ir.index(i)), word));
            });
          },
          ir.index(1)};
}

/// Gives each row's words one after another, under their own rows and steps.
Matrix TileMultiplier::copyRows(Range strip) {
  auto lanes = std::gcd<int64_t>(schedule.depth, kLineElements);
  // The extra cache line keeps the rows out of each other's sets.
  Expr pitch = (ceilDiv(schedule.depth == 0 ? layout.depth : schedule.depth, kLineElements) + 1) *
               kLineElements;
  Matrix copy{
      phase.reserveScratch(min(layout.rows, layout.stripRows()) * pitch * int64_t(sizeof(float))),
      phase.outside.index(pitch), ir.index(1)};
  copy.base = copy.at(-strip.begin, -depths.begin);
  Val wholeEnd = depths.end & -lanes;
  ir.loop(strip.begin, strip.end, 1, [&](Val row) {
    auto copyFrom = [&](Val step, bool overhangs) {
      store(copy.at(row, step), tall.alongDepth(row, step, lanes, overhangs));
    };
    ir.loop(depths.begin, wholeEnd, lanes, [&](Val step) { copyFrom(step, false); });
    if (!isMultiple(layout.depth, lanes))
      ir.when(wholeEnd < depths.end, [&] { copyFrom(wholeEnd, true); });
  });
  return copy;
}

/// Gives the strip's rows side by side for each step. They are computed in aligned vectors, whose
/// lanes share the arithmetic on their indices.
Matrix TileMultiplier::computeRows(Range strip) {
  int64_t pitch = llvm::alignTo(layout.stripRows(), kTransposeBlock) + kTransposeBlock;
  Matrix computed{phase.reserveScratch(int64_t(sizeof(float)) * pitch * schedule.depth),
                  ir.index(pitch), ir.index(1)};
  Val first = strip.begin & -kTransposeBlock;
  computed.base = computed.at(-depths.begin, -first);
  ir.loop(depths.begin, depths.end, 1, [&](Val depth) {
    ir.loop(first, strip.end, kTransposeBlock, [&](Val row) {
      store(computed.at(depth, row), tall.alongLines(row, depth, kTransposeBlock));
    });
  });
  return computed;
}

/// Gives each tile's rows side by side, step after step.
Val TileMultiplier::interleaveRows(Range strip) {
  int64_t height = schedule.rows;
  Val packed = phase.reserveScratch(int64_t(sizeof(float)) * layout.stripRows() * schedule.depth);
  auto place = [&](Val row, Val depth) {
    return offsetBy(packed, (row - strip.begin) * schedule.depth + (depth - depths.begin) * height);
  };
  Val copiedEnd = strip.begin;
  if (product.tall.across == 1) {
    copiedEnd = strip.end - arith(Arith::UnsignedRem, strip.size(), ir.index(height));
    bool computesFirst = product.tall.form == Factor::Form::Computed &&
                         !llvm::isPowerOf2_64(height) && isMultiple(layout.rows, kTransposeBlock);
    Matrix computed = computesFirst ? computeRows(strip) : Matrix();
    ir.loop(depths.begin, depths.end, 1, [&](Val depth) {
      ir.loop(strip.begin, copiedEnd, height, [&](Val row) {
        store(place(row, depth), computesFirst ? load(computed.at(depth, row), single(row), height)
                                               : tall.alongLines(row, depth, height));
      });
    });
  }
  if (product.tall.across != 1 || !isMultiple(layout.rows, height))
    ir.loop(copiedEnd, strip.end, height, [&](Val row) {
      ir.loop(depths.begin, depths.end, 1, [&](Val depth) {
        for (int64_t i : llvm::seq(height))
          store(offsetBy(place(row, depth), ir.index(i)),
                tall.alongLines(clamped(row + i, layout.rows), depth));
      });
    });
  return packed;
}

/// The sums of one tile stay in registers through a block of the depth.
void TileMultiplier::multiplyTile(const TallWords &words, Val row,
                                  llvm::function_ref<Val(Val)> columnsAt, bool unrolls,
                                  const Matrix &sums,
                                  llvm::function_ref<void(Val)> prefetchAhead) const {
  Val zero = ir.index(0);
  Type element = single(zero);
  const Microkernel &microkernel = product.microkernel;
  auto addSteps = [&](Val first, Val count, const Expr &granule, Vals tile) {
    Vals starts = words.rowsOfTile(row, first);
    auto addTerms = [&](Val step, Vals carried) {
      Val vector = columnsAt(first + step);
      for (auto [i, sum] : llvm::enumerate(carried))
        sum = microkernel.accumulate(i < starts.size()
                                         ? load(offsetBy(starts[i], step * words.step), element)
                                         : zeros(ir, 1),
                                     vector, sum);
      return carried;
    };
    Val unrolledEnd = unrolls ? count & -kUnroll : zero;
    tile = ir.loop(zero, unrolledEnd, kUnroll, tile, [&](Val step, Vals carried) {
      prefetchAhead(first + step);
      for (int64_t ahead : llvm::seq(kUnroll))
        carried = addTerms(step + ahead, carried);
      return carried;
    });
    return unrolls && isMultiple(granule, kUnroll) ? tile
                                                   : ir.loop(unrolledEnd, count, 1, tile, addTerms);
  };
  // A further row, of zeros, finds by how much the others overshoot.
  Vals tile(schedule.rows + (microkernel.overshoots() ? 1 : 0), zeros(ir, schedule.lanes));
  if (int64_t run = layout.runOf(product.tall))
    tile = ir.loop(zero, depths.size(), run, tile, [&](Val first, const Vals &carried) {
      return addSteps(first, ir.index(run), run, carried);
    });
  else
    tile = addSteps(zero, depths.size(), layout.depth, tile);
  if (microkernel.overshoots()) {
    Val excess = tile.pop_back_val();
    for (Val &sum : tile)
      sum = microkernel.combine(Arith::Sub, sum, excess);
  }

  auto keep = [&](bool adds) {
    for (auto [i, sum] : llvm::enumerate(tile)) {
      Val address = sums.at(ir.index(int64_t(i)), zero);
      store(address,
            adds ? microkernel.combine(Arith::Add, sum, load(address, element, schedule.lanes))
                 : sum);
    }
  };
  if (depths.begin.asConstant() == 0)
    keep(false);
  else
    ir.when(depths.begin > 0, [&] { keep(true); }, [&] { keep(false); });
}

void TileMultiplier::multiplyStreams(Range strip, const Matrix &sums) {
  int64_t lanes = schedule.lanes;
  Val wholeEnd = columns.begin + (columns.size() & -lanes);
  TallWords words = readyTall(strip);
  ir.loop(strip.begin, strip.end, schedule.rows, [&](Val row) {
    auto multiplyAt = [&](Val column, Val mask) {
      auto columnsAt = [&](Val step) {
        return wide.alongLines(column, depths.begin + step, lanes, mask);
      };
      Matrix tile = sums;
      tile.base = sums.at(row - strip.begin, column - columns.begin);
      multiplyTile(words, row, columnsAt, /*unrolls=*/!mask, tile, [&](Val step) {
        for (int64_t i = 0; schedule.ahead != 0 && i < kUnroll; ++i)
          for (int64_t lane = 0; lane < lanes; lane += linesInCacheLine(product.wide))
            wide.prefetch(column + lane, depths.begin + step + (i + schedule.ahead),
                          /*soon=*/false);
      });
    };
    ir.loop(columns.begin, wholeEnd, lanes, [&](Val column) { multiplyAt(column, {}); });
    if (!isMultiple(layout.columns, lanes))
      ir.when(wholeEnd < columns.end,
              [&] { multiplyAt(wholeEnd, lanesBefore(columns.end - wholeEnd, lanes)); });
  });
}

/// The whole groups of columns within the distance of prefetching.
Val TileMultiplier::groupsAhead() const {
  return arith(Arith::UnsignedDiv, ir.index(schedule.ahead), larger(depths.end, ir.index(1)));
}

/// Asks for as many weights as one step along the depth takes from a group of columns.
void TileMultiplier::prefetchDots(Val first, Val depth) const {
  if (schedule.ahead == 0)
    return;
  int64_t steps = layout.depth.asConstant().value_or(0);
  if (int64_t bytes = kDotColumns * wide.bytesOfAdjacentLines().value_or(0);
      bytes != 0 && steps != 0 && bytes % steps == 0) {
    // The weights are one stream, and are asked for in its order, each cache line once.
    int64_t pace = bytes / steps;
    Type byte = ir.builder.getI8Type();
    Val next = advance(wide.address(first, ir.index(0)), byte,
                       depth * pace + kDotColumns * schedule.ahead * product.wide.bytes);
    for (int64_t offset = 0; offset < pace * schedule.lanes; offset += abi::kAlignment)
      prefetch(advance(next, byte, ir.index(offset)));
    return;
  }
  // What lies ahead of a column's end is the column that takes its place.
  Val length = larger(depths.end, ir.index(1));
  Val groups = groupsAhead();
  Val stepsAhead = schedule.ahead - groups * length;
  Val wraps = depth + stepsAhead >= length;
  Val later = first + select(wraps, groups + 1, groups) * kDotColumns;
  Val further = depth + select(wraps, stepsAhead - length, stepsAhead);
  for (int64_t j : llvm::seq(kDotColumns))
    for (int64_t step = 0; step < schedule.lanes; step += abi::kAlignment / product.wide.bytes)
      wide.prefetch(later + j, further + step, /*soon=*/true);
}

void TileMultiplier::prefetchScales(Val first) const {
  for (int64_t j = 0; schedule.ahead != 0 && j < kDotColumns; ++j)
    wide.prefetchScales(first + (groupsAhead() + 2) * kDotColumns + j);
}

/// From one of the columns that are computed together to the next.
Val TileMultiplier::columnDistance() const {
  return schedule.apart != 0 ? divideUp(columns.size(), ir.index(kDotColumns)) : ir.index(1);
}

Vals TileMultiplier::overDottedColumns(const Vals &state,
                                       llvm::function_ref<Vals(Val, const Vals &)> body) const {
  return schedule.apart != 0
             ? ir.loop(columns.begin, columns.begin + columnDistance(), 1, state, body)
             : ir.loop(columns.begin, columns.end, kDotColumns, state, body);
}

Vals TileMultiplier::dottedColumns(Val first) const {
  return llvm::map_to_vector<kDotColumns>(llvm::seq(kDotColumns), [&](int64_t j) {
    Val line = first + columnDistance() * j;
    return isMultiple(layout.columns, kDotColumns) ? line : clamped(line, layout.columns);
  });
}

void TileMultiplier::storeDots(const Matrix &sums, Val row, Val first, Val totals) const {
  if (schedule.apart == 0)
    return store(sums.at(row, first - columns.begin), totals);
  for (unsigned j : llvm::seq<unsigned>(kDotColumns))
    store(sums.at(row, first - columns.begin + columnDistance() * j), lane(totals, j));
}

void TileMultiplier::multiplyDots(Range strip, const Matrix &sums) {
  int64_t lanes = schedule.lanes;
  Val wholeEnd = depths.end & -lanes;
  const Microkernel &microkernel = product.microkernel;
  TallWords words = readyTall(strip);
  overDottedColumns({}, [&](Val first, const Vals &) {
    Vals lines = dottedColumns(first);
    auto readers = llvm::map_to_vector<kDotColumns>(
        lines, [&](Val line) { return wide.withWidenedScales(line); });
    prefetchScales(first);
    ir.loop(strip.begin, strip.end, schedule.rows, [&](Val row) {
      Vals starts = words.rowsOfTile(row, ir.index(0));
      auto addTerms = [&](Val depth, Val mask, Vals dots) {
        auto read = [&](Val start) {
          return load(offsetBy(start, depth), single(row), lanes, mask);
        };
        auto own = llvm::map_to_vector(starts, read);
        if (microkernel.overshoots())
          own.push_back(zeros(ir, lanes));
        prefetchDots(first, depth);
        for (auto [j, line] : llvm::enumerate(lines)) {
          Val other = readers[j].alongDepth(line, depth, lanes, /*overhangs=*/bool(mask));
          for (auto [i, vector] : llvm::enumerate(own))
            dots[i * kDotColumns + j] =
                microkernel.accumulate(vector, other, dots[i * kDotColumns + j]);
        }
        return dots;
      };
      Vals dots((schedule.rows + (microkernel.overshoots() ? 1 : 0)) * kDotColumns,
                zeros(ir, lanes));
      dots = ir.loop(depths.begin, wholeEnd, lanes, dots,
                     [&](Val depth, const Vals &carried) { return addTerms(depth, {}, carried); });
      if (!isMultiple(layout.depth, lanes))
        dots = addTerms(wholeEnd, lanesBefore(depths.end - wholeEnd, lanes), dots);
      for (int64_t i : llvm::seq<int64_t>(schedule.rows)) {
        Val totals = sumEach(ArrayRef(dots).slice(i * kDotColumns, kDotColumns), microkernel);
        if (microkernel.overshoots())
          totals = microkernel.combine(Arith::Sub, totals,
                                       sumEach(ArrayRef(dots).take_back(kDotColumns), microkernel));
        storeDots(sums, row - strip.begin + i, first, totals);
      }
    });
    return Vals();
  });
}

void TileMultiplier::multiply(Range strip, const Matrix &sums) {
  if (schedule.style == Style::Panels)
    multiplyPanels(strip, sums);
  else if (schedule.style == Style::Streams)
    multiplyStreams(strip, sums);
  else if (schedule.nibbles != 0)
    ir.when(~multiplyNibbles(strip, sums), [&] { multiplyDots(strip, sums); });
  else
    multiplyDots(strip, sums);
}

} // namespace thunder::cpu

// The inner loops of matrix products, which add into a tile of sums in scratch memory.

#pragma once

#include "FactorReader.h"

namespace thunder::cpu {

struct Nibbles;
struct Wanted;

/// The style `dots` computes so many columns at a time.
inline constexpr int64_t kDotColumns = 4;

struct Range {
  Val size() const { return end - begin; }

  Val begin;
  Val end;
};

inline Val divideUp(Val a, Val b) { return arith(codegen::Arith::UnsignedDiv, a + (b - 1), b); }

/// One of `blocks` even parts of `length`, which begin at multiples of `granule`.
Range blockOf(PhaseEmitter &phase, Val number, const Expr &blocks, const Expr &length,
              int64_t granule);

/// One product of one task.
class TileMultiplier {
public:
  /// `task` has the batch axes bound.
  TileMultiplier(PhaseEmitter &phase, const ProductLayout &layout, const Product &product,
                 const Evaluator &task, Range rows, Range columns);

  /// Readies the wide factor for a block of the depth, unless `earlier` has the same one.
  void beginBlock(Range depths, ArrayRef<TileMultiplier> earlier);
  /// Adds the block's terms for a strip of rows to `sums`, whose element (0, 0) is the strip's
  /// first. The first block overwrites them. Rows and columns past the edge get arbitrary values.
  void multiply(Range strip, const Matrix &sums);

private:
  /// The words in a cache line.
  static constexpr int64_t kLineElements = 16;
  /// The steps in a turn of a tile's loop.
  static constexpr int64_t kUnroll = 4;

  struct Corner {
    Val column;
    Val depth;
  };
  /// Where the words of a strip of the tall factor are, for the present block of the depth.
  struct TallWords {
    /// From that step of the block on, which is 0 unless the factor is in runs.
    std::function<Vals(Val row, Val step)> rowsOfTile;
    Val step;
  };

  static Type single(Val any) { return any.ir->builder.getF32Type(); }
  static Val offsetBy(Val words, Val count) {
    return codegen::advance(words, single(words), count);
  }
  int64_t linesInCacheLine(const Factor &factor) const {
    return abi::kAlignment * schedule.terms / factor.bytes;
  }
  Val isLastBlock() const { return depths.end >= phase.outside.index(layout.depth); }
  Val clamped(Val position, const Expr &length) const;
  Val inPanels(Val column, Val depth) const;
  void packWide();
  void gatherWide();
  TallWords readyTall(Range strip);
  TallWords findRuns(Range strip, int64_t run);
  Matrix copyRows(Range strip);
  Matrix computeRows(Range strip);
  Val interleaveRows(Range strip);
  void multiplyTile(const TallWords &words, Val row, llvm::function_ref<Val(Val step)> columnsAt,
                    bool unrolls, const Matrix &sums,
                    llvm::function_ref<void(Val step)> prefetchAhead) const;
  Corner nextBlock() const;
  std::vector<Wanted> wantedBy(Range strip, Val row, Val panel) const;
  void prefetchResults(Val row, Val column) const;
  void multiplyPanels(Range strip, const Matrix &sums);
  void multiplyStreams(Range strip, const Matrix &sums);
  Val groupsAhead() const;
  void prefetchDots(Val first, Val depth) const;
  void prefetchScales(Val first) const;
  Val columnDistance() const;
  Vals overDottedColumns(const Vals &state,
                         llvm::function_ref<Vals(Val first, const Vals &)> body) const;
  Vals dottedColumns(Val first) const;
  void storeDots(const Matrix &sums, Val row, Val first, Val totals) const;
  void multiplyDots(Range strip, const Matrix &sums);
  Val packForNibbles(Range strip, const Matrix &blocks, const Matrix &groupSums);
  Vals sumNibbles(const Nibbles &nibbles, ArrayRef<Val> tileRows, Val first, const Matrix &blocks,
                  const Matrix &groupSums) const;
  /// Gives false if an activation is no bf16 or a sum is not finite, and `sums` cannot be used.
  Val multiplyNibbles(Range strip, const Matrix &sums);

  PhaseEmitter &phase;
  codegen::Ir &ir;
  const ProductLayout &layout;
  const Schedule &schedule;
  const Product &product;
  /// At the first row, column and depth of the task's matrices.
  Evaluator corner;
  FactorReader tall;
  FactorReader wide;
  Range rows;
  Range columns;
  Range depths;
  /// Panels of `lanes` columns, each `depth` vectors long.
  Val panels;
};

} // namespace thunder::cpu

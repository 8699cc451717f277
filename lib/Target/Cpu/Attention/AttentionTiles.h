// What attention and its gradients share: strips of queries that meet a block of keys in tiles.

#pragma once

#include "AttentionLayout.h"
#include "Target/Cpu/Products/ProductTiles.h"

namespace thunder::cpu {

class AttentionTiles {
protected:
  /// The steps of `multiply` that one iteration takes.
  static constexpr int64_t kUnroll = 4;

  /// `task` has the batch axes bound.
  AttentionTiles(PhaseEmitter &phase, const AttentionLayout &layout, const Evaluator &task);

  Matrix reserve(const Expr &lines, const Expr &length);
  Val number(double value, int64_t count = 1) const;
  Val read(Val address, int64_t count = 1) const;
  Val own(const Matrix &matrix, Val row, Val position = {}) const;
  Val panelOf(Val position) const { return position >> llvm::Log2_64(lanes); }
  Val roundUp(Val count, int64_t multiple) const;

  /// A strip that hangs over the edge repeats the last query.
  Evaluator atRow(Val row) const;
  Evaluator atKey(Val key) const;
  /// Has `at` run along `axis` from `first`, and gives the mask of the lanes within `length`.
  Val enterLanes(Evaluator &at, unsigned axis, Val first, int64_t count, const Expr &length) const;
  /// With zeros past `length`.
  Val elements(Evaluator at, kernel::NodeId node, unsigned axis, Val first, int64_t count,
               const Expr &length) const;
  Val sees(Evaluator &at, Val key) const;

  /// From the first to the last vector of the block's keys that a strip sees anything of.
  Range findVisible(Val row);
  void packQuery(Val row);
  /// Copies the keys and the values into panels, as far as whole vectors of keys reach.
  void packBlock();

  /// Adds to `tile` the products of rows of `tall`, from `row` on, with a panel.
  Vals multiply(const Vals &tile, const Matrix &tall, Val row, Val panel, Range along) const;
  /// Fills `ofStrip` of each product.
  void multiplyKeys(Val row, Range seen);
  /// Adds to `height` lines of `sums` the words of `weights` times the lines of `panels`.
  void addWeighted(const Matrix &sums, Val firstSum, const Matrix &weights, Val firstWeight,
                   const Matrix &panels, Range along);

  PhaseEmitter &phase;
  codegen::Ir &ir;
  const AttentionLayout &layout;
  const Evaluator &task;
  Microkernel microkernel;
  int64_t height;
  int64_t lanes;
  int64_t terms;
  /// Of the depth in words, and of the sums, both with zeros up to a whole number of vectors.
  Expr steps;
  Expr columns;

  /// The queries and the keys that meet at present.
  Range rows;
  Range block;

  struct Product {
    kernel::Attention::Product nodes;
    /// A line for each of `rows`, for each panel of the block, and for each query of the strip.
    Matrix queries, keys, ofStrip;
  };
  SmallVector<Product, 2> products;
  /// A line for each panel of the block.
  Matrix values;

private:
  Val wordsOfDepth(const Evaluator &at, kernel::NodeId node, Val step, int64_t count) const;
  void prefetchRow(kernel::NodeId node, unsigned axis, const Expr &length, Val key) const;
};

/// Both emit a task, which takes part number `part` of the queries.
void emitAttentionMeans(PhaseEmitter &phase, const AttentionLayout &layout, const Evaluator &task,
                        Val part);
void emitAttentionGradients(PhaseEmitter &phase, const AttentionLayout &layout,
                            const Evaluator &task, Val part);

} // namespace thunder::cpu

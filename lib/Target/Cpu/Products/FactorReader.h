#pragma once

#include "ProductLayout.h"
#include "Target/Cpu/Emit/PhaseEmitter.h"

namespace thunder::cpu {

/// Words at two strides.
struct Matrix {
  Val at(Val line, Val position) const;

  Val base;
  Val lineStride;
  Val positionStride;
};

/// Gives a factor's words, from memory or through its prologue. A *step* is the depth of one word.
/// A vector whose lanes are a power of two must begin at a multiple of them.
class FactorReader {
public:
  /// `task` has the batch axes bound.
  FactorReader(PhaseEmitter &phase, const ProductLayout &layout, const Factor &factor,
               kernel::AxisSet lineAxes, const Evaluator &task);

  /// Lanes outside `mask` are arbitrary.
  Val alongLines(Val line, Val step, unsigned lanes = 1, Val mask = {}) const;
  /// A vector that `overhangs` has zeros past the last step.
  Val alongDepth(Val line, Val step, unsigned lanes, bool overhangs = false) const;
  void prefetch(Val line, Val step, bool soon) const;

  /// A reader for `line` alone, which has turned the line's scales from halves into f32 in one go.
  /// One at a time, they would cost as much as the weights of their groups.
  FactorReader withWidenedScales(Val line) const;
  /// Asks for a line in each of a prologue's lesser loads.
  void prefetchScales(Val line) const;
  /// The bytes of a line of the main load, if each line begins where the one before it ends.
  std::optional<int64_t> bytesOfAdjacentLines() const;
  /// Of the element that begins a word, if the factor is a load.
  Val address(Val line, Val step) const;
  /// The same for any of a prologue's loads.
  Val addressIn(const kernel::Node &load, Val line, Val depth) const;
  /// The same for a factor in runs, or `zeros` where it is padding.
  Val addressOfRun(Val line, Val step, Val zeros) const;

private:
  struct WidenedScales {
    kernel::NodeId node;
    int64_t group;
    Val floats;
  };

  Evaluator at(Val line, Val depth) const;
  /// How many elements along the depth share each of a load's, which lie side by side. Or 0.
  int64_t groupOf(const kernel::Node &load) const;
  /// Hides from LLVM that `bits` come from bytes, which it would shift first and then widen twice.
  void keepWide(Evaluator &place, kernel::NodeId bits) const;
  /// Gives a prologue of 4-bit values by looking them up among its 16 results. Null for any other.
  Val lookUp(Evaluator &place, unsigned axis) const;
  Val elements(Val line, Val depth, unsigned axis, unsigned lanes, Val mask) const;

  PhaseEmitter &phase;
  const ProductLayout &layout;
  const Factor &factor;
  kernel::AxisSet lineAxes;
  Evaluator task;
  DType dtype;
  unsigned terms;
  /// Whether the last word may lack a term.
  bool isRagged;
  SmallVector<WidenedScales, 2> widened;
};

} // namespace thunder::cpu

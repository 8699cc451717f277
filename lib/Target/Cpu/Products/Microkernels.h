// The instruction at the heart of a tile. A schedule names it by its `terms`: how many products it
// adds to each sum.

#pragma once

#include "thunder/Codegen/Ir.h"
#include "thunder/Codegen/Processor.h"

namespace thunder::cpu {

/// Of the fastest microkernel for factors of this dtype.
unsigned fastestTerms(const codegen::Processor &processor, DType factors);

struct Microkernel {
  bool exists() const;
  /// Adds to `sums` the products of words: one or a vector of the tall factor, and a vector of the
  /// wide one. Like words, sums are f32 to the IR, even if their bits are an i32.
  codegen::Val accumulate(codegen::Val tallWords, codegen::Val wideWords, codegen::Val sums) const;
  /// Whether `accumulate` adds too much: for each lane, as much as it would for a tall word of 0.
  bool overshoots() const { return terms == 4 && tall == DType::I8 && wide == DType::I8; }
  /// Applies `op` to two sums.
  codegen::Val combine(codegen::Arith op, codegen::Val a, codegen::Val b) const;

  DType tall;
  DType wide;
  unsigned terms;
  /// The words in a register.
  unsigned lanes = 16;
};

/// The words for elements of a factor, of which each `terms` neighbours share one.
codegen::Val joinTerms(codegen::Val elements, DType dtype, unsigned terms);
/// The same for one vector of elements for each term.
codegen::Val interleaveTerms(ArrayRef<codegen::Val> terms, DType dtype);

/// The lanes of vectors of equal length, whose number is a power of two, one after another.
codegen::Val concatenate(codegen::Vals parts);
/// A vector that has the sum of each of four vectors' lanes.
codegen::Val sumEach(ArrayRef<codegen::Val> vectors, const Microkernel &microkernel);
/// So many lanes of a vector, from `first` on.
codegen::Val someLanes(codegen::Val vector, int64_t first, int64_t count);

} // namespace thunder::cpu

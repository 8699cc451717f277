// An operand of a matrix product, as the CPU's tiles see it.

#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::cpu {

/// The most elements of a prologue that are computed at once. They begin at a multiple of this, so
/// what a group of so many shares, such as a scale, is read once.
inline constexpr unsigned kPrologueLanes = 16;

/// The lines in a panel of a frozen weight: this many, or twice as many.
inline constexpr unsigned kPackedLines = 32;

/// Tiles take a factor in *words* of 32 bits: an f32, or as many narrower elements along the depth
/// as the microkernel has terms. Its *lines* are the positions along its own side of the result.
struct Factor {
  static Factor of(const kernel::Plan &plan, kernel::NodeId value, std::optional<unsigned> lineAxis,
                   unsigned terms, bool isWide);

  /// A load, a load amid zeros, or the last node of a prologue.
  kernel::NodeId value;
  /// The load that takes the most from memory.
  kernel::NodeId load;
  /// That load's strides along the lines and the depth. Unless it is `Strided`, only 1 means
  /// anything.
  Expr across;
  Expr deep;
  enum class Form : uint8_t {
    /// A load at two strides.
    Strided,
    /// An f32 load whose offset is a function of the line plus a function of the depth.
    Gathered,
    /// Words in panels of `panel` lines.
    Packed,
    /// Words that lie side by side, or are all zero, for each `run` steps: a convolution's taps.
    Runs,
    /// Anything else, which the evaluator computes.
    Computed,
  };
  Form form = Form::Computed;
  int64_t panel = 0;
  int64_t run = 0;
  /// Whether it is `Strided`, and memory holds the words themselves.
  bool holdsWords = false;
  /// Of memory, for each word.
  int64_t bytes = 0;
  /// The instructions that make a vector of words out of what is loaded.
  unsigned cost = 0;
};

} // namespace thunder::cpu

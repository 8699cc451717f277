#pragma once

#include "thunder/Codegen/Evaluator.h"

namespace thunder::codegen {

/// Hands out aligned areas of the workspace or of a thread's scratch memory.
struct Arena {
  /// The area's offset in bytes.
  Expr reserve(const Expr &bytes);
  Expr size;
};

/// An array of reduction states, with one plane for each of a state's values.
class StateArray {
public:
  /// For states like `model`. `allocate` gives the address of a plane of some element type.
  StateArray(const Vals &model, llvm::function_ref<Val(Type)> allocate);
  /// Room for `count` states, from `reserve`, which gives the address of some bytes.
  StateArray(const Vals &model, const Expr &count, llvm::function_ref<Val(const Expr &)> reserve);

  /// The array of `size` of each state's values.
  StateArray slice(unsigned first, unsigned size) const;

  Vals load(Val position, const Evaluator::Lanes &lanes, bool aligned = false) const;
  /// `aligned` promises that the position is a multiple of the lanes.
  void store(Val position, const Vals &state, Val mask, bool aligned = false) const;
  /// The same array at the addresses that `move` gives for those of its planes.
  StateArray moved(llvm::function_ref<Val(Val)> move) const;

private:
  SmallVector<std::pair<Val, Type>> planes;
};

} // namespace thunder::codegen

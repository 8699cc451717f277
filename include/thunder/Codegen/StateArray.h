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
  /// Room for `count` states like `model`, from `reserve`, which gives an address for some bytes.
  StateArray(const Vals &model, const Expr &count, llvm::function_ref<Val(const Expr &)> reserve);

  Vals load(Val position, const Evaluator::Lanes &lanes) const;
  void store(Val position, const Vals &state, Val mask) const;

private:
  SmallVector<std::pair<Val, Type>> planes;
};

} // namespace thunder::codegen

// What `thunder-plan-buffers` tells the exporter.

#pragma once

#include "thunder/Dialect/Types.h"

namespace thunder {

/// On a launch: for each result, the operand whose buffer it takes over, or -1.
inline constexpr llvm::StringLiteral kOverwritesAttr = "thunder.overwrites";
/// On a `thunder.free` of one tensor: a number under which a later launch takes over its buffer.
inline constexpr llvm::StringLiteral kSpareAttr = "thunder.spare";
/// On a launch: for each result, the number of the spare buffer that it takes over, or -1.
inline constexpr llvm::StringLiteral kRecyclesAttr = "thunder.recycles";
/// On a launch: for each result, its offset in the arena, or -1. It wins over the two above.
inline constexpr llvm::StringLiteral kOffsetsAttr = "thunder.offsets";
/// On a graph: the bytes of the allocation that its intermediates share.
inline constexpr llvm::StringLiteral kArenaAttr = "thunder.arena";

/// Whether `value` is a view that only other views use. No tensor is made for it: the views at the
/// end of the chain are taken straight from its base.
bool isSkippedView(Value value);

} // namespace thunder

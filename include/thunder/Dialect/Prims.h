#pragma once

#include "thunder/Dialect/Call.h"
#include "thunder/Dialect/Traits.h"

namespace thunder::prims {

/// The dtypes of a prim's operands. Halves are converted to f32 before any arithmetic.
enum class Accepts : uint8_t { Any, PredicateAndAny, Arithmetic, Float, Exact };
/// The dtype of its result.
enum class Gives : uint8_t { Same, Bool, Index, SameWidth, Any };

LogicalResult verifyElementwise(Operation *op, Accepts accepts, Gives gives);
LogicalResult verifyReduction(Operation *op, Gives gives);

} // namespace thunder::prims

#define GET_OP_CLASSES
#include "thunder/Dialect/Prims.h.inc"

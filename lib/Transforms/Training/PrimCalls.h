// Prims as calls of PyTorch's dispatcher, which a host's graph can hold. Each decomposes into its
// prim.

#pragma once

#include "Calls.h"

namespace thunder::training {

bool hasCall(Operation *prim);
/// The result has the prim's sizes and dtype, and its strides unless it is a view.
Value writeCall(CallWriter &writer, Operation *prim, ArrayRef<Value> operands);

} // namespace thunder::training

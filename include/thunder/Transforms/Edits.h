#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace thunder {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "thunder/Transforms/Edits.h.inc"

} // namespace thunder

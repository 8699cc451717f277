#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace thunder::tuning {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "thunder/Tuning/Passes.h.inc"

} // namespace thunder::tuning

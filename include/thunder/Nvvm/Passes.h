#pragma once

#include "thunder/Nvvm/Attributes.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace thunder::nvvm {

/// The dialects of generated GPU code, with their translations to LLVM IR.
void registerNvvmDialects(mlir::DialectRegistry &registry);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "thunder/Nvvm/Passes.h.inc"

} // namespace thunder::nvvm

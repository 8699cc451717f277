#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace thunder {

// The attributes of a joint graph, which holds forward and backward. See
// docs/internals/training.md.

/// On an op: its number in the host's graph.
inline constexpr llvm::StringLiteral kNodeAttr = "thunder.node";
/// On an op that a pass has added: the number of the op that it comes from.
inline constexpr llvm::StringLiteral kLikeAttr = "thunder.like";
/// On an op: `save`, `recompute`, `gradient` or `backward`. Any other op is a plain one of forward.
inline constexpr llvm::StringLiteral kPolicyAttr = "thunder.policy";
/// On an op: the numbers of the results that forward saves.
inline constexpr llvm::StringLiteral kSavedAttr = "thunder.saved";
/// On an op: backward runs it.
inline constexpr llvm::StringLiteral kInBackwardAttr = "thunder.in_backward";

/// The ops of the joint graph as JSON, for a host that makes the same changes to its own graph.
llvm::FailureOr<std::string> describeJointGraph(mlir::ModuleOp module);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "thunder/Transforms/Gradients.h.inc"

} // namespace thunder

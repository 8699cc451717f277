#pragma once

#include "thunder/Dialect/Call.h"

#include "mlir/IR/SymbolTable.h"

#define GET_OP_CLASSES
#include "thunder/Dialect/ControlOps.h.inc"

namespace thunder {

/// On a private function: control ops may call it.
inline constexpr llvm::StringLiteral kSubgraphAttr = "thunder.subgraph";

/// On an invoke: its results are kept for as long as its operands are unchanged.
inline constexpr llvm::StringLiteral kOnceAttr = "thunder.once";
/// On an argument of a graph that does not change between calls.
inline constexpr llvm::StringLiteral kFrozenAttr = "thunder.frozen";

inline bool isSubgraph(Operation *function) { return function->hasAttr(kSubgraphAttr); }
/// Whether `op` calls subgraphs.
inline bool isControl(Operation *op) { return isa<InvokeOp, CondOp, WhileLoopOp>(op); }
/// The names of the subgraphs that a control op calls.
SmallVector<StringRef, 2> subgraphsOf(Operation *control);

mlir::ParseResult parseControl(mlir::OpAsmParser &parser, mlir::OperationState &state);
void printControl(mlir::OpAsmPrinter &printer, Operation *op);

} // namespace thunder

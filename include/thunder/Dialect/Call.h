#pragma once

#include "thunder/Dialect/Types.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace thunder {

// What the generated call ops share.
LogicalResult verifyCall(Operation *op);
mlir::ParseResult parseCall(mlir::OpAsmParser &parser, mlir::OperationState &state,
                            bool namesTarget);
void printCall(mlir::OpAsmPrinter &printer, Operation *op);
void getCallEffects(Operation *op,
                    llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance> &effects);

/// An argument that is neither a list nor an SSA value.
mlir::ParseResult parseLiteral(mlir::AsmParser &parser, Attribute &literal);
void printLiteral(mlir::AsmPrinter &printer, Operation *, Attribute literal);

/// The shortest text that reads back as `value` in both MLIR and Python, for finite values.
std::string floatText(double value);

/// The effect of a call; nothing for any other op.
std::optional<Effect> effectOf(Operation *op);

} // namespace thunder

#include "thunder/Dialect/Call.h.inc"

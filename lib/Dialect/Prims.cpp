#include "thunder/Dialect/Prims.h"

namespace thunder::prims {
namespace {

/// `%a, %b : type`, or a function type where the operands and the result differ.
mlir::ParseResult parseElementwise(mlir::OpAsmParser &parser, mlir::OperationState &state) {
  SmallVector<mlir::OpAsmParser::UnresolvedOperand> operands;
  Type type;
  if (parser.parseOperandList(operands) || parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseColonType(type))
    return failure();
  if (auto signature = dyn_cast<mlir::FunctionType>(type)) {
    state.addTypes(signature.getResults());
    return parser.resolveOperands(operands, signature.getInputs(), parser.getNameLoc(),
                                  state.operands);
  }
  state.addTypes(type);
  return parser.resolveOperands(operands, type, state.operands);
}

void printElementwise(mlir::OpAsmPrinter &printer, Operation *op) {
  printer << " " << op->getOperands();
  printer.printOptionalAttrDict(op->getAttrs());
  printer << " : ";
  Type result = op->getResult(0).getType();
  if (llvm::all_of(op->getOperandTypes(), [&](Type type) { return type == result; }))
    printer << result;
  else
    printer.printFunctionalType(op);
}

} // namespace
} // namespace thunder::prims

#define GET_OP_CLASSES
#include "thunder/Dialect/Prims.cpp.inc"

void thunder::ThunderDialect::registerPrims() {
  addOperations<
#define GET_OP_LIST
#include "thunder/Dialect/Prims.cpp.inc"
      >();
}

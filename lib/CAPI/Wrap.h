// Conversions between the C API's types and MLIR's.
#pragma once

#include "thunder/CAPI/Compiler.h"

#include "mlir/IR/BuiltinOps.h"

struct ThunderModule {
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::OwningOpRef<mlir::ModuleOp> op;
  /// False once a pipeline has failed: the IR may then break rules that other code relies on.
  bool isValid = true;
};

namespace thunder::capi {

inline llvm::StringRef unwrap(ThunderString text) { return {text.data, text.size}; }
inline ThunderString wrap(llvm::StringRef text) { return {text.data(), text.size()}; }

inline mlir::Operation *unwrap(const ThunderOp *op) {
  return reinterpret_cast<mlir::Operation *>(const_cast<ThunderOp *>(op));
}
inline const ThunderOp *wrap(mlir::Operation *op) { return reinterpret_cast<ThunderOp *>(op); }

inline mlir::Value unwrap(const ThunderValue *value) {
  return mlir::Value::getFromOpaquePointer(value);
}
inline const ThunderValue *wrap(mlir::Value value) {
  return static_cast<ThunderValue *>(value.getAsOpaquePointer());
}

inline void write(ThunderSink sink, llvm::StringRef text) { sink.write(sink.user, wrap(text)); }

} // namespace thunder::capi

#pragma once

#include "thunder/Support/Expr.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

#include "thunder/Dialect/Dialect.h.inc"
#include "thunder/Dialect/Enums.h.inc"

namespace thunder {

// MLIR has types named `TensorType` and `FloatType` too, so names are taken one by one.
using llvm::ArrayRef;
using llvm::cast;
using llvm::dyn_cast;
using llvm::failed;
using llvm::failure;
using llvm::FailureOr;
using llvm::isa;
using llvm::LogicalResult;
using llvm::SmallVector;
using llvm::StringRef;
using llvm::succeeded;
using llvm::success;
using mlir::Attribute;
using mlir::Location;
using mlir::OpBuilder;
using mlir::Operation;
using mlir::Type;
using mlir::Value;
using mlir::ValueRange;

/// On an op or an outlined function: the name of the executor that runs it.
inline constexpr llvm::StringLiteral kExecutorAttr = "thunder.executor";
/// On an op: why no fuser took it.
inline constexpr llvm::StringLiteral kUnfusedAttr = "thunder.unfused";
/// On a graph's argument: its name in the user's program.
inline constexpr llvm::StringLiteral kNameAttr = "thunder.name";
/// On a graph or an outlined function: a dictionary of typical values by symbol, as in `{s0 =
/// 128}`. They steer heuristics only.
inline constexpr llvm::StringLiteral kHintsAttr = "thunder.hints";
/// On an outlined function for which code was generated: a `KernelAttr`.
inline constexpr llvm::StringLiteral kKernelAttr = "thunder.kernel";
/// On the module: the bytes of a shared object that exports every phase of the CPU kernels.
inline constexpr llvm::StringLiteral kCpuBinaryAttr = "thunder.cpu_binary";
/// On a module: the `architecture`, `cpu` and `features` that this binary is for.
inline constexpr llvm::StringLiteral kCpuTargetAttr = "thunder.cpu_target";
/// On a module: LLVM's name of the processor to compile for, if that is not the host.
inline constexpr llvm::StringLiteral kCpuAttr = "thunder.cpu";
/// On a module: a `GpuAttr`.
inline constexpr llvm::StringLiteral kGpuAttr = "thunder.gpu";
/// On an outlined function: how its loops map to the processor.
inline constexpr llvm::StringLiteral kScheduleAttr = "thunder.schedule";
/// On a graph: sizes that its inputs must not make negative, each under the condition it stands
/// for.
inline constexpr llvm::StringLiteral kRequiresAttr = "thunder.requires";

inline bool isKernelDType(DType dtype) { return dtype <= DType::F64; }
/// Bool and the integers that kernels compute in.
inline bool isExact(DType dtype) { return dtype <= DType::I64; }
inline bool isFloat(DType dtype) { return dtype >= DType::F16 && dtype <= DType::F64; }
inline bool isHalf(DType dtype) { return dtype == DType::F16 || dtype == DType::BF16; }
inline bool isFloat8(DType dtype) { return dtype >= DType::F8E4M3FN; }
unsigned byteWidth(DType dtype);

Exprs contiguousStrides(ArrayRef<Expr> sizes);
/// As in `[s0, 8]`.
std::string toString(ArrayRef<Expr> exprs);
FailureOr<Expr> parseExpr(mlir::AsmParser &parser);

} // namespace thunder

#define GET_ATTRDEF_CLASSES
#include "thunder/Dialect/Attrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "thunder/Dialect/Types.h.inc"

namespace thunder {

inline TensorType tensorType(Value value) { return cast<TensorType>(value.getType()); }
/// The GPU of the module that is or holds `op`; null if it describes none.
GpuAttr gpuOf(Operation *op);

} // namespace thunder

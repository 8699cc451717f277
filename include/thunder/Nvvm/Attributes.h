// The attributes through which GPU code enters and leaves the NVVM passes.

#pragma once

#include "llvm/ADT/StringRef.h"

namespace thunder::nvvm {

/// Marks a nested module as the code of a GPU kernel.
inline constexpr llvm::StringLiteral kCodeAttr = "thunder.gpu_code";

// `thunder-gpu-link` sets these strings on the top module.

/// The PTX of all kernels; with the option `split`, an array with that of each nested module.
inline constexpr llvm::StringLiteral kPtxAttr = "thunder.gpu_ptx";
/// The architecture that was asked for, such as `sm_90`.
inline constexpr llvm::StringLiteral kArchAttr = "thunder.gpu_arch";
/// The PTX, assembled for that architecture. Absent where no `ptxas` could do that.
inline constexpr llvm::StringLiteral kCubinAttr = "thunder.gpu_cubin";
/// In place of the others: a shared object for the host, whose kernels `runtime::emulate` runs.
inline constexpr llvm::StringLiteral kEmulatedAttr = "thunder.gpu_emulated";

} // namespace thunder::nvvm

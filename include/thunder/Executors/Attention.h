#pragma once

#include "thunder/Executors/Executor.h"

namespace thunder {

// PyTorch picks an attention kernel while it traces, guided by the order of these two executors.
// Each then claims the operators of its kernels, which run as calls like any other.

inline constexpr llvm::StringLiteral kSdpaExecutor = "sdpa";
inline constexpr llvm::StringLiteral kCudnnExecutor = "cudnn";

/// ATen's flash and memory-efficient kernels.
std::shared_ptr<const Executor> makeSdpaExecutor();
std::shared_ptr<const Executor> makeCudnnExecutor();

} // namespace thunder

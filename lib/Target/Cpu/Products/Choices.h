// What the CPU target answers about products before there is any plan.

#pragma once

#include "thunder/Executors/TargetBackend.h"

namespace thunder::cpu {

/// What depends on the processor waits for `whyLibraryMultiplies`.
ProductChoice chooseForm(const ProductShape &product);
/// Why the host's library would be at least as fast as our kernel for this prim, if it would.
std::optional<std::string> whyLibraryMultiplies(Operation *matmul);
std::optional<std::string> whyLibraryAttends(Operation *attention);
/// As the methods of `TargetBackend` with these names.
std::optional<Packing> choosePacking(mlir::OpOperand &weight, double otherLines);
std::optional<double> gainOfChannelsLast(Operation *op, const ProductShape &convolution,
                                         double count, double weights);

} // namespace thunder::cpu

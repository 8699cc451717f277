#pragma once

#include "thunder/Kernel/Hints.h"

namespace thunder::gpu {

/// The GPU that the hints' module describes, or else the table's sm_90.
GpuAttr describedGpu(const kernel::Hints &hints, mlir::MLIRContext *context);

} // namespace thunder::gpu

#pragma once

#include "thunder/Dialect/GraphOps.h"
#include "thunder/Runtime/Program_generated.h"

namespace thunder::exporter {

/// Decides what runs the kernel that `executor` generated for `launch`, and copies the module's
/// code for that target into `program` unless it is there already.
FailureOr<format::Target> exportCode(LaunchOp launch, StringRef executor,
                                     format::ProgramT &program);

} // namespace thunder::exporter

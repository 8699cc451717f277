#pragma once

#include "thunder/Dialect/Types.h"

namespace thunder::exporter {

/// "file:line: spelling", or as much of it as is known.
std::string describeSource(Location location);
/// For a launch of `kernel`: the lines of the ops that can fault, if it has any.
std::string describeKernelSource(Location launch, Operation *kernel);

} // namespace thunder::exporter

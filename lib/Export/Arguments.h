#pragma once

#include "Tables.h"

namespace thunder::exporter {

/// One of the arguments of the call `op`.
std::unique_ptr<format::ArgumentT> exportArgument(Attribute argument, Operation *op,
                                                  Tables &tables);

} // namespace thunder::exporter

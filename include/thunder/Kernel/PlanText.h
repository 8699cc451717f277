#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::kernel {

/// A line for each axis, tensor, node and store, indented by two spaces. Accesses show their
/// strides along `vectorAxis`, unless the plan has no such axis.
std::string printPlan(const Plan &plan, unsigned vectorAxis);

} // namespace thunder::kernel

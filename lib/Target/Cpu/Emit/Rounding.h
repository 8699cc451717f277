#pragma once

#include "thunder/Codegen/Evaluator.h"

namespace thunder::cpu {

/// A node's value if it rounds to bf16 and needs no test for NaN; otherwise null.
codegen::Val roundWithoutTest(const kernel::Plan &plan, kernel::NodeId id, codegen::Evaluator &at);

} // namespace thunder::cpu

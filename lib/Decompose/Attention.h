#pragma once

#include "Table.h"

#include "thunder/Dialect/GraphOps.h"

namespace thunder::decomposition {

/// For a callback that `attends`.
Results flexAttention(Builder &builder, CallbackOp call);

} // namespace thunder::decomposition

#pragma once

#include "thunder/Kernel/Plan.h"

namespace thunder::kernel {

/// Orders a plan's axes as its memory lies, and merges neighbours that every access walks as one.
void orderLoops(Plan &plan);

} // namespace thunder::kernel

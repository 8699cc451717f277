#pragma once

#include "Options.h"

#include "thunder/Runtime/SavedProgram.h"

namespace thunder::run {

/// Prints a line of tokens for each prompt. False if it refused one.
bool generate(const runtime::SavedProgram &saved, const Options &options);

} // namespace thunder::run

#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace thunder::nvvm {

/// Rewrites the math that a GPU has and a host may lack, so that it needs only libm.
llvm::Error useHostMath(llvm::Module &module);

} // namespace thunder::nvvm

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace llvm {
class Module;
}

namespace thunder::cpu {

/// Optimizes `module` and gives an object file for the host's processor.
llvm::Expected<std::string> compileObject(llvm::Module &module);
/// Links object files into a shared object.
llvm::Expected<std::string> linkSharedObject(llvm::ArrayRef<std::string> objects);

} // namespace thunder::cpu

#pragma once

#include "thunder/Codegen/Processor.h"
#include "thunder/Dialect/Types.h"

namespace thunder::cpu {

/// The processor that the module around `op` names in `thunder.cpu`, or else the host.
llvm::Expected<const codegen::Processor &> findProcessor(Operation *op);
/// Null, with an error, if there is no such processor.
const codegen::Processor *requireProcessor(Operation *op);

bool isIntelWithAvx512(const codegen::Processor &processor);

} // namespace thunder::cpu

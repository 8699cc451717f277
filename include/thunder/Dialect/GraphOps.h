#pragma once

#include "thunder/Dialect/Call.h"

#include "mlir/IR/SymbolTable.h"

#define GET_OP_CLASSES
#include "thunder/Dialect/GraphOps.h.inc"

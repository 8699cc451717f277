#include "thunder/Dialect/AtenOps.h"

#define GET_OP_CLASSES
#include "thunder/Dialect/AtenOps.cpp.inc"

void thunder::ThunderDialect::registerAtenOps() {
  addOperations<
#define GET_OP_LIST
#include "thunder/Dialect/AtenOps.cpp.inc"
      >();
}

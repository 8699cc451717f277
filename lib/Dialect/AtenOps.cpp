#include "thunder/Dialect/AtenOps.h"

#define GET_OP_CLASSES
#include "thunder/Dialect/AtenOps.cpp.inc"

namespace thunder {
namespace {

template <typename... Ops>
llvm::StringMap<Schema> parseSchemas() {
  llvm::StringMap<Schema> schemas;
  for (StringRef text : {Ops::kSchema...}) {
    Schema schema(text);
    schemas.try_emplace(schema.target, schema);
  }
  return schemas;
}

} // namespace

const llvm::StringMap<Schema> &atenSchemas() {
  static const auto schemas = parseSchemas<
#define GET_OP_LIST
#include "thunder/Dialect/AtenOps.cpp.inc"
      >();
  return schemas;
}

void ThunderDialect::registerAtenOps() {
  addOperations<
#define GET_OP_LIST
#include "thunder/Dialect/AtenOps.cpp.inc"
      >();
}

} // namespace thunder

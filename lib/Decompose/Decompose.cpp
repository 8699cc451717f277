#include "thunder/Decompose/Decompose.h"

namespace thunder {

FailureOr<SmallVector<Value>> decompose(Call call, OpBuilder &builder, std::string &whyNot) {
  whyNot = "it has no decomposition";
  return failure();
}

} // namespace thunder

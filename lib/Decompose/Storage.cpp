#include "Storage.h"

#include "thunder/Dialect/Call.h"
#include "thunder/Dialect/Traits.h"

#include "llvm/ADT/SetVector.h"

namespace thunder::decomposition {
namespace {

StringRef targetOf(Operation *op) {
  auto call = dyn_cast<Call>(op);
  return call ? call.getTarget() : "";
}

bool mayAlias(Operation *op) {
  auto call = dyn_cast<Call>(op);
  return isView(op) || (call && call.getAliases());
}

bool mayAliasOrCloneStorage(Operation *op) {
  return mayAlias(op) || targetOf(op) == "aten::copy" || targetOf(op).ends_with("_scatter");
}

/// The users of `value`, and in turn those of the users that pass it on.
llvm::SetVector<Operation *> usersThrough(Value value, bool (*passesOn)(Operation *)) {
  llvm::SetVector<Operation *> users(value.user_begin(), value.user_end());
  for (size_t i = 0; i < users.size(); ++i)
    if (Operation *user = users[i]; passesOn(user))
      users.insert(user->user_begin(), user->user_end());
  return users;
}

bool onlyReadsElements(Operation *op) {
  StringRef name = op->getName().getStringRef();
  if (isPrim(op) || name.starts_with("thunder.aten."))
    return true;
  return name == "thunder.call" && !mayAlias(op) && effectOf(op) != Effect::Mutates;
}

} // namespace

void requireOnlyElementsAreRead(Value result) {
  for (Operation *user : usersThrough(result, mayAliasOrCloneStorage))
    require(!targetOf(user).starts_with("aten::as_strided"),
            "as_strided reads its result's storage");
}

void requireOnlyRead(Value result) {
  require(llvm::all_of(usersThrough(result, mayAlias), onlyReadsElements),
          "its result has to share the operand's storage");
}

} // namespace thunder::decomposition

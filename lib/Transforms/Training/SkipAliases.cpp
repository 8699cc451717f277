#include "Calls.h"

#include "thunder/Transforms/Gradients.h"

namespace thunder {

#define GEN_PASS_DEF_SKIPALIASESPASS
#include "thunder/Transforms/Gradients.h.inc"

namespace {

struct SkipAliases : impl::SkipAliasesPassBase<SkipAliases> {
  void runOnOperation() override {
    SmallVector<Operation *> aliases;
    for (Operation &op : getOperation().getOps()) {
      // A checkpoint's border may lie at an alias.
      if (!training::calls(&op, {"alias", "detach"}) || op.getNumOperands() != 1 ||
          op.getResultTypes() != op.getOperandTypes() ||
          training::policyOf(&op) == training::Policy::Save)
        continue;
      op.getResult(0).replaceUsesWithIf(op.getOperand(0), [](mlir::OpOperand &use) {
        auto user = dyn_cast<Call>(use.getOwner());
        return user && !user.getEffect() &&
               (!user.getAliases() || training::calls(user, {"alias", "detach"}));
      });
      aliases.push_back(&op);
    }
    training::eraseUnused(aliases);
  }
};

} // namespace
} // namespace thunder

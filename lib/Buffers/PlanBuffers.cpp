#include "thunder/Transforms/Passes.h"

namespace thunder {

#define GEN_PASS_DEF_PLANBUFFERSPASS
#include "thunder/Transforms/Passes.h.inc"

namespace {

struct PlanBuffers : impl::PlanBuffersPassBase<PlanBuffers> {
  void runOnOperation() override {}
};

} // namespace
} // namespace thunder

#include "thunder/Transforms/Passes.h"

namespace thunder {

#define GEN_PASS_DEF_FUSEPASS
#include "thunder/Transforms/Passes.h.inc"

namespace {

struct Fuse : impl::FusePassBase<Fuse> {
  using Base::Base;
  void runOnOperation() override {}
};

} // namespace
} // namespace thunder

#include "Team.h"

namespace thunder::gpu {

using namespace codegen;

namespace {

// A sum is added up in runs of this length, so that its rounding errors do not pile up.
constexpr int64_t kRun = 128;

} // namespace

Team::Team(Phase &phase, unsigned size, bool areNeighbours)
    : size(size), teams(phase.threads / size), phase(phase), stride(areNeighbours ? 1 : teams) {
  unsigned radix = areNeighbours ? size : teams;
  member = phase.thread & (radix - 1);
  number = phase.thread >> llvm::Log2_32(radix);
  if (!areNeighbours)
    std::swap(member, number);
}

Vals Team::combine(const Accumulators &sums, Vals state, bool repeats) const {
  if (sums.empty())
    return state;
  unsigned perWarp = 1;
  for (; perWarp < size && perWarp * stride < kWarpSize; perWarp *= 2)
    state = sums.combine(state, llvm::map_to_vector<4>(state, [&](Val value) {
                           return phase.exchange(value, perWarp * stride);
                         }));
  unsigned warps = size / perWarp;
  if (warps == 1)
    return state;

  Ir &ir = phase.ir;
  unsigned lanes = state[0].lanes();
  StateArray shared(
      state, [&](Type element) { return phase.allocateShared(element, warps * teams * lanes); });
  auto slot = [&](Val warp) { return (warp * teams + number) * lanes; };
  whenActive(ir, perWarp == 1 ? Val() : equal(member & (perWarp - 1), 0),
             [&] { shared.store(slot(member >> llvm::Log2_32(perWarp)), state, {}); });
  phase.barrier();
  auto stateOf = [&](Val warp) { return shared.load(slot(warp), {.count = lanes}); };
  state = ir.loop(ir.index(1), ir.index(warps), 1, stateOf(ir.index(0)),
                  [&](Val warp, const Vals &sum) { return sums.combine(sum, stateOf(warp)); });
  if (repeats)
    phase.barrier();
  return state;
}

Vals Team::reduceRange(const Accumulators &sums, unsigned lanes, Val begin, Val end,
                       const Expr &most, llvm::function_ref<Vals(Val, const Vals &)> step) const {
  Vals zero = sums.identity(lanes);
  int64_t run = kRun * size;
  if (sums.empty() || (run - most).isNonNegative())
    return phase.ir.loop(begin + member, end, size, zero, step);
  return phase.ir.loop(begin + member, end, run, zero, [&](Val first, const Vals &total) {
    return sums.combine(total, phase.ir.loop(first, smaller(first + run, end), size, zero, step));
  });
}

} // namespace thunder::gpu

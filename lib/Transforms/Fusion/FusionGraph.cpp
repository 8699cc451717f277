#include "FusionGraph.h"

#include "Transforms/Partition/Regions.h"

#include "thunder/Dialect/Prims.h"
#include "thunder/Kernel/Plan.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace thunder {
namespace {

// These bound the work for each kernel, which keeps fusion near-linear in the size of the graph.
// The distance also keeps a merge from holding tensors alive across a large part of it.
constexpr unsigned kMaxDistance = 256;
constexpr size_t kMaxKernelOps = 256;
constexpr size_t kMaxKernelTensors = 32;
constexpr size_t kMaxSiblings = 6;
// All the tensors of such a kernel fit in the L2 cache together.
constexpr double kMaxSmallElements = 4096;
// What lies under a branch may be emitted once for each way to reach it.
constexpr unsigned kMaxBranchDepth = 6;

bool isEarlier(Operation *a, Operation *b) { return a->isBeforeInBlock(b); }

unsigned branchDepth(const kernel::Plan &plan) {
  std::vector<unsigned> depths;
  for (const kernel::Node &node : plan.nodes) {
    unsigned depth = 0;
    for (kernel::NodeId used : llvm::concat<const kernel::NodeId>(node.operands, node.indices))
      depth = std::max(depth, depths[used]);
    depths.push_back(depth + (node.kind == kernel::Node::Kind::Branch ? 1 : 0));
  }
  return depths.empty() ? 0 : *llvm::max_element(depths);
}

} // namespace

FusionGraph::FusionGraph(mlir::Block &graph, const FusionRoots &roots, const kernel::Hints &hints)
    : roots(roots), hints(hints) {
  unsigned epoch = 0;
  std::optional<unsigned> lastEffect;
  for (Operation &op : graph) {
    if (roots.fuserOf(&op) && !roots.isRoot(&op) && !roots.isAlias(&op))
      continue;
    auto number = unsigned(units.size());
    Unit &unit = units.emplace_back(Unit{.ops = {&op}, .epoch = epoch, .slot = number});
    if (roots.isRoot(&op)) {
      unit.fuser = roots.fuserOf(&op);
      unit.ops = roots.coneOf(&op);
      llvm::sort(unit.ops, isEarlier);
      unit.outputs = {op.getResult(0)};
    }
    unit.inputs = inputsOf(unit.ops);
    for (Value input : unit.inputs) {
      consumers[input].push_back(number);
      if (producers.contains(input))
        unit.predecessors.push_back(producers[input]);
    }
    for (Value result : op.getResults())
      producers[result] = number;

    std::optional<Effect> effect = effectOf(&op);
    if (effect && lastEffect)
      unit.predecessors.push_back(*lastEffect);
    if (effect)
      lastEffect = number;
    if (effect == Effect::Binds || effect == Effect::Mutates || isa<RegionOp, LaunchOp>(op))
      ++epoch;
    mergedInto.push_back(number);
    slots.push_back(number);
  }
}

unsigned FusionGraph::current(unsigned unit) {
  while (mergedInto[unit] != unit)
    unit = mergedInto[unit] = mergedInto[mergedInto[unit]];
  return unit;
}

bool FusionGraph::estimate(Unit &kernel) const {
  std::optional<kernel::Plan> plan =
      kernel::analyze(kernel.ops, kernel.inputs, kernel.outputs, hints);
  if (!plan || branchDepth(*plan) > kMaxBranchDepth)
    return false;
  kernel.nanoseconds = kernel.fuser->estimate(*plan);
  return true;
}

/// Earlier kernels that write or read what `unit` reads, those that share the most bytes first.
SmallVector<unsigned> FusionGraph::partnersOf(unsigned unit) {
  llvm::SmallMapVector<unsigned, double, 8> shared;
  auto note = [&](unsigned other, double bytes) {
    other = current(other);
    if (other != unit && units[other].fuser == units[unit].fuser &&
        units[other].epoch == units[unit].epoch)
      shared[other] += bytes;
  };
  for (Value input : units[unit].inputs) {
    double bytes = hints.bytes(tensorType(input));
    if (producers.contains(input))
      note(producers[input], 2 * bytes);
    ArrayRef<unsigned> readers = consumers[input];
    readers = readers.take_front(llvm::lower_bound(readers, unit) - readers.begin());
    for (unsigned reader : readers.take_back(kMaxSiblings))
      note(reader, bytes);
  }
  auto ranked = shared.takeVector();
  llvm::sort(ranked, [](const auto &a, const auto &b) {
    return std::tie(a.second, a.first) > std::tie(b.second, b.first);
  });
  return llvm::to_vector(llvm::make_first_range(ranked));
}

/// The units between the two that depend on `early`; nothing if `late` depends on one of them.
std::optional<llvm::DenseSet<unsigned>> FusionGraph::followersBetween(unsigned early,
                                                                      unsigned late) {
  llvm::DenseSet<unsigned> followers;
  auto follows = [&](unsigned unit, bool directly) {
    return llvm::any_of(units[unit].predecessors, [&](unsigned predecessor) {
      return followers.contains(current(predecessor)) ||
             (directly && current(predecessor) == early);
    });
  };
  for (unsigned slot : llvm::seq(units[early].slot + 1, units[late].slot))
    if (slots[slot] != kEmptySlot && follows(slots[slot], true))
      followers.insert(slots[slot]);
  return follows(late, false) ? std::nullopt : std::optional(std::move(followers));
}

FusionGraph::Unit FusionGraph::combine(unsigned a, unsigned b) {
  Unit merged{.fuser = units[a].fuser, .epoch = units[a].epoch};
  std::set_union(units[a].ops.begin(), units[a].ops.end(), units[b].ops.begin(), units[b].ops.end(),
                 std::back_inserter(merged.ops), isEarlier);
  merged.inputs = inputsOf(merged.ops);
  auto isOutside = [&](unsigned unit) { return current(unit) != a && current(unit) != b; };
  for (unsigned part : {a, b}) {
    for (Value output : units[part].outputs)
      if (roots.mustBeStored(output.getDefiningOp()) || llvm::any_of(consumers[output], isOutside))
        merged.outputs.push_back(output);
    llvm::copy_if(units[part].predecessors, std::back_inserter(merged.predecessors), isOutside);
  }
  return merged;
}

/// The merged kernel keeps the number `unit`.
bool FusionGraph::tryMerge(unsigned unit, unsigned partner) {
  auto [early, late] =
      units[partner].slot < units[unit].slot ? std::pair(partner, unit) : std::pair(unit, partner);
  unsigned first = units[early].slot;
  unsigned last = units[late].slot;
  if (last - first > kMaxDistance)
    return false;
  std::optional<llvm::DenseSet<unsigned>> followers = followersBetween(early, late);
  if (!followers)
    return false;
  Unit merged = combine(early, late);
  if (merged.ops.size() > kMaxKernelOps ||
      merged.inputs.size() + merged.outputs.size() > kMaxKernelTensors ||
      !fitsArguments(*merged.fuser, merged.ops, merged.inputs.size() + merged.outputs.size()) ||
      !estimate(merged) || merged.nanoseconds >= units[early].nanoseconds + units[late].nanoseconds)
    return false;

  units[unit] = std::move(merged);
  units[partner] = {};
  mergedInto[partner] = unit;
  slots[first] = kEmptySlot;
  slots[last] = unit;
  llvm::MutableArrayRef<unsigned> window(&slots[first], last - first + 1);
  auto follows = [&](unsigned other) { return other != kEmptySlot && followers->contains(other); };
  SmallVector<unsigned> delayed = llvm::filter_to_vector(window, follows);
  llvm::copy(delayed, llvm::remove_if(window, follows));
  for (unsigned slot : llvm::seq_inclusive(first, last))
    if (slots[slot] != kEmptySlot)
      units[slots[slot]].slot = slot;
  return true;
}

void FusionGraph::mergeKernels() {
  for (unsigned unit : llvm::seq<unsigned>(units.size())) {
    if (!units[unit].fuser)
      continue;
    estimate(units[unit]);
    while (llvm::any_of(partnersOf(unit), [&](unsigned other) { return tryMerge(unit, other); })) {
    }
  }
  mergeSmallKernels();
}

/// Such kernels, as for an optimizer's counters and biases, may share nothing, but each launch
/// costs more than its work.
void FusionGraph::mergeSmallKernels() {
  auto isMap = [](Operation *op) {
    return !isReduction(op) && !isa<prims::MatmulOp, prims::AttentionOp>(op);
  };
  std::map<Expr, unsigned> latestBySize;
  for (unsigned unit : llvm::seq<unsigned>(units.size())) {
    if (!units[unit].fuser || units[unit].outputs.empty() || !llvm::all_of(units[unit].ops, isMap))
      continue;
    Expr size = tensorType(units[unit].outputs.front()).getNumElements();
    auto [latest, isFirst] = latestBySize.try_emplace(size, unit);
    unsigned other = std::exchange(latest->second, unit);
    if (!isFirst && hints(size) <= kMaxSmallElements && units[other].fuser == units[unit].fuser &&
        units[other].epoch == units[unit].epoch)
      tryMerge(unit, other);
  }
}

SmallVector<const FusionGraph::Unit *> FusionGraph::unitsInOrder() const {
  SmallVector<const Unit *> ordered;
  for (unsigned unit : slots)
    if (unit != kEmptySlot)
      ordered.push_back(&units[unit]);
  return ordered;
}

} // namespace thunder

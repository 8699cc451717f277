#include "Schedule.h"

#include "Target/Cpu/Attention/AttentionLayout.h"
#include "Target/Cpu/Products/ProductSchedules.h"

#include <bit>
#include <cmath>

namespace thunder::cpu {

using kernel::Node;
using kernel::NodeId;
using kernel::only;
using kernel::Plan;

namespace {

// Eight KB of f32: small enough to balance threads, and for column sums to stay in the L1 cache.
constexpr unsigned kChunk = 2048;
constexpr unsigned kTileChunk = 128;
// Lets threads share the rows of an embedding, and is still several cache lines.
constexpr unsigned kSerialChunk = 128;
// A lane adds this many elements in f32 before its sum moves to f64.
constexpr unsigned kAddsPerLane = 128;
// An axis this short wastes more lanes than strided accesses along the next one cost.
constexpr double kTinyAxis = 3;
// Columns walk memory a stride at a time, which the caches and prefetchers bear for this many rows.
constexpr double kFewRows = 16;
// Less than this is not worth waking another thread for.
constexpr double kMinNanosecondsPerPart = 5000;

// What the L2 cache of a core holds.
constexpr double kNearCacheBytes = 1 << 20;

// One core of an AMD EPYC with AVX2, with the data in the last-level cache.
constexpr double kBytesPerNanosecond = 25;
constexpr double kElementOpsPerNanosecond = 64;
// Moving elements into lanes one at a time, in the units of `nodeCost`.
constexpr double kStridedCost = 20;

bool isTiny(const Plan &plan, unsigned axis) {
  return plan.extents[axis].isConstant() && plan.hints(plan.extents[axis]) <= kTinyAxis;
}

unsigned lastOf(kernel::AxisSet axes) { return kernel::axesIn(axes).back(); }

/// The cost of the inner loops for each element of the loop nest, and whether they are strided.
std::pair<double, bool> bodyCost(const Plan &plan, const Schedule &schedule) {
  SmallVector<NodeId> staged;
  if (schedule.style == Style::Tiles)
    staged = transposedLoads(plan, schedule.tileAxis);
  double staging = 4 * double(staged.size());
  if (schedule.style == Style::Columns)
    staged = turnedLoads(plan, schedule.axis);
  double elements = std::max(1.0, plan.hints(plan.count(plan.allAxes())));
  double total = 0;
  bool strided = false;
  auto account = [&](double cost, kernel::AxisSet axes, const Expr *offset) {
    if (axes == 0)
      return;
    if (plan.reduced != 0 && (axes & plan.reduced) == 0) {
      // Done once for each row, in the shadow of the passes.
      total += cost * plan.hints(plan.count(plan.kept())) / elements;
      return;
    }
    if ((axes & only(schedule.axis)) == 0) {
      // Computed as a scalar, once for each position of the loops around the vector loop.
      total += cost * 8 / std::max(1.0, plan.hints(plan.extents[schedule.axis]));
      return;
    }
    if (offset && isStrided(plan, *offset, schedule.axis)) {
      cost *= kStridedCost;
      strided = true;
    }
    total += cost;
  };
  for (auto [id, node, share] : llvm::enumerate(plan.nodes, plan.frequencies())) {
    bool readsMemory = node.kind == Node::Kind::Load && !llvm::is_contained(staged, id);
    account(share * nodeCost(node), node.axes | node.reduced,
            readsMemory ? node.exprs.data() : nullptr);
  }
  for (const kernel::Store &store : plan.stores)
    account(1, store.axes, &store.offset);
  return {total + staging, strided};
}

/// Whether nearly all loads find what another has brought into the cache, as windows do.
bool rereadsInputs(const Plan &plan) {
  constexpr double kMostRows = 256;
  return plan.hints(plan.count(plan.reduced)) <= kMostRows &&
         memoryTraffic(plan) < plan.hints(plan.count(plan.allAxes()));
}

/// Whether rows are so short that it pays to give each a lane, and no load has to gather for that.
bool hasShortSharedRows(const Plan &plan) {
  constexpr double kLongest = 128;
  // So many pay for the copy.
  constexpr double kFewestUses = 64;
  unsigned across = lastOf(plan.kept());
  SmallVector<NodeId> turned = turnedLoads(plan, across);
  return plan.hints(plan.count(plan.reduced)) <= kLongest && !turned.empty() &&
         plan.hints(plan.extents[across]) >= kFewRows &&
         plan.hints(plan.count(plan.kept() & ~only(across))) >= kFewestUses &&
         llvm::all_of(llvm::enumerate(plan.nodes),
                      [&](const auto &each) {
                        const auto &[id, node] = each;
                        return node.kind != Node::Kind::Load || llvm::is_contained(turned, id) ||
                               !isStrided(plan, node.exprs[0], across);
                      }) &&
         llvm::all_of(plan.stores,
                      [&](const kernel::Store &store) { return store.axes == plan.kept(); });
}

void chooseElementwise(const Plan &plan, Schedule &schedule) {
  unsigned last = schedule.axis;
  if (last > 0 && isTiny(plan, last)) {
    if (!isTiny(plan, last - 1))
      schedule.axis = last - 1;
    return;
  }
  if (std::optional<unsigned> across = tileAxisOf(plan))
    schedule = {.style = Style::Tiles, .axis = last, .tileAxis = *across};
}

void chooseReduction(const Plan &plan, const Machine &machine, Schedule &schedule) {
  double kept = plan.hints(plan.count(plan.kept()));
  double reduced = plan.hints(plan.count(plan.reduced));
  bool onePass = plan.numPasses() == 1;
  if ((plan.reduced & only(schedule.axis)) == 0) {
    schedule.style = onePass && reduced > kFewRows && !rereadsInputs(plan) ? Style::SplitColumns
                                                                           : Style::Columns;
  } else if (!plan.crossReductions().empty()) {
    schedule.style = Style::Rows;
  } else if (plan.kept() != 0 && plan.reduced == only(schedule.axis) &&
             (isTiny(plan, schedule.axis) || hasShortSharedRows(plan))) {
    schedule.style = Style::Columns;
    schedule.axis = lastOf(plan.kept());
  } else {
    bool splits =
        onePass && machine.threads > 1 && kept < 4 * machine.threads && reduced > 8 * kChunk;
    schedule.style = splits ? Style::SplitRows : Style::Rows;
  }
}

void chooseLanes(const Plan &plan, const Machine &machine, Schedule &schedule) {
  bool wideElements = llvm::any_of(plan.nodes, [&](const Node &node) {
    return node.dtype == DType::F64 && (node.axes & only(schedule.axis)) != 0;
  });
  schedule.tailLanes = machine.vectorBits / (wideElements ? 64 : 32);
  auto [cost, strided] = bodyCost(plan, schedule);
  cost /= std::max(1U, plan.numPasses());
  // Copies hide the latency of a chain such as `exp`, but long bodies would run out of registers.
  unsigned copies = strided || cost > 100 ? 1 : cost > 16 && plan.reduced != 0 ? 2 : 4;
  if (schedule.style == Style::Tiles)
    copies = std::min(copies, 2U);
  const Expr &extent = plan.extents[schedule.axis];
  auto typical = uint64_t(std::clamp(plan.hints(extent), 1.0, 1e9));
  uint64_t fitting = extent.isConstant()
                         ? std::bit_ceil(typical)
                         : std::max<uint64_t>(std::bit_floor(typical) / 2, schedule.tailLanes);
  schedule.lanes = std::min<uint64_t>(uint64_t(schedule.tailLanes) * copies, fitting);
  schedule.tailLanes = std::min(schedule.tailLanes, schedule.lanes);
}

unsigned chooseParts(const Plan &plan, const Machine &machine, const Schedule &schedule) {
  double rows = 1;
  if (schedule.style == Style::SplitRows) {
    rows = plan.hints(plan.count(plan.reduced));
  } else if (schedule.style == Style::SplitColumns) {
    double tasks = plan.hints(plan.count(plan.kept())) / kChunk;
    rows = tasks >= 4 * machine.threads ? 1 : plan.hints(plan.count(plan.reduced)) / 8;
  } else if (!plan.crossReductions().empty()) {
    rows = plan.hints(plan.count(plan.kept()));
  }
  // A size may turn out far larger than its hint.
  bool isStatic = plan.count(plan.allAxes()).isConstant();
  double worthwhile =
      isStatic ? estimateNanoseconds(plan, schedule) / kMinNanosecondsPerPart : rows;
  return unsigned(std::clamp<double>(std::min(rows, worthwhile), 1, machine.threads));
}

/// Whether most of a kernel's results would have left the cache before the next one reads them.
bool outgrowsCache(const Plan &plan, const Machine &machine) {
  // The cache also holds weights, and what other cores work on.
  constexpr double kUsableShare = 0.45;
  double written = 0;
  for (const kernel::Store &store : plan.stores)
    if (store.axes == plan.allAxes())
      written +=
          plan.hints(plan.count(store.axes)) * byteWidth(plan.outputs[store.output].getDtype());
  return written > machine.cacheBytes / 8 &&
         memoryTraffic(plan) - written / 2 > kUsableShare * machine.cacheBytes;
}

} // namespace

/// The processor's own prefetcher stops at each page, and a long loop body leaves it too little to
/// go on.
unsigned chooseLookahead(const Plan &plan, const Schedule &schedule) {
  if (schedule.style == Style::Tiles)
    return 16;
  if (schedule.style != Style::Elementwise && schedule.style != Style::SplitColumns)
    return 0;
  if (schedule.style == Style::Elementwise && streamingAxis(plan, schedule) == schedule.axis)
    return kChunk;
  return unsigned(std::ceil(kChunk / std::max(plan.hints(plan.extents[schedule.axis]), 1.0)));
}

SmallVector<NodeId> turnedLoads(const Plan &plan, unsigned axis) {
  // Such a copy stays in the L2 cache.
  constexpr double kMostElements = 64 * 1024;
  constexpr double kFewestUses = 16;
  return llvm::filter_to_vector(unguardedLoads(plan), [&](NodeId id) {
    const Node &node = plan.nodes[id];
    Expr count = plan.count(node.axes);
    return isStrided(plan, node.exprs[0], axis) && !plan.storeOver(node.source) &&
           count.isConstant() && plan.hints(count) <= kMostElements &&
           plan.hints(plan.count(plan.allAxes() & ~node.axes)) >= kFewestUses;
  });
}

unsigned streamingAxis(const Plan &plan, const Schedule &schedule) {
  bool isLong = plan.hints(plan.extents[schedule.axis]) > 8 * kChunk;
  return isLong || schedule.axis == 0 ? schedule.axis : schedule.axis - 1;
}

bool allowsSerialLanes(const Plan &plan) {
  kernel::AxisSet scalar = plan.serial;
  for (const Node &node : plan.nodes)
    if (node.kind == Node::Kind::CheckedIndex && node.op == plan.ordered)
      scalar |= node.axes;
  return !plan.extents.empty() && (scalar & only(lastOf(plan.allAxes()))) == 0;
}

Schedule chooseSchedule(const Plan &plan, const Machine &machine) {
  if (plan.multiplies())
    return chooseProductSchedule(plan, machine);
  if (plan.attends())
    return chooseAttentionSchedule(plan, machine);
  if (plan.ordered) {
    Schedule serial{.style = Style::Serial, .chunk = kSerialChunk};
    serial.axis = plan.extents.empty() ? 0 : lastOf(plan.allAxes());
    if (allowsSerialLanes(plan))
      chooseLanes(plan, machine, serial);
    return serial;
  }
  if (plan.extents.empty())
    return {};
  Schedule schedule{.axis = lastOf(plan.allAxes())};
  if (plan.reduced == 0)
    chooseElementwise(plan, schedule);
  else
    chooseReduction(plan, machine, schedule);
  return completeSchedule(plan, machine, schedule.style, schedule.axis, schedule.tileAxis);
}

Schedule completeSchedule(const Plan &plan, const Machine &machine, Style style, unsigned axis,
                          unsigned tileAxis) {
  Schedule schedule{.style = style,
                    .axis = axis,
                    .chunk = style == Style::Tiles ? kTileChunk : kChunk,
                    .tileAxis = tileAxis};
  chooseLanes(plan, machine, schedule);
  if (schedule.style == Style::Rows || schedule.style == Style::SplitRows)
    schedule.chunk = kAddsPerLane * schedule.lanes;
  else if (schedule.style == Style::Columns)
    schedule.chunk = (rereadsInputs(plan) ? 32 : 8) * schedule.lanes;
  schedule.parts = chooseParts(plan, machine, schedule);
  schedule.bypass = outgrowsCache(plan, machine) && schedule.style != Style::Columns;
  if (memoryTraffic(plan) > kNearCacheBytes * machine.threads)
    schedule.ahead = chooseLookahead(plan, schedule);
  return schedule;
}

double estimateNanoseconds(const Plan &plan, const Schedule &schedule) {
  if (std::optional<ProductLayout> layout = ProductLayout::of(plan, schedule))
    return estimateProducts(*layout, 1);
  if (schedule.style == Style::Attention)
    return estimateAttention(AttentionLayout(plan, schedule));
  double elements = plan.hints(plan.count(plan.allAxes()));
  double memory = memoryTraffic(plan) / kBytesPerNanosecond;
  if (schedule.style == Style::Columns && plan.hints(plan.count(plan.reduced)) > 8 * kFewRows &&
      !rereadsInputs(plan))
    memory *= 2 * plan.numPasses();
  double compute = elements * bodyCost(plan, schedule).first / kElementOpsPerNanosecond;
  if (schedule.style == Style::Serial && schedule.lanes == 1)
    compute *= kStridedCost;
  double total = std::max(memory, compute) + std::min(memory, compute) / 2;
  // Several passes over a lone row cannot be shared among threads.
  bool serial = plan.kept() == 0 && plan.numPasses() > 1 && total > 4 * kMinNanosecondsPerPart;
  return serial ? 3 * total : total;
}

} // namespace thunder::cpu

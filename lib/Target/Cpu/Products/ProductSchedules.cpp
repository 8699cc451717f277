#include "ProductSchedules.h"

#include "Nibbles.h"

#include <cmath>
#include <numeric>

namespace thunder::cpu {

using kernel::Plan;
using Form = Factor::Form;

namespace {

// The packed columns take half of an L2 cache of 512 KB at most, and a tile's rows stay in the L1.
constexpr double kPackedElements = 40 * 1024;
constexpr unsigned kPanelColumns = 128;
constexpr unsigned kColumnsInPlace = 64;
constexpr double kDepthInPlace = 800;
// As many rows as the L1 cache has ways, which is what is left of it when they lie pages apart.
constexpr unsigned kStreamedDepth = 8;
constexpr unsigned kStreamedColumns = 2048;
constexpr unsigned kDottedColumns = 1024;
constexpr unsigned kDottedBytesAhead = 2048;
constexpr unsigned kNibblesAhead = 640;

// Nanoseconds on one core of an AMD EPYC with AVX2.
constexpr double kVectorFma = 0.19;
// A tile of four vectors loads less for each of them.
constexpr double kShareOfWideTile = 0.88;
constexpr double kCopy = 0.06;
constexpr double kTurn = 0.14;
constexpr double kInterleaveFewRows = 0.4;
constexpr double kGather = 0.5;
// The same where each element's place takes divisions.
constexpr double kLocate = 2;
constexpr double kTileUpdate = 0.04;
constexpr double kTileStart = 6;
constexpr double kLaneSum = 0.7;
// Of the time in f32, with the unpacking of the weights.
constexpr double kShareOfNibbles = 0.7;
// For a row of a tile to go on with its next run.
constexpr double kRunStart = 0.3;
// An element from memory and from the L3 cache, where nothing hides the wait.
constexpr double kFetch = 0.33;
constexpr double kRefetch = 0.08;
// So many instructions on a vector go on while it is being copied.
constexpr unsigned kHiddenInCopy = 6;
constexpr double kWidestStep = 8;
constexpr size_t kMostProducts = 3;
constexpr double kCrowding = 1.3;
constexpr double kCachedElements = 64 * 1024;

double roundUp(double value, double multiple) { return std::ceil(value / multiple) * multiple; }

bool hasWideTiles(const Schedule &s) { return s.tailLanes == 16 && s.lanes == 4 * s.tailLanes; }

/// Into blocks of at most `most`, as even as multiples of `granule` allow.
unsigned evenBlock(double length, double most, unsigned granule) {
  length = std::max(length, 1.0);
  return unsigned(roundUp(length / std::ceil(length / most), granule));
}

double multiplyingTime(const ProductLayout &layout, const Product &product, double rows,
                       double columns) {
  const Schedule &s = layout.schedule;
  const kernel::Hints &hints = layout.plan->hints;
  double depth = hints(layout.depth);
  double padded = roundUp(rows, s.rows) * roundUp(columns, s.style == Style::Dots ? 4 : s.lanes);
  double arithmetic = padded * depth / s.tailLanes * kVectorFma;
  if (hasWideTiles(s))
    arithmetic *= kShareOfWideTile;
  double tiles = padded / (s.rows * s.lanes) * std::ceil(depth / std::max(s.depth, 1U));
  double updates = tiles * (kTileStart + s.rows * s.lanes * kTileUpdate);
  double wide = columns * depth;
  double tall = rows * depth;
  // The larger factor is usually a weight from memory, and the smaller one has just been computed.
  auto fetch = [&](const Factor &factor, const Factor &other) {
    auto elements = [&](const Factor &of, const Factor &beside) {
      const std::vector<kernel::Node> &nodes = layout.plan->nodes;
      kernel::AxisSet own = nodes[of.value].axes & ~(nodes[beside.value].axes & layout.batch);
      return hints(layout.plan->count(own | layout.plan->reduced)) / s.terms;
    };
    double share = double(factor.bytes) / sizeof(float);
    double own = elements(factor, other);
    return share * (own * share <= kCachedElements  ? 0
                    : own > elements(other, factor) ? kFetch
                                                    : kRefetch);
  };
  // Windows overlap, so they are in the cache.
  const Expr &wideOffset = layout.plan->nodes[product.wide.load].exprs[0];
  // The lines of a weight that is reordered on its way in lie far apart.
  bool gathersWindows =
      product.wide.form == Form::Gathered &&
      hints(strideAlong(*layout.plan, wideOffset, s.axis).value_or(1)) <= kWidestStep;
  double wideFetch = gathersWindows || product.wide.form == Form::Runs
                         ? 0
                         : wide * fetch(product.wide, product.tall);
  double tallFetch = product.tall.form == Form::Runs ? 0 : tall * fetch(product.tall, product.wide);
  if (int64_t run = layout.runOf(product.tall))
    updates += (padded / s.lanes * kRunStart + rows * kLocate) * depth / double(run);
  auto making = [&](const Factor &factor, unsigned hidden) {
    return (std::max(factor.cost, hidden) - hidden) * s.terms * kVectorFma / s.tailLanes;
  };
  auto gathering = [](const Factor &of) {
    return of.form == Form::Strided || of.form == Form::Gathered ? kGather : kLocate;
  };
  double interleaving = hasWideTiles(s) ? kInterleaveFewRows : kTurn;
  double tallPacking = !layout.packs(product.tall)
                           ? 0
                           : tall * (making(product.tall, kHiddenInCopy) +
                                     (product.tall.deep == 1     ? kCopy
                                      : product.tall.across == 1 ? interleaving
                                                                 : gathering(product.tall)));
  if (s.style != Style::Panels) {
    double work =
        s.style == Style::Dots ? 1.2 * arithmetic + padded * kLaneSum : 1.1 * arithmetic + updates;
    if (s.nibbles != 0)
      work *= kShareOfNibbles;
    else
      work += wide * std::ceil(rows / s.rows) * making(product.wide, 0);
    // Only the wide factor is prefetched, so the wait for the tall one is never hidden.
    return std::max(work, wideFetch) + tallFetch + tallPacking;
  }
  bool isTurned = product.wide.deep == 1 || gathersWindows;
  double packing = wide * (product.wide.across == 1 ? kCopy
                           : isTurned               ? kTurn
                                                    : gathering(product.wide));
  // Prefetching hides the wait for long lines, and little of that for a strip's short ones.
  double waiting = wideFetch * (product.wide.across == 1 ? 0.5 : 0.7);
  if (layout.findsPanels(product.wide))
    std::tie(packing, waiting) = std::pair(0, wideFetch * 0.1);
  waiting += tallFetch * 0.25;
  packing += wide * making(product.wide, kHiddenInCopy) + tallPacking;
  if (layout.packs(product.tall) && product.tall.deep != 1)
    waiting += tallFetch * (columns < kPanelColumns ? 1.5 : 0.1);
  return std::max(arithmetic + updates + waiting, tallFetch + wideFetch) + packing;
}

/// Fills in the tile and the blocks of a style, if it suits the factors.
bool shapeTiles(const ProductLayout &layout, const Machine &machine, Schedule &s) {
  const kernel::Hints &hints = layout.plan->hints;
  // Half of the registers' multiply-adds would wait for each other with fewer sums than this.
  unsigned tallest = s.tailLanes == 16 ? 8 : 6;
  double rows = layout.rows.isConstant() ? hints(layout.rows) : std::max(hints(layout.rows), 6.0);
  double columns = hints(layout.columns);
  s.lanes = layout.columns.isConstant() && columns <= 16 ? 16 : std::max(2 * s.tailLanes, 16U);
  s.rows = evenBlock(rows, tallest, 1);
  bool isCached = columns * hints(layout.depth) <= kCachedElements / 8;
  auto all = [&](auto holds) { return llvm::all_of(layout.products, holds); };
  if (s.style == Style::Dots) {
    s.rows = evenBlock(rows, 3, 1);
    s.lanes = s.tailLanes * (s.rows == 1 ? 2 : 1);
    int64_t bytes = layout.products.front().wide.bytes;
    s.nibbles = machine.mostTerms(DType::BF16) == 2 && hasOnlyNibbles(layout);
    // The processor's own prefetcher is the fastest, and follows streams that lie far apart.
    s.apart = !isCached && all([](const Product &p) { return p.wide.form == Form::Strided; });
    if (!isCached && s.apart == 0)
      s.ahead = s.nibbles != 0 ? kNibblesAhead : kDottedBytesAhead / bytes;
    s.chunk = kDottedColumns;
    return all([&](const Product &p) {
      // Joining terms costs more than it saves where each word is used so few times.
      return p.tall.deep == 1 && p.wide.deep == 1 && (s.terms == 1 || p.wide.holdsWords);
    });
  }
  if (s.style == Style::Streams) {
    s.depth = isCached ? 128 : kStreamedDepth;
    s.chunk = kStreamedColumns;
    // The processor's own prefetcher gets going only on longer runs.
    s.ahead = isCached || columns * double(layout.products.front().wide.bytes) >=
                              kStreamedColumns * sizeof(float)
                  ? 0
                  : 2 * kStreamedDepth;
    return s.terms == 1 && all([](const Product &p) { return p.wide.across == 1; });
  }
  bool isPacked = all([](const Product &p) { return p.wide.form == Form::Packed; });
  unsigned wideLanes = 4 * s.tailLanes;
  if (isPacked ? layout.products.front().wide.panel == wideLanes && s.tailLanes == 16
               : machine.isIntelWithAvx512 &&
                     roundUp(columns, wideLanes) * kShareOfWideTile < roundUp(columns, s.lanes)) {
    s.lanes = wideLanes;
    s.rows = roundUp(rows, 5) < 0.95 * roundUp(rows, 6) ? 5 : evenBlock(rows, 6, 1);
  }
  // Packing a tall factor has to pay off over more columns.
  bool packsTall = !all([&](const Product &p) { return !layout.packs(p.tall); });
  s.spread = machine.isIntelWithAvx512;
  s.chunk = kPanelColumns * (packsTall ? 2 : 1);
  if (layout.columns.isConstant())
    s.chunk = evenBlock(columns, 1.25 * s.chunk, std::max(s.lanes, 2 * s.tailLanes));
  double deepest = std::max(kPackedElements / s.chunk, 256.0);
  if (isPacked) {
    // Nothing is copied, so a task can be narrow and go deep without storing its sums.
    s.chunk = std::min(s.chunk, kColumnsInPlace);
    deepest = kDepthInPlace;
  }
  s.depth = layout.depth.isConstant() ? evenBlock(hints(layout.depth), deepest, 8)
                                      : unsigned(deepest) / 64 * 64;
  // A block ends where a run does.
  if (auto run = unsigned(layout.products.front().tall.run); run != 0 && run < 2 * deepest)
    s.depth = evenBlock(hints(layout.depth), deepest, std::lcm(run, 8U));
  return true;
}

} // namespace

double estimateProducts(const ProductLayout &layout, unsigned threads) {
  const Plan &plan = *layout.plan;
  auto largestBlock = [&](const Expr &length, const Expr &blocks, int64_t granule) {
    double whole = plan.hints(length);
    return std::min(whole, roundUp(whole / std::max(plan.hints(blocks), 1.0), double(granule)));
  };
  double rows = largestBlock(layout.rows, layout.rowBlocks(), layout.rowGranule());
  double columns = largestBlock(layout.columns, layout.columnBlocks(), layout.columnGranule());
  double task = kTileStart;
  bool scatters = !plan.stores.empty() &&
                  kernel::isStrided(plan, plan.stores.front().offset, layout.schedule.axis);
  double finishing = layout.turnsResults ? kTurn : scatters ? kGather : kTileUpdate;
  for (const Product &product : layout.products)
    task += multiplyingTime(layout, product, rows, columns) + finishing * rows * columns;
  double tasks = plan.hints(plan.count(layout.batch) * layout.rowBlocks() * layout.columnBlocks());
  // Blocks of wide tiles differ much, and a thread that takes several gets some of each.
  if (hasWideTiles(layout.schedule) && layout.schedule.chunk > layout.schedule.lanes &&
      tasks > threads)
    task *= plan.hints(layout.columns) / (columns * plan.hints(layout.columnBlocks()));
  // Each further product adds its sums, and perhaps its panels, to what must stay in the caches.
  const Product &first = layout.products.front();
  bool crowds = layout.products.size() > kMostProducts ||
                (layout.schedule.style == Style::Panels &&
                 llvm::any_of(layout.products, [&](const Product &other) {
                   return other.wide.value != first.wide.value;
                 }));
  return task * std::ceil(tasks / threads) * (crowds ? kCrowding : 1);
}

SmallVector<Schedule> productSchedules(const Plan &plan, const Machine &machine) {
  SmallVector<Schedule> found;
  SmallVector<double> times;
  // Rounding errors must not settle a tie.
  auto isShorter = [](double time, double other) { return time < 0.999 * other; };
  auto consider = [&](ProductLayout layout) {
    Schedule best = layout.schedule;
    double shortest = INFINITY;
    // Every way to deal the threads out over rows and columns, or to leave them to the batch.
    for (unsigned parts = 1; parts <= machine.threads; ++parts)
      for (unsigned columnParts : {1U, machine.threads / parts}) {
        layout.schedule.parts = parts;
        layout.schedule.columnParts = columnParts;
        if (double time = estimateProducts(layout, machine.threads); isShorter(time, shortest)) {
          shortest = time;
          best = layout.schedule;
        }
      }
    double *slower = llvm::find_if(times, [&](double time) { return isShorter(shortest, time); });
    found.insert(found.begin() + (slower - times.begin()), best);
    times.insert(slower, shortest);
  };
  for (unsigned columns : kernel::axesIn(plan.kept()))
    for (unsigned rows : kernel::axesIn(plan.allAxes()))
      for (Style style : {Style::Panels, Style::Streams, Style::Dots}) {
        // A packed weight has settled the terms, whatever the machine.
        for (unsigned terms : {4U, 2U, 1U}) {
          Schedule schedule{.style = style,
                            .axis = columns,
                            .tailLanes = machine.vectorBits / 32,
                            .tileAxis = rows,
                            .terms = terms};
          std::optional<ProductLayout> layout = ProductLayout::of(plan, schedule);
          if (!layout || !shapeTiles(*layout, machine, schedule))
            continue;
          const Product &first = layout->products.front();
          if (terms > machine.mostTerms(first.microkernel.tall) && first.wide.form != Form::Packed)
            continue;
          layout->schedule = schedule;
          consider(*layout);
          break;
        }
      }
  return found;
}

Schedule chooseProductSchedule(const Plan &plan, const Machine &machine) {
  SmallVector<Schedule> found = productSchedules(plan, machine);
  return found.empty() ? Schedule() : found.front();
}

} // namespace thunder::cpu

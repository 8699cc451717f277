// The schedules that a tuner times beside a kernel's own. Each differs from it in one choice.

#include "Target/Cpu/Products/ProductSchedules.h"

namespace thunder::cpu {
namespace {

constexpr size_t kMostOtherLayouts = 4;

class Neighbours {
public:
  Neighbours(const kernel::Plan &plan, const Machine &machine, const Schedule &own)
      : plan(plan), machine(machine), own(own) {}

  void add(const Schedule &schedule) {
    if (isValid(schedule, plan))
      found.push_back(schedule);
  }

  void vary(unsigned Schedule::*field, std::initializer_list<unsigned> values) {
    for (unsigned value : values) {
      Schedule changed = own;
      changed.*field = value;
      add(changed);
    }
  }

  /// A block that is longer than its axis would do the same as any other such.
  void varyBlock(unsigned Schedule::*field, const Expr &length, unsigned granule,
                 std::initializer_list<double> factors) {
    for (double factor : factors) {
      auto size = unsigned(llvm::alignTo(uint64_t(std::ceil(own.*field * factor)), granule));
      if (std::min(size, own.*field) < plan.hints(length))
        vary(field, {size});
    }
  }

  void addForLoops() {
    addStyle();
    if (own.style != Style::Serial || allowsSerialLanes(plan))
      addLanes();
    unsigned ahead = own.ahead != 0 ? own.ahead : chooseLookahead(plan, own);
    vary(&Schedule::ahead, {0, ahead});
    if (machine.threads > 1)
      vary(&Schedule::parts, {1, machine.threads, 4 * machine.threads});
    // A row's chunk bounds the error of its sum.
    if (own.style != Style::Rows && own.style != Style::SplitRows)
      varyBlock(&Schedule::chunk, plan.extents[own.axis], own.lanes, {0.25, 4});
    if (own.ahead != 0)
      vary(&Schedule::ahead, {ahead / 2, 2 * ahead});
    // Never on: a kernel timed alone would gain by leaving the next one to fetch its results.
    vary(&Schedule::bypass, {0});
  }

  void addForProducts() {
    ProductLayout layout = *ProductLayout::of(plan, own);
    SmallVector<Schedule> layouts = productSchedules(plan, machine);
    for (const Schedule &other : ArrayRef(layouts).take_front(kMostOtherLayouts))
      add(other);
    addTileShapes(layout);
    for (auto [parts, columnParts] :
         {std::pair(1U, 1U), {machine.threads, 1}, {1, machine.threads}}) {
      Schedule dealt = own;
      dealt.parts = parts;
      dealt.columnParts = columnParts;
      add(dealt);
    }
    varyBlock(&Schedule::chunk, layout.columns, layout.columnGranule(), {0.5, 2});
    if (own.style != Style::Dots)
      varyBlock(&Schedule::depth, layout.depth, own.style == Style::Panels ? 8 : 4, {0.5, 2});
    unsigned ahead = own.ahead != 0 ? 2 * own.ahead : own.style == Style::Dots ? 128 : 16;
    vary(&Schedule::ahead, {0, ahead});
    vary(&Schedule::spread, {0, 1});
    if (own.style == Style::Dots) {
      Schedule other = own;
      other.apart = own.apart == 0;
      other.ahead = other.apart != 0 ? 0 : 4 * ahead;
      add(other);
    }
  }

  void addForAttention() {
    varyBlock(&Schedule::chunk, plan.extents[own.axis], own.lanes, {0.5, 2});
    vary(&Schedule::parts, {1, machine.threads});
    vary(&Schedule::rows, {own.rows / 2, own.rows + own.rows / 2});
  }

  SmallVector<Schedule> found;

private:
  void addStyle() {
    auto restyle = [&](Style style, unsigned tileAxis = 0) {
      Schedule other = completeSchedule(plan, machine, style, own.axis, tileAxis);
      other.bypass &= own.bypass;
      add(other);
    };
    if (own.style == Style::Tiles)
      restyle(Style::Elementwise);
    else if (std::optional<unsigned> across = tileAxisOf(plan))
      restyle(Style::Tiles, *across);
    if (own.style == Style::Columns || own.style == Style::SplitColumns)
      restyle(own.style == Style::Columns ? Style::SplitColumns : Style::Columns);
    else if (own.style == Style::SplitRows)
      restyle(Style::Rows);
    else if (own.style == Style::Rows && plan.hints(plan.count(plan.reduced)) > own.chunk &&
             machine.threads > 1)
      restyle(Style::SplitRows);
  }

  void addLanes() {
    for (unsigned copies : {1, 2, 4, 8}) {
      Schedule changed = own;
      changed.lanes = own.tailLanes * copies;
      bool followsLanes =
          own.style == Style::Rows || own.style == Style::SplitRows || own.style == Style::Columns;
      changed.chunk = followsLanes ? own.chunk / own.lanes * changed.lanes
                                   : unsigned(llvm::alignTo(own.chunk, changed.lanes));
      if (changed.lanes < 2 * plan.hints(plan.extents[own.axis]))
        add(changed);
    }
  }

  /// The tiles whose sums fill most of the registers, or all that a short product has rows for.
  void addTileShapes(const ProductLayout &layout) {
    constexpr unsigned kSumsOfDottedRow = 4;
    unsigned registers = machine.vectorBits == 512 ? 28 : 12;
    auto rows = unsigned(std::clamp(plan.hints(layout.rows), 1.0, 16.0));
    for (unsigned vectors : {2, 4, 1}) {
      unsigned most = registers / vectors / (own.style == Style::Dots ? kSumsOfDottedRow : 1);
      for (unsigned height : {most, most - most / 4, most / 2}) {
        Schedule tile = own;
        tile.lanes = own.tailLanes * vectors;
        tile.rows = std::min(height, rows);
        tile.chunk = unsigned(llvm::alignTo(own.chunk, tile.lanes));
        if (vectors > 1 || own.style == Style::Dots)
          add(tile);
      }
    }
  }

  const kernel::Plan &plan;
  const Machine &machine;
  const Schedule &own;
};

} // namespace

SmallVector<Schedule> candidateSchedules(const kernel::Plan &plan, const Machine &machine,
                                         const Schedule &own) {
  if (plan.extents.empty() || plan.stores.empty())
    return {};
  Neighbours neighbours(plan, machine, own);
  if (isForProducts(own.style))
    neighbours.addForProducts();
  else if (own.style == Style::Attention)
    neighbours.addForAttention();
  else
    neighbours.addForLoops();
  return neighbours.found;
}

} // namespace thunder::cpu

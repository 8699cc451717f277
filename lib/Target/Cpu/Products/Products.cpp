// Matrix products. A task takes a block of the result through the depth, a strip of rows at a time,
// and computes whatever follows the products while each strip's sums are still in the cache.

#include "ProductTiles.h"
#include "Target/Cpu/Emit/Styles.h"

#include "thunder/Codegen/Accumulators.h"

namespace thunder::cpu {

using namespace codegen;

namespace {

// Keeps the rows of sums out of each other's cache sets.
constexpr int64_t kPadding = 16;

Matrix reserveMatrix(PhaseEmitter &phase, const Expr &lines, int64_t length) {
  int64_t pitch = length + kPadding;
  return {phase.reserveScratch(lines * pitch * int64_t(sizeof(float))), phase.ir.index(pitch),
          phase.ir.index(1)};
}

Matrix turned(PhaseEmitter &phase, const ProductLayout &layout, const Matrix &sums, Range strip,
              Range columns) {
  Ir &ir = phase.ir;
  Matrix result = reserveMatrix(phase, phase.schedule.chunk, layout.stripRows());
  ir.loop(ir.index(0), strip.size(), kTransposeBlock, [&](Val row) {
    ir.loop(ir.index(0), columns.size(), kTransposeBlock, [&](Val column) {
      Vals block = llvm::map_to_vector<4>(llvm::seq(kTransposeBlock), [&](int64_t i) {
        return load(sums.at(row + i, column), ir.builder.getF32Type(), kTransposeBlock);
      });
      for (auto [i, line] : llvm::enumerate(transposeBlock(block)))
        store(result.at(column + i, row), line);
    });
  });
  return result;
}

/// Computes and stores the outputs for a strip whose sums are complete.
void finishStrip(PhaseEmitter &phase, const ProductLayout &layout, const Evaluator &task,
                 SmallVector<Matrix> sums, Range strip, Range columns) {
  const kernel::Plan &plan = phase.plan;
  Ir &ir = phase.ir;
  kernel::AxisSet lineAxes = layout.rowAxes;
  unsigned axis = phase.schedule.axis;
  Range lines = strip;
  Range along = columns;
  if (layout.turnsResults) {
    for (Matrix &each : sums)
      each = turned(phase, layout, each, strip, columns);
    lineAxes = kernel::only(std::exchange(axis, phase.schedule.tileAxis));
    std::swap(lines, along);
  }
  auto roots = llvm::map_to_vector(plan.stores, [](const kernel::Store &s) { return s.value; });
  unsigned lanes = 2 * phase.schedule.tailLanes;
  Val wholeEnd = along.begin + (along.size() & -int64_t(lanes));

  ir.loop(lines.begin, lines.end, 1, [&](Val line) {
    Evaluator inLine = task;
    inLine.bindLinear(lineAxes, line);
    inLine.hoist(roots);
    auto finishVector = [&](Val first, unsigned count, Val mask) {
      Evaluator at = inLine;
      at.bindLanes(first, {axis, count, mask});
      for (auto [product, own] : llvm::zip(layout.products, sums))
        at.define(product.sum,
                  load(own.at(line - lines.begin, first - along.begin),
                       memoryType(ir.builder.getContext(), plan.nodes[product.sum].dtype), count,
                       mask));
      for (kernel::NodeId root : roots)
        at.value(root);
      emitStoresAlong(plan, plan.kept(), at);
    };
    ir.loop(along.begin, wholeEnd, lanes, [&](Val first) { finishVector(first, lanes, {}); });
    if (mod(plan.extents[axis], lanes) != 0)
      ir.loop(wholeEnd, along.end, lanes / 2, [&](Val first) {
        bool isWhole = mod(plan.extents[axis], lanes / 2) == 0;
        finishVector(first, lanes / 2, isWhole ? Val() : lanesBefore(along.end - first, lanes / 2));
      });
  });
}

void emitTask(PhaseEmitter &phase, const ProductLayout &layout, const Evaluator &task, Range rows,
              Range columns) {
  Ir &ir = phase.ir;
  const Schedule &schedule = phase.schedule;
  int64_t stripRows = layout.stripRows();
  bool isOneBlock = schedule.depth == 0 || (schedule.depth - layout.depth).isNonNegative();
  Expr keptRows = isOneBlock
                      ? stripRows
                      : min(ceilDiv(layout.rows, stripRows) * stripRows, layout.mostRowsOfTask());
  SmallVector<TileMultiplier, 2> multipliers;
  SmallVector<Matrix> allSums;
  for (const Product &product : layout.products) {
    multipliers.emplace_back(phase, layout, product, task, rows, columns);
    allSums.push_back(reserveMatrix(phase, keptRows, schedule.chunk));
  }

  Val depth = phase.outside.index(layout.depth);
  auto emitBlock = [&](Range depths) {
    for (auto [number, multiplier] : llvm::enumerate(multipliers))
      multiplier.beginBlock(depths, ArrayRef(multipliers).take_front(number));
    ir.loop(rows.begin, rows.end, stripRows, [&](Val first) {
      Range strip{first, smaller(first + stripRows, rows.end)};
      SmallVector<Matrix> sums = allSums;
      for (auto [multiplier, own] : llvm::zip(multipliers, sums)) {
        if (!isOneBlock)
          own.base = own.at(first - rows.begin, ir.index(0));
        multiplier.multiply(strip, own);
      }
      ir.when(equal(depths.end, depth),
              [&] { finishStrip(phase, layout, task, sums, strip, columns); });
    });
  };
  if (isOneBlock)
    return emitBlock({ir.index(0), depth});
  // With no depth at all, one empty block gives the zeros.
  ir.loop(ir.index(0), larger(depth, ir.index(1)), schedule.depth,
          [&](Val first) { emitBlock({first, smaller(first + schedule.depth, depth)}); });
}

} // namespace

Range blockOf(PhaseEmitter &phase, Val number, const Expr &blocks, const Expr &length,
              int64_t granule) {
  Val end = phase.outside.index(length);
  if (blocks == 1)
    return {phase.ir.index(0), end};
  auto start = [&](Val block) {
    Val granules = block * phase.outside.index(ceilDiv(length, granule));
    return arith(Arith::UnsignedDiv, granules, phase.outside.index(blocks)) * granule;
  };
  return {start(number), smaller(start(number + 1), end)};
}

void emitProducts(Kernel &kernel) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `readSchedule` has checked it
  ProductLayout layout = *ProductLayout::of(kernel.plan, kernel.schedule);
  Expr rowBlocks = layout.rowBlocks();
  Expr columnBlocks = layout.columnBlocks();
  PhaseEmitter phase =
      mainPhase(kernel, kernel.plan.count(layout.batch) * rowBlocks * columnBlocks);
  phase.forEachTask([&](Evaluator &task, Val number) {
    Range columns = blockOf(phase, phase.outside.takeDigit(number, columnBlocks), columnBlocks,
                            layout.columns, layout.columnGranule());
    Range rows = blockOf(phase, phase.outside.takeDigit(number, rowBlocks), rowBlocks, layout.rows,
                         layout.rowGranule());
    task.bindLinear(layout.batch, number);
    phase.ir.when((rows.begin < rows.end) & (columns.begin < columns.end),
                  [&] { emitTask(phase, layout, task, rows, columns); });
  });
}

} // namespace thunder::cpu

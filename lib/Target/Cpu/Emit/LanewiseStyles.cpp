// The styles in which lanes never meet: elementwise, tiles, columns and serial.

#include "Styles.h"
#include "VectorLoop.h"

#include "thunder/Codegen/Accumulators.h"

namespace thunder::cpu {

using namespace codegen;
using kernel::AxisSet;
using kernel::NodeId;
using kernel::only;

namespace {

constexpr int64_t kTileRows = 64;
// Keeps the rows of a tile out of each other's cache sets.
constexpr int64_t kTilePadding = 16;
// Few enough additions for f32 to stay accurate.
constexpr int64_t kShortColumn = 256;

/// A tile of one input, turned so that its rows run along the vector axis.
struct Tile {
  PhaseEmitter &phase;
  const kernel::Node &source;
  Val memory;
  Val firstRow;
  Val firstColumn;

  int64_t pitch() const { return phase.schedule.chunk + kTilePadding; }
  Type element() const { return memoryType(phase.ir.builder.getContext(), source.dtype); }

  Val place(Val row, Val column) const {
    return advance(memory, element(), (row - firstRow) * pitch() + (column - firstColumn));
  }

  Val address(Evaluator at, Val row, Val column) const {
    at.bind(phase.schedule.tileAxis, row);
    at.bind(phase.schedule.axis, column);
    return advance(phase.arguments.inputs[source.source], element(), at.index(source.exprs[0]));
  }

  Val read(const Evaluator &at, Val row, Val column, unsigned count) const {
    return load(address(at, row, column), element(), count);
  }

  void fill(const Evaluator &at, Val rowEnd, Val columnEnd) const {
    Ir &ir = phase.ir;
    // Whole registers take fewer shuffles for each element.
    int64_t side = phase.schedule.tailLanes == 16 && byteWidth(source.dtype) == 4 &&
                           phase.plan.hints(min(phase.plan.extents[phase.schedule.axis],
                                                phase.plan.extents[phase.schedule.tileAxis])) >= 128
                       ? 2 * kTransposeBlock
                       : kTransposeBlock;
    auto copyBlock = [&](Val row, Val column) {
      Vals columns;
      for (int64_t i = 0; i < side; ++i)
        columns.push_back(read(at, row, column + i, side));
      for (auto [i, turned] : llvm::enumerate(transposeBlock(columns)))
        store(place(row + i, column), turned);
    };
    auto copyEdge = [&](Val row, Val column) {
      ir.loop(column, smaller(column + side, columnEnd), 1, [&](Val j) {
        ir.loop(row, smaller(row + side, rowEnd), 1,
                [&](Val i) { store(place(i, j), read(at, i, j, 1)); });
      });
    };
    ir.loop(firstColumn, columnEnd, side, [&](Val column) {
      ir.loop(firstRow, rowEnd, side, [&](Val row) {
        // Two narrow blocks cover a cache line of each of their columns.
        bool isNarrow = side == kTransposeBlock;
        for (int64_t i = 0; phase.schedule.ahead != 0 && i < (isNarrow ? side / 2 : side); ++i)
          prefetch(address(at, row,
                           column + ((row >> 1) & (isNarrow ? 4 : 0)) + (i + phase.schedule.ahead)),
                   /*soon=*/false);
        ir.when((row + side <= rowEnd) & (column + side <= columnEnd),
                [&] { copyBlock(row, column); }, [&] { copyEdge(row, column); });
      });
    });
  }
};

/// A copy of an operand in the workspace, contiguous along the vector axis.
class TurnedOperand {
public:
  /// Emits the phase that makes it.
  TurnedOperand(Kernel &kernel, NodeId id) : id(id), dtype(kernel.plan.nodes[id].dtype) {
    const kernel::Plan &plan = kernel.plan;
    unsigned axis = kernel.schedule.axis;
    AxisSet others = plan.nodes[id].axes & ~only(axis);
    Expr pitch = ceilDiv(plan.extents[axis], kTilePadding) * kTilePadding;
    Expr elements = plan.count(others) * pitch;
    offset = kernel.workspace.reserve(elements * byteWidth(dtype)) +
             (plan.position(others) * pitch + kernel::axisVariable(axis)) * byteWidth(dtype);
    PhaseEmitter phase(kernel, plan.count(others), elements, plan.hints(elements) / 2);
    phase.forEachTask([&](Evaluator &line, Val task) {
      line.bindLinear(others, task);
      phase.ir.loop(phase.ir.index(0), line.index(plan.extents[axis]), 1, [&](Val position) {
        Evaluator at = line;
        at.bind(axis, position);
        store(place(phase, at), at.fetch(id));
      });
    });
  }

  void standIn(PhaseEmitter &phase) const {
    phase.outside.supply(id, [this, &phase](Evaluator &at) {
      Type element = memoryType(phase.ir.builder.getContext(), dtype);
      return fromMemory(load(place(phase, at), element, at.lanes().count, at.lanes().mask), dtype);
    });
  }

private:
  Val place(PhaseEmitter &phase, Evaluator &at) const {
    return advance(phase.workspaceAt(0), phase.ir.builder.getI8Type(), at.index(offset));
  }

  NodeId id;
  DType dtype;
  /// In bytes.
  Expr offset;
};

/// Reduces the static `axes` in nested loops, of which the last is unrolled if it is short.
Vals reduceNested(PhaseEmitter &phase, const Pass &pass, Evaluator &at, ArrayRef<unsigned> axes,
                  Vals state) {
  if (axes.empty())
    return pass.step(at, state);
  auto step = [&](Val position, const Vals &carried) {
    Evaluator inner = at;
    inner.bind(axes.front(), position);
    return reduceNested(phase, pass, inner, axes.drop_front(), carried);
  };
  int64_t extent = phase.plan.extents[axes.front()].constantTerm();
  if (axes.size() > 1 || extent >= kTransposeBlock)
    return phase.ir.loop(phase.ir.index(0), phase.ir.index(extent), 1, state, step);
  for (int64_t position : llvm::seq(extent))
    state = step(phase.ir.index(position), state);
  return state;
}

SmallVector<NodeId> storedValues(const kernel::Plan &plan) {
  return llvm::map_to_vector(plan.stores, [](const kernel::Store &store) { return store.value; });
}

} // namespace

void emitLanewise(Kernel &kernel, AxisSet axes, unsigned axis, const Expr &elements,
                  double nanoseconds, ArrayRef<NodeId> roots,
                  llvm::function_ref<void(PhaseEmitter &, Evaluator &)> body) {
  AxisSet outer = axes & ~only(axis);
  Expr tasks = axes == 0 ? 1 : kernel.plan.count(outer) * VectorLoop::numChunks(kernel, axis);
  SmallVector<TurnedOperand> turned;
  if (kernel.schedule.style == Style::Columns)
    for (NodeId id : turnedLoads(kernel.plan, axis))
      turned.emplace_back(kernel, id);
  PhaseEmitter phase(kernel, tasks, elements, nanoseconds);
  for (const TurnedOperand &operand : turned)
    operand.standIn(phase);
  phase.forEachTask([&](Evaluator &evaluator, Val task) {
    if (axes == 0)
      return body(phase, evaluator);
    VectorLoop loop(phase, axis);
    Val chunk = phase.outside.takeDigit(task, loop.chunks);
    evaluator.bindLinear(outer, task);
    loop.walk(evaluator, chunk, roots, [&](Evaluator &inner) { body(phase, inner); });
  });
}

void emitElementwise(Kernel &kernel) {
  const kernel::Plan &plan = kernel.plan;
  // A tiny last axis is unrolled inside the vector loop, which settles the branches on it.
  unsigned last = plan.extents.size() - 1;
  bool unrolls = kernel.schedule.axis + 1 == last && plan.extents[last].isConstant() &&
                 plan.extents[last].constantTerm() < kTransposeBlock;
  AxisSet axes = plan.allAxes() & ~(unrolls ? only(last) : 0);
  emitLanewise(kernel, axes, kernel.schedule.axis, plan.count(plan.allAxes()),
               estimateNanoseconds(plan, kernel.schedule), storedValues(plan),
               [&](PhaseEmitter &phase, Evaluator &evaluator) {
                 Pass pass(phase.ir, plan, 0);
                 if (!unrolls) {
                   pass.step(evaluator, {});
                   if (axes != 0)
                     phase.prefetchInputs(evaluator, streamingAxis(plan, kernel.schedule),
                                          kernel.schedule.ahead);
                   return;
                 }
                 evaluator.hoist(pass.roots);
                 for (int64_t position : llvm::seq(plan.extents[last].constantTerm())) {
                   Evaluator inner = evaluator;
                   inner.bind(last, phase.ir.index(position));
                   inner.assume(last, position, position + 1);
                   pass.step(inner, {});
                 }
               });
}

void emitTiles(Kernel &kernel) {
  const kernel::Plan &plan = kernel.plan;
  const Schedule &schedule = kernel.schedule;
  AxisSet outer = plan.allAxes() & ~only(schedule.axis) & ~only(schedule.tileAxis);
  Expr bands = ceilDiv(plan.extents[schedule.tileAxis], kTileRows);
  PhaseEmitter phase =
      mainPhase(kernel, plan.count(outer) * bands * VectorLoop::numChunks(kernel, schedule.axis));
  VectorLoop loop(phase, schedule.axis);
  Pass pass(phase.ir, plan, 0);
  phase.forEachTask([&](Evaluator &evaluator, Val task) {
    Val chunk = phase.outside.takeDigit(task, loop.chunks);
    Val firstRow = phase.outside.takeDigit(task, bands) * kTileRows;
    Val firstColumn = chunk * schedule.chunk;
    evaluator.bindLinear(outer, task);
    Val rowEnd = smaller(firstRow + kTileRows, evaluator.index(plan.extents[schedule.tileAxis]));
    Val columnEnd =
        smaller(firstColumn + schedule.chunk, evaluator.index(plan.extents[schedule.axis]));

    for (NodeId id : transposedLoads(plan, schedule.tileAxis)) {
      Tile tile{phase, plan.nodes[id], {}, firstRow, firstColumn};
      tile.memory = phase.reserveScratch(kTileRows * tile.pitch() * byteWidth(tile.source.dtype));
      tile.fill(evaluator, rowEnd, columnEnd);
      evaluator.supply(id, [tile, &schedule](Evaluator &at) {
        Val address = tile.place(at.index(kernel::axisVariable(schedule.tileAxis)),
                                 at.index(kernel::axisVariable(schedule.axis)));
        Val loaded = load(address, tile.element(), at.lanes().count, at.lanes().mask);
        return fromMemory(loaded, tile.source.dtype);
      });
    }
    phase.ir.loop(firstRow, rowEnd, 1, [&](Val row) {
      Evaluator inRow = evaluator;
      inRow.bind(schedule.tileAxis, row);
      loop.walk(inRow, chunk, pass.roots, [&](Evaluator &inner) {
        pass.step(inner, {});
        phase.prefetchInputs(inner, schedule.tileAxis, schedule.ahead / 4);
      });
    });
  });
}

void emitColumns(Kernel &kernel) {
  const kernel::Plan &plan = kernel.plan;
  Expr length = plan.count(plan.reduced);
  bool isShort = length.isConstant() && length.constantTerm() <= kShortColumn;
  auto reduceColumns = [&](PhaseEmitter &phase, Evaluator &evaluator) {
    for (unsigned number : llvm::seq(plan.numPasses())) {
      Pass pass(phase.ir, plan, number);
      const Accumulators &sums = pass.accumulators;
      evaluator.hoist(pass.roots);
      Vals zero = sums.identity(evaluator.lanes().count);
      auto reduceRun = [&](Val begin, Val end) {
        return phase.ir.loop(begin, end, 1, zero, [&](Val position, const Vals &state) {
          Evaluator inner = evaluator;
          inner.bindLinear(plan.reduced, position);
          return pass.step(inner, state);
        });
      };
      auto addRun = [&](Val begin, const Vals &total) {
        Val end = smaller(begin + kShortColumn, evaluator.index(length));
        return sums.combine(total, sums.widen(reduceRun(begin, end)));
      };
      Val first = phase.ir.index(0);
      Val last = evaluator.index(length);
      sums.finish(isShort ? reduceNested(phase, pass, evaluator, kernel::axesIn(plan.reduced), zero)
                          : phase.ir.loop(first, last, kShortColumn, sums.widen(zero), addRun),
                  evaluator);
    }
    emitStoresAlong(plan, plan.kept(), evaluator);
  };
  emitLanewise(kernel, plan.kept(), kernel.schedule.axis, plan.count(plan.allAxes()),
               estimateNanoseconds(plan, kernel.schedule), {}, reduceColumns);
}

void emitSerial(Kernel &kernel) {
  const kernel::Plan &plan = kernel.plan;
  unsigned axis = kernel.schedule.axis;
  AxisSet parallel = plan.allAxes() & ~plan.serial;
  bool inChunks = (parallel & only(axis)) != 0;
  AxisSet outer = parallel & ~only(axis);
  PhaseEmitter phase =
      mainPhase(kernel, plan.count(outer) * (inChunks ? VectorLoop::numChunks(kernel, axis) : 1));
  phase.forEachTask([&](Evaluator &evaluator, Val task) {
    auto walkInOrder = [&](Evaluator &at) { emitSerialWalk(phase.ir, plan, at); };
    if (!inChunks) {
      evaluator.bindLinear(outer, task);
      return walkInOrder(evaluator);
    }
    VectorLoop loop(phase, axis);
    Val chunk = phase.outside.takeDigit(task, loop.chunks);
    evaluator.bindLinear(outer, task);
    if (!plan.scatters())
      return loop.walk(evaluator, chunk, {}, walkInOrder);
    // A scatter carries no state along, so it can finish a chunk of each row before the next row.
    const kernel::Store &store = plan.stores.front();
    phase.ir.loop(phase.ir.index(0), evaluator.index(plan.count(plan.serial)), 1, [&](Val row) {
      Evaluator inRow = evaluator;
      inRow.bindLinear(plan.serial, row);
      loop.walk(inRow, chunk, store.value, [&](Evaluator &at) { at.emitScatter(store); });
    });
  });
}

} // namespace thunder::cpu

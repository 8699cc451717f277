#include "AttentionTiles.h"

#include "Target/Cpu/Emit/Styles.h"

#include "thunder/Kernel/Prologue.h"

namespace thunder::cpu {

using namespace codegen;
using kernel::NodeId;

namespace {

// With no more queries to a head, as in decoding, the time goes to waiting for keys and values.
constexpr int64_t kMostQueriesThatWait = 16;

} // namespace

AttentionTiles::AttentionTiles(PhaseEmitter &phase, const AttentionLayout &layout,
                               const Evaluator &task)
    : phase(phase), ir(phase.ir), layout(layout), task(task),
      microkernel{layout.dtype, layout.dtype, phase.schedule.terms, phase.schedule.tailLanes},
      height(phase.schedule.rows), lanes(phase.schedule.lanes), terms(phase.schedule.terms),
      steps(ceilDiv(layout.depth, terms * kTransposeBlock) * kTransposeBlock),
      columns(ceilDiv(phase.plan.extents[layout.valueAxis], lanes) * lanes) {
  int64_t keys = phase.schedule.chunk;
  for (const kernel::Attention::Product &nodes : layout.products)
    products.push_back({nodes, reserve(layout.mostRowsAtOnce(), ceilDiv(steps, lanes) * lanes),
                        reserve(keys / lanes, steps * lanes), reserve(height, keys)});
  values = reserve(floorDiv(columns, lanes), keys / terms * lanes);
}

Matrix AttentionTiles::reserve(const Expr &lines, const Expr &length) {
  return {phase.reserveScratch(lines * length * int64_t(sizeof(float))),
          phase.outside.index(length), ir.index(1)};
}

Val AttentionTiles::number(double value, int64_t count) const {
  return splat(ir.constant(ir.builder.getF32FloatAttr(float(value))), count);
}

Val AttentionTiles::read(Val address, int64_t count) const {
  return load(address, ir.builder.getF32Type(), count);
}

Val AttentionTiles::own(const Matrix &matrix, Val row, Val position) const {
  return matrix.at(row - rows.begin, position ? position : ir.index(0));
}

Val AttentionTiles::roundUp(Val count, int64_t multiple) const {
  return arith(Arith::UnsignedDiv, count + (multiple - 1), ir.index(multiple)) * multiple;
}

Evaluator AttentionTiles::atRow(Val row) const {
  Evaluator at = task;
  at.bindLinear(layout.rows, smaller(row, rows.end - 1));
  return at;
}

Evaluator AttentionTiles::atKey(Val key) const {
  Evaluator at = task;
  at.bind(layout.keyAxis, smaller(key, block.end - 1));
  return at;
}

Val AttentionTiles::enterLanes(Evaluator &at, unsigned axis, Val first, int64_t count,
                               const Expr &length) const {
  Val mask = mod(length, count) == 0 ? Val() : lanesBefore(at.index(length) - first, count);
  at.bindLanes(first, {axis, unsigned(count), mask});
  return mask;
}

Val AttentionTiles::elements(Evaluator at, NodeId node, unsigned axis, Val first, int64_t count,
                             const Expr &length) const {
  Val mask = enterLanes(at, axis, first, count, length);
  Val found = splat(at.value(node), count);
  return mask ? select(mask, found, found.like(0)) : found;
}

Val AttentionTiles::wordsOfDepth(const Evaluator &at, NodeId node, Val step, int64_t count) const {
  return joinTerms(elements(at, node, layout.depthAxis, step * terms, count * terms, layout.depth),
                   layout.dtype, terms);
}

Val AttentionTiles::sees(Evaluator &at, Val key) const {
  Val exists = enterLanes(at, layout.keyAxis, key, lanes, layout.keys);
  return splat(both(at.value(layout.mask), exists), lanes);
}

Range AttentionTiles::findVisible(Val row) {
  Val end = (block.size() + (lanes - 1)) & -lanes;
  const kernel::Node &mask = phase.plan.nodes[layout.mask];
  if (mask.kind == kernel::Node::Kind::Constant)
    return {ir.index(0), end};
  SmallVector<Evaluator> strip;
  for (int64_t i : llvm::seq((mask.axes & layout.rows) != 0 ? height : 1))
    strip.emplace_back(atRow(row + i)).hoist(layout.mask);
  Vals found = ir.loop(ir.index(0), end, lanes, {end, ir.index(0)}, [&](Val key, const Vals &so) {
    Val any;
    for (Evaluator at : strip) {
      Val seen = sees(at, block.begin + key);
      any = any ? any | seen : seen;
    }
    any = anyLane(any);
    return Vals{select(any, smaller(so[0], key), so[0]), select(any, key + lanes, so[1])};
  });
  return {found[0], found[1]};
}

void AttentionTiles::packQuery(Val row) {
  Evaluator at = atRow(row);
  int64_t count = std::max<int64_t>(phase.schedule.tailLanes, kTransposeBlock);
  ir.loop(ir.index(0), at.index(steps), count, [&](Val step) {
    for (const Product &product : products)
      store(own(product.queries, row, step), wordsOfDepth(at, product.nodes.query, step, count));
  });
}

/// Asks for what `node` loads for one key. The rows of a head lie too far apart for the processor
/// to foresee them.
void AttentionTiles::prefetchRow(NodeId node, unsigned axis, const Expr &length, Val key) const {
  const kernel::Plan &plan = phase.plan;
  if (!(kMostQueriesThatWait - layout.queries).isNonNegative())
    return;
  for (NodeId id : kernel::nodesOfFactor(plan, node)) {
    const kernel::Node &source = plan.nodes[id];
    if (source.kind != kernel::Node::Kind::Load || !source.indices.empty() ||
        strideAlong(plan, source.exprs[0], axis) != 1)
      continue;
    ir.loop(ir.index(0), phase.outside.index(length), abi::kAlignment / byteWidth(source.dtype),
            [&](Val first) {
              Evaluator at = task;
              at.bind(layout.keyAxis, key);
              at.bind(axis, first);
              prefetch(advance(phase.arguments.inputs[source.source],
                               memoryType(ir.builder.getContext(), source.dtype),
                               at.index(source.exprs[0])),
                       /*soon=*/false);
            });
  }
}

void AttentionTiles::packBlock() {
  Val end = (block.size() + (lanes - 1)) & -lanes;
  int64_t side = mod(steps, 16) == 0 && phase.schedule.tailLanes == 16 ? 16 : kTransposeBlock;
  for (const Product &product : products)
    ir.loop(ir.index(0), end, side, [&](Val key) {
      ir.loop(block.begin + key, block.begin + key + side, 1, [&](Val each) {
        prefetchRow(layout.value, layout.valueAxis, layout.valueColumns, each);
      });
      ir.loop(ir.index(0), phase.outside.index(steps), side, [&](Val step) {
        Vals lines = llvm::map_to_vector<4>(llvm::seq(side), [&](int64_t i) {
          return wordsOfDepth(atKey(block.begin + key + i), product.nodes.key, step, side);
        });
        for (auto [i, turned] : llvm::enumerate(transposeBlock(lines)))
          store(product.keys.at(panelOf(key), (step + i) * lanes + (key & (lanes - 1))), turned);
      });
    });
  ir.loop(ir.index(0), end, terms, [&](Val key) {
    for (int64_t term : llvm::seq(terms))
      prefetchRow(products.front().nodes.key, layout.depthAxis, layout.depth,
                  block.end + key + term);
    ir.loop(ir.index(0), phase.outside.index(layout.valueColumns), lanes, [&](Val column) {
      Vals each = llvm::map_to_vector<4>(llvm::seq(terms), [&](int64_t term) {
        Val found = elements(atKey(block.begin + key + term), layout.value, layout.valueAxis,
                             column, lanes, layout.valueColumns);
        return mod(layout.keys, lanes) == 0
                   ? found
                   : select(key + term < block.size(), found, found.like(0));
      });
      store(values.at(panelOf(column), key * (lanes / terms)), interleaveTerms(each, layout.dtype));
    });
  });
}

Vals AttentionTiles::multiply(const Vals &tile, const Matrix &tall, Val row, Val panel,
                              Range along) const {
  return ir.loop(along.begin, along.end, kUnroll, tile, [&](Val first, Vals carried) {
    for (int64_t ahead : llvm::seq(kUnroll)) {
      Val step = first + ahead;
      Val vector = read(advance(panel, ir.builder.getF32Type(), step * lanes), lanes);
      for (auto [i, sum] : llvm::enumerate(carried))
        sum = microkernel.accumulate(read(tall.at(row + i, step)), vector, sum);
    }
    return carried;
  });
}

void AttentionTiles::multiplyKeys(Val row, Range seen) {
  Val zero = ir.index(0);
  for (const Product &product : products)
    ir.loop(seen.begin, seen.end, lanes, [&](Val key) {
      Vals tile = multiply(Vals(height, number(0, lanes)), product.queries, row - rows.begin,
                           product.keys.at(panelOf(key), zero), {zero, phase.outside.index(steps)});
      for (auto [i, sum] : llvm::enumerate(tile))
        store(product.ofStrip.at(ir.index(int64_t(i)), key), sum);
    });
}

void AttentionTiles::addWeighted(const Matrix &sums, Val firstSum, const Matrix &weights,
                                 Val firstWeight, const Matrix &panels, Range along) {
  Val zero = ir.index(0);
  unsigned shift = llvm::Log2_64(terms);
  ir.loop(zero, phase.outside.index(layout.valueColumns), lanes, [&](Val column) {
    Vals tile = llvm::map_to_vector<4>(
        llvm::seq(height), [&](int64_t i) { return read(sums.at(firstSum + i, column), lanes); });
    tile = multiply(tile, weights, firstWeight, panels.at(panelOf(column), zero),
                    {along.begin >> shift, along.end >> shift});
    for (auto [i, sum] : llvm::enumerate(tile))
      store(sums.at(firstSum + i, column), sum);
  });
}

void emitAttention(Kernel &kernel) {
  AttentionLayout layout(kernel.plan, kernel.schedule);
  Expr blocks = layout.rowBlocks();
  PhaseEmitter phase = mainPhase(kernel, kernel.plan.count(layout.batch) * blocks);
  phase.forEachTask([&](Evaluator &task, Val number) {
    // Taking the blocks from both ends in turn evens out the work under a causal mask.
    Val turn = phase.outside.takeDigit(number, blocks);
    Val part = select(equal(turn & 1, 0), turn >> 1, task.index(blocks - 1) - (turn >> 1));
    task.bindLinear(layout.batch, number);
    (layout.isForGradients ? emitAttentionGradients : emitAttentionMeans)(phase, layout, task,
                                                                          part);
  });
}

} // namespace thunder::cpu

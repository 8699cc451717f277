#include "Arena.h"
#include "Lifetimes.h"

#include "thunder/Buffers/Buffers.h"
#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/ControlOps.h"
#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Traits.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Kernel/Hints.h"
#include "thunder/Transforms/Passes.h"

#include <map>

namespace thunder {

#define GEN_PASS_DEF_PLANBUFFERSPASS
#include "thunder/Transforms/Passes.h.inc"

namespace {

/// A smaller buffer may wait for a taker. A larger one would raise the peak of memory if it waited
/// past an allocation, and the runtime's allocator recycles those anyway.
constexpr int64_t kSmallBufferBytes = int64_t(64) << 10;

/// What two tensors must share for one to take over the other's buffer.
struct BufferKind {
  StringRef device;
  Expr bytes;

  bool operator<(const BufferKind &other) const {
    return device != other.device ? device < other.device : bytes < other.bytes;
  }
};

/// Nothing unless `value` is a tensor.
std::optional<BufferKind> bufferKind(Value value) {
  auto type = dyn_cast<TensorType>(value.getType());
  if (!type)
    return std::nullopt;
  return BufferKind{type.getDevice().getValue(),
                    type.getNumElements() * byteWidth(type.getDtype())};
}

bool isSmall(const BufferKind &kind) {
  return kind.bytes.isConstant() && kind.bytes.constantTerm() < kSmallBufferBytes;
}

/// Dead tensors whose buffers a later kernel can take over.
class Spares {
public:
  void offer(Value value, const BufferKind &kind) {
    (isSmall(kind) ? small : large)[kind].push_back(value);
  }

  /// The one that died last, since it is likeliest to be in the processor's cache. Null if none.
  Value take(const BufferKind &kind) {
    for (auto *byKind : {&small, &large})
      if (auto found = byKind->find(kind); found != byKind->end() && !found->second.empty())
        return found->second.pop_back_val();
    return {};
  }

  void dropLarge() { large.clear(); }

private:
  std::map<BufferKind, SmallVector<Value>> small;
  std::map<BufferKind, SmallVector<Value>> large;
};

class Planner {
public:
  Planner(mlir::func::FuncOp graph, ArrayRef<unsigned> released)
      : block(graph.front()), released(released), builder(graph.getContext()),
        symbols(mlir::SymbolTable::getNearestSymbolTable(graph)),
        lifetimes(block, [this](Operation *op) { return kernelOf(op) ? &bodyOf(op) : nullptr; }) {}

  void run() {
    SmallVector<Operation *> ops(llvm::make_pointer_range(block));
    for (unsigned time = 1; time < ops.size(); ++time)
      passOver(ops[time - 1], time);
    assignArena(ops);
    for (auto [time, next] : llvm::enumerate(ops))
      insertFrees(lifetimes.dyingAt(time), next);
  }

private:
  KernelAttr kernelOf(Operation *op) const {
    auto launch = dyn_cast<LaunchOp>(op);
    return launch ? symbols.lookup(launch.getCallee())->getAttrOfType<KernelAttr>(kKernelAttr)
                  : nullptr;
  }

  bool isReleased(Value value) const {
    auto input = dyn_cast<mlir::BlockArgument>(value);
    return input && llvm::is_contained(released, input.getArgNumber());
  }

  mlir::Block &bodyOf(Operation *launch) const {
    return symbols.lookup(cast<LaunchOp>(launch).getCallee())->getRegion(0).front();
  }

  void passOver(Operation *op, unsigned time) {
    if (KernelAttr kernel = kernelOf(op)) {
      SmallVector<int64_t> overwrites(op->getNumResults(), -1);
      chooseOverwrites(op, kernel, overwrites, [&](Value operand, size_t) {
        return lifetimes.isBufferFreeAfter(operand, time);
      });
      SmallVector<int64_t> recycles = chooseSpares(op, overwrites);
      // The last choices, since the caller may hold on to an argument even if it is released.
      for (bool onlyReleased : {true, false})
        chooseOverwrites(op, kernel, overwrites, [&](Value operand, size_t result) {
          std::optional<BufferKind> kind = bufferKind(operand);
          return recycles[result] < 0 && kind && !isSmall(*kind) &&
                 (!onlyReleased || isReleased(operand)) &&
                 lifetimes.mayArgumentBeFreeAfter(operand, time);
        });
      mark(op, kRecyclesAttr, recycles);
      mark(op, kOverwritesAttr, overwrites);
    }
    if (isa<LaunchOp, Call>(op))
      spares.dropLarge();
    for (Value value : lifetimes.dyingAt(time))
      if (std::optional<BufferKind> kind = bufferKind(value);
          kind && lifetimes.isBufferFreeAfter(value, time) && claim(value))
        spares.offer(value, *kind);
  }

  void chooseOverwrites(Operation *launch, KernelAttr kernel, SmallVector<int64_t> &chosen,
                        llvm::function_ref<bool(Value operand, size_t result)> isFree) {
    llvm::SmallDenseMap<Value, unsigned> readers;
    for (Value operand : launch->getOperands())
      ++readers[lifetimes.bufferOf(operand)];

    ArrayRef<int64_t> pairs = kernel.getOverwrites().asArrayRef();
    for (; pairs.size() >= 2; pairs = pairs.drop_front(2)) {
      uint64_t result = pairs[0];
      uint64_t index = pairs[1];
      if (result >= chosen.size() || index >= launch->getNumOperands() || chosen[result] >= 0)
        continue;
      Value operand = launch->getOperand(index);
      if (isFree(operand, result) && readers[lifetimes.bufferOf(operand)] == 1 && claim(operand)) {
        chosen[result] = pairs[1];
        donors[launch->getResult(result)] = operand;
      }
    }
  }

  SmallVector<int64_t> chooseSpares(Operation *launch, ArrayRef<int64_t> overwrites) {
    SmallVector<int64_t> chosen(launch->getNumResults(), -1);
    for (auto [index, result] : llvm::enumerate(launch->getResults())) {
      std::optional<BufferKind> kind = bufferKind(result);
      bool needsMemory = overwrites[index] < 0 && !destinationOf(bodyOf(launch), index);
      if (Value spare = kind && needsMemory ? spares.take(*kind) : Value()) {
        chosen[index] = int64_t(spareNumbers.size());
        spareNumbers[spare] = chosen[index];
        donors[result] = spare;
      }
    }
    return chosen;
  }

  /// Whether `value` could lie in the arena, and nobody would know.
  bool isPrivate(Value value) const {
    auto staysInKernels = [&](Operation *op) { return op && (isView(op) || kernelOf(op)); };
    auto type = dyn_cast<TensorType>(value.getType());
    return type && type.getDevice() == "cpu" && !type.isEmpty() &&
           staysInKernels(value.getDefiningOp()) && llvm::all_of(value.getUsers(), staysInKernels);
  }

  void assignArena(ArrayRef<Operation *> ops) {
    Operation *graph = block.getParentOp();
    kernel::Hints hints(graph);
    SmallVector<Tenancy> tenancies;
    llvm::DenseMap<Value, size_t> byBuffer;
    auto enter = [&](Value value, unsigned time) {
      Value buffer = lifetimes.bufferOf(value);
      Value donor = donors.lookup(value);
      if (donor)
        byBuffer.try_emplace(buffer, byBuffer.lookup(lifetimes.bufferOf(donor)));
      auto [entry, isNew] = byBuffer.try_emplace(buffer, tenancies.size());
      auto type = dyn_cast<TensorType>(value.getType());
      bool counts = type && (!isa<mlir::BlockArgument>(value) || isReleased(value));
      // Sizes that are too large to add up will fail when they are allocated.
      if (isNew)
        tenancies.push_back(
            {time, time, counts ? int64_t(std::min(hints.bytes(type), 0x1p44)) : 0, true});
      // Only the runtime finds out whether a view that is handed on spans all of its buffer.
      tenancies[entry->second].mayJoin &=
          isPrivate(value) && !(donor && isView(donor.getDefiningOp())) &&
          (isView(value.getDefiningOp()) ||
           (denseOrder(type) && type.getNumElements().isConstant()));
    };
    for (Value input : block.getArguments())
      enter(input, 0);
    for (auto [time, op] : llvm::enumerate(ops))
      for (Value result : op->getResults())
        enter(result, time + 1);
    for (unsigned time : llvm::seq<unsigned>(ops.size() + 1))
      for (Value value : lifetimes.dyingAt(time))
        tenancies[byBuffer.at(lifetimes.bufferOf(value))].end = time;

    // A recording of GPU work takes each storage for one tensor's.
    int64_t bytes = gpuOf(graph) ? 0 : planArena(tenancies);
    graph->removeAttr(kArenaAttr);
    if (bytes > 0)
      graph->setAttr(kArenaAttr, builder.getI64IntegerAttr(bytes));
    for (Operation *op :
         llvm::make_filter_range(ops, [&](Operation *op) { return bool(kernelOf(op)); }))
      mark(op, kOffsetsAttr, llvm::map_to_vector(op->getResults(), [&](Value result) {
             return tenancies[byBuffer.at(lifetimes.bufferOf(result))].offset;
           }));
  }

  /// A buffer is handed on at most once, however many names it has.
  bool claim(Value value) { return claimed.insert(lifetimes.bufferOf(value)).second; }

  void mark(Operation *launch, StringRef name, ArrayRef<int64_t> choices) {
    launch->removeAttr(name);
    if (llvm::any_of(choices, [](int64_t choice) { return choice >= 0; }))
      launch->setAttr(name, builder.getDenseI64ArrayAttr(choices));
  }

  void insertFrees(ArrayRef<Value> dead, Operation *next) {
    builder.setInsertionPoint(next);
    SmallVector<Value> dropped;
    for (Value value : dead) {
      if (auto spare = spareNumbers.find(value); spare != spareNumbers.end())
        FreeOp::create(builder, value.getLoc(), value)
            ->setAttr(kSpareAttr, builder.getI64IntegerAttr(spare->second));
      else
        dropped.push_back(value);
    }
    if (!dropped.empty())
      FreeOp::create(builder, dropped.front().getLoc(), dropped);
  }

  mlir::Block &block;
  ArrayRef<unsigned> released;
  OpBuilder builder;
  mlir::SymbolTable symbols;
  Lifetimes lifetimes;
  Spares spares;
  llvm::DenseSet<Value> claimed;
  llvm::DenseMap<Value, int64_t> spareNumbers;
  /// For a result, the value whose buffer it takes over.
  llvm::DenseMap<Value, Value> donors;
};

struct PlanBuffers : impl::PlanBuffersPassBase<PlanBuffers> {
  using Base::Base;

  void runOnOperation() override {
    mlir::func::FuncOp graph = getOperation();
    if (!graph.isPublic() && !isSubgraph(graph))
      return;
    if (!graph.getBody().hasOneBlock()) {
      graph.emitError() << "a graph must have exactly one block";
      return signalPassFailure();
    }
    for (FreeOp earlier : llvm::make_early_inc_range(graph.getOps<FreeOp>()))
      earlier.erase();
    Planner(graph, graph.isPublic() ? *released : ArrayRef<unsigned>()).run();
  }
};

} // namespace
} // namespace thunder

#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Traits.h"
#include "thunder/Executors/Abilities.h"
#include "thunder/Kernel/Hints.h"
#include "thunder/Transforms/Effects.h"

#include "llvm/ADT/SetVector.h"

namespace thunder {

#define GEN_PASS_DEF_ORDERFORMEMORYPASS
#include "thunder/Transforms/Effects.h.inc"

namespace {

/// The ops of a graph, numbered as they stand, with what each must follow and what it holds.
class MemoryModel {
public:
  using Order = SmallVector<unsigned, 0>;

  MemoryModel(mlir::func::FuncOp graph, ArrayRef<unsigned> released) : hints(graph) {
    for (mlir::BlockArgument input : graph.getArguments())
      if (llvm::is_contained(released, input.getArgNumber()))
        bytesAtStart += addBuffer(input);
    for (Operation &op : graph.front()) {
      // The kernels of a bundle have to stay neighbours.
      Attribute bundle = op.getAttr(kBundleAttr);
      if (!bundle || jobs.empty() || jobs.back().ops.back()->getAttr(kBundleAttr) != bundle)
        jobs.emplace_back();
      add(&op);
    }
    for (auto [number, job] : llvm::enumerate(jobs)) {
      for (unsigned earlier : job.before)
        jobs[earlier].after.push_back(number);
      for (unsigned buffer : job.holds)
        buffers[buffer].holders.push_back(number);
    }
  }

  Order asItStands() const { return llvm::to_vector_of<unsigned, 0>(llvm::seq(jobs.size())); }

  double peakOf(const Order &order) const {
    SmallVector<size_t> holders = countHolders();
    double live = bytesAtStart;
    double peak = live;
    for (unsigned number : order) {
      peak = std::max(peak, live += jobs[number].bytes);
      for (unsigned buffer : jobs[number].holds)
        live -= --holders[buffer] == 0 ? buffers[buffer].bytes : 0;
    }
    return peak;
  }

  /// Each op runs right before the first that needs it, the outputs being needed in their old
  /// order.
  Order onDemand() const {
    Order order;
    std::vector<bool> isSeen(jobs.size());
    SmallVector<std::pair<unsigned, bool>> pending = {{jobs.size() - 1, false}};
    while (!pending.empty()) {
      auto [number, isReady] = pending.pop_back_val();
      if (isReady)
        order.push_back(number);
      if (isReady || isSeen[number])
        continue;
      isSeen[number] = true;
      pending.emplace_back(number, true);
      // A barrier follows all ops since the one before it, but only the last of each chain leads
      // the way.
      SmallVector<unsigned> before(jobs[number].before.getArrayRef());
      llvm::sort(before, [&](unsigned a, unsigned b) {
        return std::pair(jobs[a].after.size() > 1, a) > std::pair(jobs[b].after.size() > 1, b);
      });
      for (unsigned earlier : before)
        pending.emplace_back(earlier, false);
    }
    return order;
  }

  /// The same order, but an op that frees more than it allocates runs as soon as it can.
  Order freeingEarly(const Order &given) const {
    SmallVector<size_t> holders = countHolders();
    auto blockers = llvm::map_to_vector(jobs, [](const Job &job) { return job.before.size(); });
    std::vector<bool> hasRun(jobs.size());
    auto pays = [&](const Job &job) {
      double freed = 0;
      for (unsigned buffer : job.holds)
        freed += holders[buffer] == 1 ? buffers[buffer].bytes : 0;
      return freed > job.bytes || job.bytes == 0;
    };
    Order order;
    auto run = [&](SmallVector<unsigned> pending, std::optional<unsigned> due) {
      while (!pending.empty()) {
        unsigned number = pending.pop_back_val();
        if (hasRun[number] || blockers[number] > 0 || (number != due && !pays(jobs[number])))
          continue;
        hasRun[number] = true;
        order.push_back(number);
        for (unsigned later : llvm::reverse(jobs[number].after))
          if (--blockers[later] == 0)
            pending.push_back(later);
        for (unsigned buffer : jobs[number].holds)
          if (--holders[buffer] == 1)
            llvm::append_range(pending, buffers[buffer].holders);
      }
    };
    run(llvm::to_vector(llvm::reverse(given)), std::nullopt);
    for (unsigned due : given)
      run({due}, due);
    return order;
  }

  void apply(const Order &order) const {
    for (unsigned number : order)
      for (Operation *op : jobs[number].ops)
        op->moveBefore(op->getBlock(), op->getBlock()->end());
  }

private:
  struct Job {
    SmallVector<Operation *, 1> ops;
    /// Of the buffers that it allocates.
    double bytes = 0;
    llvm::SmallSetVector<unsigned, 4> holds, before;
    SmallVector<unsigned, 4> after;
  };
  struct Buffer {
    double bytes;
    SmallVector<unsigned, 4> holders;
  };

  SmallVector<size_t> countHolders() const {
    return llvm::map_to_vector(buffers, [](const Buffer &buffer) { return buffer.holders.size(); });
  }

  double addBuffer(Value value) {
    auto type = dyn_cast<TensorType>(value.getType());
    bufferOf[value] = buffers.size();
    return buffers.emplace_back(Buffer{type ? hints.bytes(type) : 0}).bytes;
  }

  void add(Operation *op) {
    Job &job = jobs.back();
    auto number = unsigned(jobs.size() - 1);
    job.ops.push_back(op);
    auto follow = [&](std::optional<unsigned> earlier) {
      if (earlier && earlier != number)
        job.before.insert(*earlier);
    };
    for (Value operand : op->getOperands()) {
      if (Operation *source = operand.getDefiningOp())
        follow(jobOf.at(source));
      if (bufferOf.contains(operand))
        job.holds.insert(bufferOf[operand]);
    }
    follow(lastBarrier);
    if (effectOf(op))
      follow(std::exchange(lastEffect, number));
    // An assertion guards what follows it, and a collective's tensors change until its wait.
    if (op->hasTrait<mlir::OpTrait::IsTerminator>() || isa<LaunchOp, FreeOp>(op) ||
        effectOf(op).value_or(Effect::Random) != Effect::Random ||
        llvm::any_of(op->getOpOperands(), mayWrite)) {
      for (unsigned earlier : llvm::seq(lastBarrier.value_or(0), number))
        follow(earlier);
      lastBarrier = number;
    }
    jobOf[op] = number;

    bool aliases = isView(op) || (isa<Call>(op) && cast<Call>(op).getAliases());
    for (Value result : op->getResults())
      if (!aliases || op->getNumOperands() == 0) {
        job.bytes += addBuffer(result);
        job.holds.insert(bufferOf[result]);
      } else if (auto base = bufferOf.find(op->getOperand(0)); base != bufferOf.end()) {
        bufferOf.try_emplace(result, unsigned(base->second));
      }
  }

  kernel::Hints hints;
  std::vector<Job> jobs;
  std::vector<Buffer> buffers;
  llvm::DenseMap<Operation *, unsigned> jobOf;
  llvm::DenseMap<Value, unsigned> bufferOf;
  std::optional<unsigned> lastBarrier, lastEffect;
  double bytesAtStart = 0;
};

struct OrderForMemory : impl::OrderForMemoryPassBase<OrderForMemory> {
  using Base::Base;

  void runOnOperation() override {
    mlir::func::FuncOp graph = getOperation();
    if (!graph.getBody().hasOneBlock())
      return;
    MemoryModel model(graph, graph.isPublic() ? *released : ArrayRef<unsigned>());
    MemoryModel::Order given = model.asItStands();
    double peak = model.peakOf(given);
    double toBeat = peak - std::max(peak / 20, double(gain));
    MemoryModel::Order lazy = model.onDemand();
    for (const MemoryModel::Order &order :
         {model.freeingEarly(given), lazy, model.freeingEarly(lazy)})
      if (peak = model.peakOf(order); peak < toBeat) {
        toBeat = peak;
        model.apply(order);
      }
  }
};

} // namespace
} // namespace thunder

#include "JointGraph.h"

#include "MinCut.h"
#include "PrimCalls.h"

#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Executors/TargetBackend.h"
#include "thunder/Kernel/Patterns.h"

#include <cmath>

namespace thunder::training {
namespace {

// Holding a byte from forward to backward is worth as much as moving it so many times.
constexpr double kRent = 2;
// So that nothing is saved for free.
constexpr double kPriceOfTensor = 16;
// What a rule forbids gets this price, so that there is a cut even if the rules contradict.
constexpr int64_t kForbidden = int64_t(1) << 56;

Prices pricesFor(Value value) {
  auto type = dyn_cast<TensorType>(value.getType());
  std::shared_ptr<const TargetBackend> target = type ? findTargetFor(type.getDevice()) : nullptr;
  return target ? target->prices() : Prices();
}

/// A norm gives its mean as a copy with more dimensions, and goes on with the original. If it goes
/// on with that result, a cut through the mean leaves the op whole.
void readResultsForOriginals(Decomposition &parts) {
  for (Value result : *parts.results) {
    auto copy = result ? result.getDefiningOp<prims::CloneOp>() : nullptr;
    Operation *view = copy ? copy.getA().getDefiningOp() : nullptr;
    if (!llvm::isa_and_present<prims::BroadcastInDimOp, prims::ReshapeOp>(view) ||
        view->getBlock() != &parts.ops)
      continue;
    Value original = view->getOperand(0);
    if (original.getParentBlock() != &parts.ops || original.hasOneUse() ||
        tensorType(original).getNumElements() != copy.getType().getNumElements())
      continue;
    view->moveAfter(original.getDefiningOp());
    copy->moveAfter(view);
    OpBuilder builder(copy->getContext());
    builder.setInsertionPointAfter(copy);
    original.replaceAllUsesExcept(
        prims::ReshapeOp::create(builder, copy.getLoc(), original.getType(), result), view);
  }
}

} // namespace

JointGraph::JointGraph(mlir::func::FuncOp graph, ArrayRef<unsigned> seeds,
                       ArrayRef<unsigned> inputsKept)
    : graph(graph), hints(graph) {
  for (unsigned position : seeds)
    pinned.insert(graph.getArgument(position));
  for (unsigned position : inputsKept)
    if (!mayBeOverwritten(graph.getArgument(position)))
      kept.insert(graph.getArgument(position));
  for (Operation &op : graph.front().without_terminator())
    ops.push_back({&op});
  StorageFacts facts(graph);
  for (JointOp &own : ops) {
    byOp[own.op] = &own;
    decompose(own, facts);
  }
  for (Value input : graph.getArguments())
    holdings[input] = holdingOf(input);
  for (JointOp &own : ops) {
    addSteps(own);
    applyPolicy(own);
    for (const Step &step : own.steps)
      for (Value value : step.makes) {
        Holding &holding = holdings[value] = holdingOf(value);
        bool isFree = (own.isOpen ? isView(step.op) : own.isView) ||
                      isa<prims::FullOp, ConstantOp, SizeOp, NoneOp>(step.op);
        holding.isAllowed = step.repeat == Step::Repeat::Never ||
                            !(isFree || policyOf(own.op) == Policy::Recompute);
      }
  }
}

void JointGraph::decompose(JointOp &own, const StorageFacts &facts) {
  auto call = dyn_cast<Call>(own.op);
  if (!call || call.getEffect() || isa<CallbackOp>(own.op))
    return;
  own.isView =
      call.getAliases() && call.getTarget().starts_with("aten::") && own.op->getNumOperands() == 1;
  std::shared_ptr<const Executor> executor = findExecutor(claimantOf(call));
  if (own.isView || !executor || !executor->asFuser())
    return;
  auto parts = std::make_unique<Decomposition>(call, executor->name(), facts);
  if (failed(parts->results) ||
      !llvm::all_of(parts->ops, [](Operation &op) { return isPrim(&op); }))
    return;
  own.readsMemory = llvm::any_of(parts->ops, [](Operation &op) {
    return isa<prims::MatmulOp, prims::AttentionOp>(op) || op.hasAttr(kernel::kNarrowProductAttr);
  });
  own.isOpen = policyOf(call) != Policy::Save && policyOf(call) != Policy::Recompute &&
               !call.getAliases() &&
               llvm::all_of(parts->ops, [](Operation &op) { return hasCall(&op); });
  if (own.isOpen)
    readResultsForOriginals(*parts);
  own.parts = std::move(parts);
}

void JointGraph::addSteps(JointOp &own) {
  auto isUnread = [&](Value operand) {
    return isa<TensorType>(operand.getType()) &&
           llvm::none_of(own.parts->ops, [&](Operation &prim) {
             return llvm::is_contained(prim.getOperands(), operand);
           });
  };
  // An op must go on depending on a seed, so that it is dropped where that is absent.
  own.isOpen = own.isOpen && llvm::none_of(own.op->getOperands(), [&](Value operand) {
                 return pinned.contains(operand) && isUnread(operand);
               });
  if (!own.isOpen) {
    Step &step = own.steps.emplace_back(Step{own.op, own.op->getOperands(), own.op->getResults()});
    if (!own.parts)
      return own.isView ? void() : priceCall(step);
    llvm::erase_if(step.reads,
                   [&](Value operand) { return !pinned.contains(operand) && isUnread(operand); });
    for (Operation &prim : own.parts->ops)
      priceParts(step, &prim);
    return;
  }
  llvm::SmallDenseMap<Value, Value> results;
  for (auto [made, result] : llvm::zip(*own.parts->results, own.op->getResults()))
    if (made)
      results[made] = result;
  auto named = [&](Value value) { return results.lookup_or(value, value); };
  for (Operation &prim : own.parts->ops)
    priceParts(own.steps.emplace_back(Step{&prim,
                                           llvm::map_to_vector<3>(prim.getOperands(), named),
                                           {named(prim.getResult(0))}}),
               &prim);
}

void JointGraph::priceParts(Step &step, Operation *prim) const {
  if (isView(prim) || prim->getNumOperands() == 0)
    return;
  Prices prices = pricesFor(prim->getResult(0));
  TensorType result = tensorType(prim->getResult(0));
  TensorType first = tensorType(prim->getOperand(0));
  double elements = hints(result.getNumElements());
  if (isElementwise(prim)) {
    step.price += elements * kernel::primCost(prim) * prices.instruction;
    return;
  }
  double depth = isa<prims::MatmulOp>(prim) ? hints(first.getSizes().back())
                 : isa<prims::AttentionOp>(prim)
                     ? 2 * hints(tensorType(prim->getOperand(1)).getSizes()[2])
                     : 0;
  step.price += elements * depth * prices.multiplyAdd +
                (isReduction(prim) ? hints.bytes(first) : hints.bytes(result));
  if (isa<prims::MatmulOp, prims::AttentionOp, prims::SumOp, prims::ProdOp, prims::ScanOp,
          prims::ScatterAtOp>(prim) &&
      !isExact(result.getDtype()))
    step.repeat = Step::Repeat::UnderBudget;
}

void JointGraph::priceCall(Step &step) const {
  auto call = dyn_cast<Call>(step.op);
  if (!call || (isa<ScalarOp>(call) && !call.getEffect()))
    return;
  StringRef target = call.getTarget();
  bool isPure = target.starts_with("aten::") && !call.getEffect();
  step.repeat = isPure ? Step::Repeat::UnderBudget : Step::Repeat::Never;
  SmallVector<double> counts;
  for (Value value : llvm::concat<Value>(step.reads, step.makes))
    if (auto type = dyn_cast<TensorType>(value.getType())) {
      step.price += 2 * hints.bytes(type);
      counts.push_back(hints(type.getNumElements()));
    }
  // The three matrices of a product have each of its three sizes twice.
  llvm::sort(counts, std::greater());
  if (counts.size() >= 3 && !step.makes.empty() &&
      (target.ends_with("mm") || target.contains("convolution") || target.contains("attention")))
    step.price +=
        std::sqrt(counts[0] * counts[1] * counts[2]) * pricesFor(step.makes[0]).multiplyAdd;
}

bool JointGraph::anyReader(Value value,
                           llvm::function_ref<bool(Operation *, const JointOp *)> test) const {
  for (SmallVector<Value> pending = {value}; !pending.empty();)
    for (Operation *user : pending.pop_back_val().getUsers()) {
      const JointOp *own = byOp.lookup(user);
      if (own && own->isView && policyOf(user) != Policy::Recompute)
        llvm::append_range(pending, user->getResults());
      else if (user->getBlock() == &graph->getRegion(0).front() && test(user, own))
        return true;
    }
  return false;
}

void JointGraph::applyPolicy(JointOp &own) {
  Policy policy = policyOf(own.op);
  for (Step &step : own.steps) {
    auto isRead = [&](auto test) {
      return !own.isView &&
             llvm::any_of(step.makes, [&](Value made) { return anyReader(made, test); });
    };
    if (policy >= Policy::Gradient) {
      bool givesResult =
          llvm::any_of(step.makes, [&](Value made) { return made.getDefiningOp() == own.op; });
      step.isPinned = (policy == Policy::Backward && givesResult) ||
                      step.repeat != Step::Repeat::Freely ||
                      llvm::any_of(step.reads, [&](Value read) { return pinned.contains(read); });
      if (step.isPinned)
        pinned.insert_range(step.makes);
    }
    if (policy >= Policy::Recompute) {
      step.price = 0;
      step.repeat = Step::Repeat::Freely;
    } else if (policy == Policy::Save ||
               (!step.reads.empty() && isRead([](Operation *user, const JointOp *) {
                 return policyOf(user) == Policy::Recompute;
               }))) {
      // Otherwise one checkpoint could be computed from the start of the one before it.
      step.repeat = Step::Repeat::Never;
    } else if (isRead([&](Operation *user, const JointOp *reader) {
                 // A product of ours casts a weight as it reads it.
                 bool isPrologue = reader && reader->parts && isa<prims::ConvertOp>(step.op) &&
                                   kept.contains(step.reads[0]);
                 return reader && reader->readsMemory && isOfBackward(user) && !isPrologue;
               })) {
      for (Value made : step.makes)
        step.price += 2 * holdingOf(made).bytes;
    }
  }
}

JointGraph::Holding JointGraph::holdingOf(Value value) const {
  auto type = dyn_cast<TensorType>(value.getType());
  if (!type)
    return {};
  // The caller holds a weight anyway, and another input perhaps.
  if (isa<mlir::BlockArgument>(value))
    return {.bytes = hints.bytes(type), .moves = 1, .rent = kept.contains(value) ? 0 : kRent / 2};
  Holding holding{.bytes = hints.bytes(type), .rent = kRent};
  const JointOp *source = byOp.lookup(value.getDefiningOp());
  if (!source || isOfBackward(source->op)) {
    holding.moves = 2;
    holding.isUnusual = true;
    return holding;
  }
  // Forward stores a value anyway that a library gives, or that several of its kernels may read.
  Operation *firstUser = nullptr;
  bool isStored = !source->parts || anyReader(value, [&](Operation *user, const JointOp *reader) {
    if (isOfBackward(user))
      return false;
    firstUser = firstUser ? firstUser : user;
    return !reader || reader->readsMemory || user != firstUser;
  });
  holding.moves = isStored ? 1 : 2;
  return holding;
}

Cut JointGraph::cut(double thrift) const {
  // The flow goes from what backward needs to what pays for it. A value that is on the source's
  // side while its step is not is saved.
  llvm::DenseMap<Value, unsigned> numbers;
  for (Value value : llvm::make_first_range(holdings))
    numbers.try_emplace(value, numbers.size());
  unsigned count = numbers.size();
  for (const JointOp &own : ops)
    count += own.steps.size();
  MinCut flow(count);
  auto whole = [](double price) { return int64_t(std::clamp<double>(price, 0, kForbidden >> 8)); };
  auto priceToSave = [&](Value value) {
    const Holding &holding = holdings.find(value)->second;
    // Earlier values are held longer. It also lets a budget treat a model's layers one by one.
    double age = 1 - double(numbers.at(value)) / double(numbers.size());
    double scale = isa<mlir::BlockArgument>(value) ? 1 : 1 + (thrift - 1) * (1 + 2 * age);
    return holding.isAllowed ? whole(kPriceOfTensor * (holding.isUnusual ? 2 : 1) +
                                     holding.bytes * (holding.moves + holding.rent * scale))
                             : kForbidden;
  };
  for (Value input : graph->getRegion(0).getArguments())
    if (!pinned.contains(input))
      flow.connect(numbers.at(input), flow.sink, priceToSave(input));
  unsigned node = numbers.size();
  for (const JointOp &own : ops)
    for (const Step &step : own.steps) {
      bool mayRepeat = step.repeat == Step::Repeat::Freely ||
                       (step.repeat == Step::Repeat::UnderBudget && thrift > 1);
      if (step.isPinned)
        flow.connect(flow.source, node, MinCut::kUncuttable);
      else
        flow.connect(node, flow.sink, mayRepeat ? whole(step.price) : 2 * kForbidden);
      for (Value made : step.makes)
        if (!step.isPinned)
          flow.connect(numbers.at(made), node, priceToSave(made));
      for (Value read : step.reads)
        flow.connect(node, numbers.at(read), MinCut::kUncuttable);
      ++node;
    }
  llvm::DenseSet<Value> needed;
  for (Value result : graph->getRegion(0).front().getTerminator()->getOperands())
    if (result.getDefiningOp() && isOfBackward(result.getDefiningOp()) &&
        needed.insert(result).second)
      flow.connect(flow.source, numbers.at(result), MinCut::kUncuttable);

  std::vector<bool> isReached = flow.solve();
  Cut found{.needed = std::move(needed)};
  for (const JointOp &own : llvm::reverse(ops))
    for (const Step &step : llvm::reverse(own.steps)) {
      auto wanted = llvm::filter_to_vector(step.makes,
                                           [&](Value made) { return found.needed.contains(made); });
      if (isReached[--node] && (step.isPinned || !wanted.empty())) {
        found.inBackward.insert(&step);
        found.needed.insert_range(step.reads);
        continue;
      }
      found.saved.insert_range(wanted);
      for (Value value : wanted)
        found.bytes += holdings.find(value)->second.bytes;
    }
  return found;
}

} // namespace thunder::training

// The steps of an unrolled loop are alike but for where they slice a tensor, and for numbers such
// as the step's own. A slice is then taken outside the kernel, and a number arrives as a tensor.
// So the kernel needs no new kind of argument, and a GPU picks its variant by the real addresses.

#include "FusionStep.h"
#include "Steps.h"

#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/Prims.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Kernel/Plan.h"

#include <map>
#include <set>

namespace thunder {

#define GEN_PASS_DEF_SHAREKERNELSPASS
#include "thunder/Transforms/Fusion.h.inc"

namespace {

// Each view costs a little at every call. A few small kernels, as for a query, a key and a value,
// compile quickly enough.
constexpr size_t kManyVariants = 4;
constexpr size_t kManyRepeatedOps = 64;

/// Attributes, types and numbers, compared by identity.
using Fingerprint = std::vector<uintptr_t>;

template <typename Uniqued>
uintptr_t identityOf(Uniqued uniqued) {
  return reinterpret_cast<uintptr_t>(uniqued.getAsOpaquePointer());
}

/// A kernel's operands must not overlap one that it writes to.
bool slicesAnOperand(Operation *view) {
  std::optional<StridedView> place = resolveView(view->getResult(0));
  return place && isa<mlir::BlockArgument>(place->base) &&
         llvm::none_of(place->base.getUses(), mayWrite) &&
         !tensorType(view->getResult(0)).isEmpty();
}

/// The one element of a tensor that holds `literal` as a kernel would convert it; or null.
mlir::DenseElementsAttr elementOf(Attribute literal, DType dtype) {
  mlir::Builder builder(literal.getContext());
  auto integer = dyn_cast<mlir::IntegerAttr>(literal);
  auto real = dyn_cast<mlir::FloatAttr>(literal);
  if (integer ? !integer.getType().isInteger(64) : !real)
    return nullptr;
  if (dtype == DType::F32)
    return builder.getF32VectorAttr(
        {real ? float(real.getValueAsDouble()) : float(integer.getInt())});
  if (dtype == DType::F64)
    return builder.getF64VectorAttr({real ? real.getValueAsDouble() : double(integer.getInt())});
  if (integer && dtype == DType::I32)
    return builder.getI32VectorAttr({int32_t(integer.getInt())});
  return integer && dtype == DType::I64 ? builder.getI64VectorAttr({integer.getInt()}) : nullptr;
}

/// A constant exponent picks a cheaper formula, and a constant divisor of integers needs no check.
bool takesAnyNumber(Operation *user) {
  if (isView(user))
    return llvm::all_of(user->getUsers(), takesAnyNumber);
  if (!isElementwise(user))
    return isa<prims::CatOp, prims::CopyIntoOp, prims::IndexOp, prims::ScatterAtOp, YieldOp>(user);
  return !isa<prims::PowOp, prims::PhiloxOp>(user) &&
         !(isa<prims::DivOp, prims::FmodOp, prims::RemainderOp>(user) &&
           isExact(tensorType(user->getResult(0)).getDtype()));
}

mlir::DenseElementsAttr numberIn(Operation *op) {
  DType dtype = tensorType(op->getResult(0)).getDtype();
  if (auto full = dyn_cast<prims::FullOp>(op))
    return llvm::all_of(op->getUsers(), takesAnyNumber) ? elementOf(full.getValue(), dtype)
                                                        : nullptr;
  std::optional<int64_t> start = cast<prims::IotaOp>(op).getStart().getValue().asConstant();
  return start && isExact(dtype)
             ? elementOf(mlir::Builder(op->getContext()).getI64IntegerAttr(*start), dtype)
             : nullptr;
}

/// The name of the attribute of `op` that an operand of the kernel could replace, if it has one.
StringRef parameterOf(Operation *op) {
  if (isa<prims::SliceOp, prims::StridedViewOp>(op))
    return slicesAnOperand(op) ? "starts" : "";
  if (isa<prims::FullOp, prims::IotaOp>(op) && numberIn(op))
    return isa<prims::FullOp>(op) ? "value" : "start";
  return "";
}

struct Step {
  RegionOp region;
  /// The ops with a parameter, by their positions in the body, and its value in each.
  SmallVector<unsigned> positions = {};
  Fingerprint values = {};
};

/// All of the step's body but its parameters, which this finds.
Fingerprint outlineOf(Step &step) {
  Fingerprint outline{identityOf(step.region.getExecutorAttr())};
  llvm::DenseMap<Value, uintptr_t> numbers;
  auto define = [&](ValueRange values) {
    outline.push_back(values.size());
    for (Value value : values) {
      numbers.try_emplace(value, numbers.size());
      outline.push_back(identityOf(value.getType()));
    }
  };
  define(step.region.getBody()->getArguments());
  for (auto [position, op] : llvm::enumerate(*step.region.getBody())) {
    outline.push_back(identityOf(op.getName()));
    outline.push_back(op.getNumOperands());
    for (Value operand : op.getOperands())
      outline.push_back(numbers.lookup(operand));
    define(op.getResults());
    // Kernels that attend differ in their functions, and are few.
    outline.push_back(op.getNumRegions() == 0 ? 0 : reinterpret_cast<uintptr_t>(&op));
    StringRef parameter = parameterOf(&op);
    for (mlir::NamedAttribute named : op.getAttrDictionary()) {
      bool isParameter = named.getName() == parameter;
      outline.push_back(isParameter ? 0 : identityOf(named.getValue()));
      if (isParameter) {
        step.positions.push_back(position);
        step.values.push_back(identityOf(named.getValue()));
      }
    }
  }
  return outline;
}

/// Gives a region the operands that replace the parameters at some positions of its body.
class ParameterLifter {
public:
  using Constants = llvm::DenseMap<std::pair<Attribute, Type>, Value>;

  /// New views go before the region, and constants to the start of its block.
  ParameterLifter(RegionOp region, Constants &constants)
      : region(region), body(*region.getBody()), constants(constants) {}

  void run(ArrayRef<unsigned> positions) {
    SmallVector<Operation *> ops(llvm::make_pointer_range(body));
    for (unsigned position : positions) {
      Operation *op = ops[position];
      op->getResult(0).replaceAllUsesWith(isView(op) ? liftView(op) : liftNumber(op));
    }
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(body)))
      if (isa<prims::FullOp, prims::IotaOp>(op) || isView(&op))
        if (op.use_empty())
          op.erase();
    for (unsigned number : llvm::reverse(llvm::seq(body.getNumArguments())))
      if (body.getArgument(number).use_empty()) {
        body.eraseArgument(number);
        region.getInputsMutable().erase(number);
      }
  }

private:
  Value pass(Value operand) {
    region.getInputsMutable().append(operand);
    return body.addArgument(operand.getType(), operand.getLoc());
  }

  Value liftView(Operation *last) {
    SmallVector<Operation *> views{last};
    while (Operation *inner = views.back()->getOperand(0).getDefiningOp())
      views.push_back(inner);
    Value outside =
        region.getOperand(cast<mlir::BlockArgument>(views.back()->getOperand(0)).getArgNumber());
    StridedView place{outside, Exprs(tensorType(outside).getStrides()), 0};
    OpBuilder builder(region);
    for (Operation *view : llvm::reverse(views)) {
      place = *applyView(view, place);
      Operation *copy = builder.clone(*view);
      copy->setOperand(0, outside);
      claim(copy, kTorchExecutor, kViewReason);
      outside = copy->getResult(0);
      TensorType type = tensorType(outside);
      outside.setType(
          TensorType::get(type.getSizes(), type.getDtype(), type.getDevice(), place.strides));
    }
    return pass(outside);
  }

  Value liftNumber(Operation *op) {
    TensorType type = tensorType(op->getResult(0));
    mlir::DenseElementsAttr number = numberIn(op);
    Value &constant = constants[{number, type.withSizes({})}];
    OpBuilder builder(&region->getBlock()->front());
    if (!constant)
      constant = ConstantOp::create(builder, op->getLoc(), type.withSizes({}), number);

    builder.setInsertionPoint(op);
    Value spread = prims::BroadcastInDimOp::create(builder, op->getLoc(), type, pass(constant),
                                                   ArrayRef<int64_t>());
    if (auto iota = dyn_cast<prims::IotaOp>(op)) {
      Value fromZero = prims::IotaOp::create(builder, op->getLoc(), type,
                                             SizeAttr::get(op->getContext(), 0), iota.getStep());
      return prims::AddOp::create(builder, op->getLoc(), type, fromZero, spread);
    }
    // A kernel stores what it computes, and no views.
    return llvm::any_of(op->getUsers(), llvm::IsaPred<YieldOp, prims::CopyIntoOp>)
               ? prims::CloneOp::create(builder, op->getLoc(), type, spread).getResult()
               : spread;
  }

  RegionOp region;
  mlir::Block &body;
  Constants &constants;
};

/// Tries it on a copy: the kernel may have too many operands afterwards.
bool canLift(RegionOp region, ArrayRef<unsigned> positions, const kernel::Hints &hints) {
  mlir::Block scratch;
  RegionOp draft = region.clone();
  scratch.push_back(draft);
  ParameterLifter::Constants constants;
  ParameterLifter(draft, constants).run(positions);
  mlir::Block &body = *draft.getBody();
  SmallVector<Operation *> ops(llvm::make_pointer_range(body.without_terminator()));
  return fitsArguments(*findExecutor(region.getExecutor())->asFuser(), ops,
                       body.getNumArguments() + region.getNumResults()) &&
         kernel::analyze(ops, body.getArguments(), body.getTerminator()->getOperands(), hints);
}

/// A schedule that somebody has given is for the kernel as it is.
bool isOpenToSharing(RegionOp region) {
  std::shared_ptr<const Executor> owner = findExecutor(region.getExecutor());
  return owner && owner->asFuser() && !region->hasAttr(kScheduleAttr) &&
         llvm::all_of(region.getBody()->without_terminator(),
                      [](Operation &op) { return !kernel::whyUnplannable(&op); });
}

} // namespace

void shareKernels(mlir::Block &graph, const kernel::Hints &hints) {
  std::map<Fingerprint, size_t> numbers;
  std::vector<std::vector<Step>> groups;
  for (RegionOp region : graph.getOps<RegionOp>()) {
    if (!isOpenToSharing(region))
      continue;
    Step step{region};
    auto [number, isNew] = numbers.try_emplace(outlineOf(step), groups.size());
    (isNew ? groups.emplace_back() : groups[number->second]).push_back(std::move(step));
  }

  ParameterLifter::Constants constants;
  for (std::vector<Step> &steps : groups) {
    Step &first = steps.front();
    std::set<Fingerprint> variants;
    for (const Step &step : steps)
      variants.insert(step.values);
    size_t repeatedOps = (variants.size() - 1) * first.region.getBody()->getOperations().size();
    if (variants.size() < kManyVariants && repeatedOps < kManyRepeatedOps)
      continue;
    SmallVector<unsigned> varying;
    for (size_t index : llvm::seq(first.positions.size()))
      if (llvm::any_of(variants,
                       [&](const Fingerprint &v) { return v[index] != first.values[index]; }))
        varying.push_back(first.positions[index]);
    if (canLift(first.region, varying, hints))
      for (const Step &step : steps)
        ParameterLifter(step.region, constants).run(varying);
  }
}

namespace {

struct ShareKernels : FusionStep<impl::ShareKernelsPassBase<ShareKernels>> {
  void runOnGraph(mlir::Block &graph) override {
    shareKernels(graph, kernel::Hints(getOperation()));
  }
};

} // namespace
} // namespace thunder

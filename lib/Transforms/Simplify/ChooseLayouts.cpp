#include "FrozenOps.h"

#include "thunder/Decompose/Decompose.h"
#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Schema.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Executors/TargetBackend.h"
#include "thunder/Kernel/Hints.h"
#include "thunder/Transforms/Freeze.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

namespace thunder {

#define GEN_PASS_DEF_CHOOSELAYOUTSPASS
#include "thunder/Transforms/Freeze.h.inc"

namespace {

// To copy an element into the other layout.
constexpr double kNanosecondsToTurn = 0.25;

bool isImage(Value value) {
  auto type = dyn_cast<TensorType>(value.getType());
  return type && type.getRank() > 2 && !type.isEmpty() && type.isContiguous();
}

bool isConvolution(Operation *op) {
  auto call = dyn_cast<Call>(op);
  return call && call.getTarget() == "aten::convolution" && op->getNumOperands() >= 2 &&
         op->getNumResults() == 1 && isImage(op->getResult(0)) &&
         llvm::all_of(op->getOperands().take_front(2), [&](Value operand) {
           auto type = dyn_cast<TensorType>(operand.getType());
           return type && type.getRank() == tensorType(op->getResult(0)).getRank();
         });
}

/// Whether `op` gives the same, about as fast, wherever its operands' elements lie.
bool ignoresLayout(Operation *op) {
  static const llvm::StringSet<> decomposed(llvm::from_range, decomposedTargets());
  auto call = dyn_cast<Call>(op);
  if (!call || call.getAliases() || call.getEffect() || !decomposed.contains(call.getTarget()))
    return false;
  StringRef name = call.getTarget();
  // These copy storage, or have kernels that count on the default layout.
  return llvm::none_of(
             std::array{"copy.", "_scatter", "as_strided", "group_norm", "_backward",
                        "batch_norm_legit_functional", "no_stats"},
             [&](StringRef part) { return (name + ".").str().find(part) != name.npos; }) ||
         name == "aten::_to_copy";
}

Value copyAs(OpBuilder &builder, Location location, Value value, TensorType type) {
  mlir::MLIRContext *context = builder.getContext();
  return builder
      .create(location, builder.getStringAttr("thunder.aten.clone"), value, type,
              {{"args", builder.getArrayAttr(OperandAttr::get(context, 0))},
               {"keywords", builder.getArrayAttr({})}})
      ->getResult(0);
}

TensorType withChannelsLast(TensorType type) {
  return TensorType::get(type.getSizes(), type.getDtype(), type.getDevice(),
                         denseStrides(type.getSizes(), channelsLastOrder(type.getRank())));
}

class LayoutChooser {
public:
  LayoutChooser(mlir::func::FuncOp graph, ArrayRef<std::string> executors)
      : graph(graph), executors(executors), hints(graph), frozen(graph) {}

  void run() {
    for (Operation &op : graph.front())
      consider(&op);
    for (Value image : images)
      if (needsEagers(image))
        gain -= costToTurn(image);
    if (gain <= 0)
      return;
    for (Value image : images)
      retype(image);
    for (Operation *op : convolutions)
      if (TensorType input = tensorType(op->getOperand(0)); !isChannelsLast(input)) {
        OpBuilder builder(op);
        op->setOperand(0,
                       copyAs(builder, op->getLoc(), op->getOperand(0), withChannelsLast(input)));
      }
  }

private:
  double costToTurn(Value value) const {
    TensorType type = tensorType(value);
    return isChannelsLast(type) ? 0 : kNanosecondsToTurn * hints(type.getNumElements());
  }

  void consider(Operation *op) {
    if (op->getNumResults() == 0 || !isImage(op->getResult(0)) || !ignoresLayout(op))
      return;
    bool follows = llvm::any_of(op->getOperands(), [&](Value operand) {
      return images.contains(operand) &&
             tensorType(operand).getRank() == tensorType(op->getResult(0)).getRank();
    });
    if ((isConvolution(op) ? considerConvolution(op) : follows) &&
        !mayBeOverwritten(op->getResult(0)))
      images.insert(op->getResult(0));
  }

  bool considerConvolution(Operation *op) {
    TensorType result = tensorType(op->getResult(0));
    std::shared_ptr<const TargetBackend> target = findTargetFor(result.getDevice());
    if (!target || (!executors.empty() && !llvm::is_contained(executors, target->name())))
      return false;
    TensorType input = tensorType(op->getOperand(0));
    Value weight = op->getOperand(1);
    ArrayRef<Expr> window = tensorType(weight).getSizes().drop_front(2);
    auto typical = [&](const Expr &size) { return std::max(int64_t(hints(size)), int64_t(1)); };
    ArrayRef<Attribute> arguments = cast<Call>(op).getArgs().getValue();
    auto groups = dyn_cast<mlir::IntegerAttr>(arguments.back());
    if (!groups || groups.getInt() < 1)
      return false;
    bool isTransposed = llvm::is_contained(arguments, mlir::BoolAttr::get(op->getContext(), true));
    ProductShape shape{
        .dtype = result.getDtype(),
        .rows = typical(result.getSizes()[1]) / groups.getInt(),
        .columns = typical(product((isTransposed ? input : result).getSizes().drop_front(2))),
        .depth = typical(input.getSizes()[1] * product(window)) / groups.getInt(),
        .isConvolution = true,
        .isChannelsLast = true,
        .isTransposed = isTransposed,
        .taps = typical(product(window)),
        .groups = groups.getInt()};
    bool isReady = frozen.contains(weight) || isChannelsLast(tensorType(weight));
    if (auto strides = llvm::find_if(arguments, llvm::IsaPred<mlir::ArrayAttr>);
        isTransposed && strides != arguments.end())
      for (auto [size, stride] : llvm::zip(window, cast<mlir::ArrayAttr>(*strides)))
        if (auto step = dyn_cast<mlir::IntegerAttr>(stride); step && step.getInt() > 0)
          shape.overlap *= std::max(hints(size) / double(step.getInt()), 1.0);
    std::optional<double> own =
        target->gainOfChannelsLast(op, shape, hints(result.getSizes()[0]) * double(groups.getInt()),
                                   isReady ? 0 : hints(tensorType(weight).getNumElements()));
    if (!own)
      return false;
    gain += *own;
    if (!images.contains(op->getOperand(0)))
      gain -= costToTurn(op->getOperand(0));
    convolutions.insert(op);
    return true;
  }

  bool takesChannelsLast(Operation *user) const {
    return isConvolution(user) ? convolutions.contains(user) : ignoresLayout(user);
  }
  bool needsEagers(Value image) const {
    return !llvm::all_of(image.getUsers(),
                         [&](Operation *user) { return takesChannelsLast(user); });
  }

  void retype(Value image) const {
    TensorType eager = tensorType(image);
    if (isChannelsLast(eager))
      return;
    image.setType(withChannelsLast(eager));
    if (!needsEagers(image))
      return;
    OpBuilder builder(image.getContext());
    builder.setInsertionPointAfterValue(image);
    image.replaceUsesWithIf(
        copyAs(builder, image.getLoc(), image, eager),
        [&](mlir::OpOperand &use) { return !takesChannelsLast(use.getOwner()); });
  }

  mlir::func::FuncOp graph;
  ArrayRef<std::string> executors;
  kernel::Hints hints;
  FrozenOps frozen;
  /// Those that are to be channels-last.
  llvm::SetVector<Operation *> convolutions;
  /// The values that are to be channels-last.
  llvm::SetVector<Value> images;
  double gain = 0;
};

struct ChooseLayouts : impl::ChooseLayoutsPassBase<ChooseLayouts> {
  using Base::Base;

  void runOnOperation() override {
    mlir::func::FuncOp graph = getOperation();
    // A claim has been made for the strides that the op has.
    if (graph.getBody().hasOneBlock() && llvm::any_of(graph.front(), [](Operation &op) {
          return isConvolution(&op) && claimantOf(&op).empty();
        }))
      LayoutChooser(graph, *executors).run();
  }
};

} // namespace
} // namespace thunder

#include "FrozenOps.h"
#include "Transforms/Training/Calls.h"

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

bool isConvolutionGradient(Operation *op) { return training::calls(op, {"convolution_backward"}); }

/// Those that a convolution or its gradient reads.
llvm::MutableArrayRef<mlir::OpOperand> imagesOf(Operation *convolution) {
  return convolution->getOpOperands().take_front(isConvolutionGradient(convolution) ? 2 : 1);
}

/// The result of a convolution, or that result's gradient.
Value filteredBy(Operation *convolution) {
  return isConvolutionGradient(convolution) ? convolution->getOperand(0)
                                            : convolution->getResult(0);
}

bool isConvolution(Operation *op) {
  if (!training::calls(op, {"convolution", "convolution_backward"}) || op->getNumResults() == 0 ||
      op->getNumOperands() <= imagesOf(op).size())
    return false;
  auto filtered = dyn_cast<TensorType>(filteredBy(op).getType());
  return filtered &&
         (isConvolutionGradient(op) ? !filtered.isEmpty() : isImage(op->getResult(0))) &&
         llvm::all_of(op->getOperands().take_front(imagesOf(op).size() + 1), [&](Value operand) {
           auto type = dyn_cast<TensorType>(operand.getType());
           return type && type.getRank() == filtered.getRank();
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
             std::array{"copy.", "_scatter", "as_strided", "group_norm", "flash_attention"},
             [&](StringRef part) { return (name + ".").str().find(part) != name.npos; }) ||
         name == "aten::_to_copy";
}

/// Before `place`, with the source line of `model`.
Value copyAs(Operation *place, Operation *model, Value value, TensorType type) {
  training::CallWriter writer(place, model);
  if (!type.isContiguous())
    return writer.call("clone", type, {value});
  Attribute format =
      OptionAttr::get(type.getContext(), OptionKind::MemoryFormat, "contiguous_format");
  return writer.call("clone", type, {value, format}, {"memory_format"});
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
    // Forward and backward share the copy of an image, so that only one of the two is saved.
    llvm::DenseMap<Value, Value> copies;
    for (Operation *op : convolutions)
      for (mlir::OpOperand &image : imagesOf(op))
        if (TensorType type = tensorType(image.get()); !isChannelsLast(type)) {
          Value &copy = copies[image.get()];
          if (!copy || mayBeOverwritten(image.get()))
            copy = copyAs(op, op, image.get(), withChannelsLast(type));
          image.set(copy);
        }
  }

private:
  double costToTurn(Value value) const {
    TensorType type = tensorType(value);
    return isChannelsLast(type) ? 0 : kNanosecondsToTurn * hints(type.getNumElements());
  }

  void consider(Operation *op) {
    if (op->getNumResults() == 0 || !ignoresLayout(op) ||
        (isConvolution(op) && !considerConvolution(op)) || !isImage(op->getResult(0)))
      return;
    bool follows = isConvolution(op) || llvm::any_of(op->getOperands(), [&](Value operand) {
                     return images.contains(operand) &&
                            tensorType(operand).getRank() == tensorType(op->getResult(0)).getRank();
                   });
    if (follows && !mayBeOverwritten(op->getResult(0)))
      images.insert(op->getResult(0));
  }

  bool considerConvolution(Operation *op) {
    TensorType result = tensorType(filteredBy(op));
    std::shared_ptr<const TargetBackend> target = findTargetFor(result.getDevice());
    if (!target || (!executors.empty() && !llvm::is_contained(executors, target->name())))
      return false;
    TensorType input = tensorType(imagesOf(op).back().get());
    Value weight = op->getOperand(imagesOf(op).size());
    ArrayRef<Expr> window = tensorType(weight).getSizes().drop_front(2);
    auto typical = [&](const Expr &size) { return std::max(int64_t(hints(size)), int64_t(1)); };
    // A gradient has the same arguments, after the gradient of the result.
    auto argument = [&](size_t position) {
      return training::argumentAt(op, position + imagesOf(op).size() - 1);
    };
    auto groups = llvm::dyn_cast_if_present<mlir::IntegerAttr>(argument(8));
    if (!groups || groups.getInt() < 1)
      return false;
    bool isTransposed = argument(6) == mlir::BoolAttr::get(op->getContext(), true);
    ProductShape shape{
        .dtype = result.getDtype(),
        .rows = typical(result.getSizes()[1]) / groups.getInt(),
        .columns = typical(product((isTransposed ? input : result).getSizes().drop_front(2))),
        .depth = typical(input.getSizes()[1] * product(window)) / groups.getInt(),
        .isConvolution = true,
        .isChannelsLast = true,
        .isTransposed = isTransposed,
        .taps = typical(product(window)),
        .groups = groups.getInt(),
        .isGradient = isConvolutionGradient(op)};
    bool isReady = frozen.contains(weight) || isChannelsLast(tensorType(weight));
    if (auto strides = dyn_cast<mlir::ArrayAttr>(argument(3)); strides && isTransposed)
      for (auto [size, stride] : llvm::zip(window, strides))
        if (auto step = dyn_cast<mlir::IntegerAttr>(stride); step && step.getInt() > 0)
          shape.overlap *= std::max(hints(size) / double(step.getInt()), 1.0);
    std::optional<double> own =
        target->gainOfChannelsLast(op, shape, hints(result.getSizes()[0]) * double(groups.getInt()),
                                   isReady ? 0 : hints(tensorType(weight).getNumElements()));
    if (!own)
      return false;
    gain += *own;
    for (mlir::OpOperand &image : imagesOf(op))
      if (!images.contains(image.get()))
        gain -= costToTurn(image.get());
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
    Operation *source = image.getDefiningOp();
    image.replaceUsesWithIf(
        copyAs(source->getNextNode(), source, image, eager),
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

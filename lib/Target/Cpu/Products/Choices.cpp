#include "Choices.h"

#include "Factor.h"
#include "Microkernels.h"
#include "Target/Cpu/TargetProcessor.h"

#include "thunder/Dialect/Prims.h"
#include "thunder/Dialect/Views.h"

namespace thunder::cpu {
namespace {

constexpr int64_t kFewestLanes = 16;
// Up to here memory bounds a product, whatever instructions multiply.
constexpr double kMostRowsBesideTiles = 4;

/// What holds for any kernel that multiplies such factors, the shorter side having so many lines.
std::optional<std::string> whyProcessorLoses(const codegen::Processor &processor, DType factors,
                                             double shorter) {
  if (!processor.has("fma") && !processor.has("neon"))
    return "the processor has no fused multiply-add";
  // Where Intel's and Arm's processors have bf16 instructions, nearly all multiply whole tiles.
  bool hasTiles = !processor.name().starts_with("znver") &&
                  (processor.has("avx512bf16") || processor.has("bf16"));
  if (hasTiles && factors != DType::F32 && shorter > kMostRowsBesideTiles)
    return "the library has matrix instructions for so large a product";
  return std::nullopt;
}

/// Whether the processor lacks the instructions with which the library multiplies such halves.
bool libraryEmulates(const codegen::Processor &processor, DType dtype) {
  if (dtype == DType::BF16)
    return !processor.has("avx512bf16") && !processor.has("bf16");
  return dtype == DType::F16 && !processor.has("avx512fp16") && !processor.has("fullfp16");
}

bool isDepthwise(const ProductShape &convolution) { return convolution.depth == convolution.taps; }

} // namespace

ProductChoice chooseForm(const ProductShape &product) {
  if (!product.isConvolution)
    return ProductForm::Matmul;
  int64_t filters = product.rows.asConstant().value_or(product.isChannelsLast ? kFewestLanes : 0);
  if (product.isChannelsLast && !product.isTransposed && isDepthwise(product) &&
      (filters < kFewestLanes || (product.groups > 1 && !product.rows.isConstant())))
    return ProductForm::Sum;
  if (product.groups > 1 && filters < kFewestLanes &&
      (product.isTransposed || !isDepthwise(product)))
    return "the library is faster for so few filters to a group";
  // The windows are copied a vector of channels at a time.
  if (product.isGradient &&
      (!product.isChannelsLast || mod(floorDiv(product.depth, product.taps), kFewestLanes) != 0))
    return "the library is faster for the gradient over such channels";
  // All the windows go through memory.
  constexpr double kMostOverlap = 4;
  if (product.overlap > kMostOverlap)
    return "the library is faster where so many windows overlap";
  if (product.isChannelsLast)
    return ProductForm::Matmul;
  if (product.dtype != DType::F32 || product.isTransposed || !product.isContiguous)
    return "such a convolution has kernels only with channels last";
  if (filters < kFewestLanes || product.columns.asConstant().value_or(kFewestLanes) < kFewestLanes)
    return "the library is faster for so few filters or places";
  return ProductForm::Matmul;
}

std::optional<std::string> whyLibraryMultiplies(Operation *matmul) {
  llvm::Expected<const codegen::Processor &> processor = findProcessor(matmul);
  if (!processor)
    return llvm::toString(processor.takeError());
  ArrayRef<Expr> sizes = tensorType(matmul->getResult(0)).getSizes().take_back(2);
  kernel::Hints hints;
  double shorter = std::min(hints(sizes[0]), hints(sizes[1]));
  // A tile is never narrower than this, so most of its lanes would be wasted.
  if (std::max(hints(sizes[0]), hints(sizes[1])) < 4)
    return "the library is as fast for so small a result";
  TensorType left = tensorType(matmul->getOperand(0));
  if (std::optional<std::string> reason = whyProcessorLoses(*processor, left.getDtype(), shorter))
    return reason;
  // There MKL is a few percent ahead, and fusing what follows the product saves less than that.
  constexpr double kLongSide = 1024;
  bool hasWindows = !resolveView(matmul->getOperand(0)) || !resolveView(matmul->getOperand(1));
  if (isIntelWithAvx512(*processor) && left.getDtype() == DType::F32 && !hasWindows &&
      std::min(shorter, hints(left.getSizes().back())) >= kLongSide)
    return "the library is as fast for so large a product";
  return std::nullopt;
}

std::optional<std::string> whyLibraryAttends(Operation *attention) {
  llvm::Expected<const codegen::Processor &> processor = findProcessor(attention);
  if (!processor)
    return llvm::toString(processor.takeError());
  TensorType query = tensorType(attention->getOperand(0));
  return whyProcessorLoses(*processor, query.getDtype(), kernel::Hints()(query.getSizes()[2]));
}

std::optional<Packing> choosePacking(mlir::OpOperand &weight, double otherLines) {
  // With fewer, a product reads the weight once, as it lies.
  constexpr double kFewestRows = 9;
  llvm::Expected<const codegen::Processor &> processor = findProcessor(weight.getOwner());
  if (!processor) {
    llvm::consumeError(processor.takeError());
    return std::nullopt;
  }
  TensorType type = tensorType(weight.get());
  ArrayRef<Expr> sizes = type.getSizes().take_back(2);
  const Expr &lines = sizes[weight.getOperandNumber()];
  const Expr &depth = sizes[1 - weight.getOperandNumber()];
  unsigned terms = fastestTerms(*processor, type.getDtype());
  // Such windows have to be the columns, and then the weights are read as they lie.
  Value other = weight.getOwner()->getOperand(1 - weight.getOperandNumber());
  auto joined = other.getDefiningOp<prims::ReshapeOp>();
  std::optional<StridedView> windows = joined ? resolveView(joined.getA()) : std::nullopt;
  bool gathers = windows && !resolveView(other) && !isChannelsLast(tensorType(windows->base));
  if (otherLines < kFewestRows || lines.asConstant().value_or(0) < kPackedLines ||
      mod(depth, terms) != 0 || byteWidth(type.getDtype()) * terms != sizeof(float) || gathers)
    return std::nullopt;
  // Tiles of four vectors load less for each multiplication, which counts where those are fastest.
  constexpr int64_t kWide = 2 * int64_t(kPackedLines);
  bool fillsWide = mod(lines, kWide) == 0 || lines.constantTerm() > 16 * kWide;
  bool likesWide = processor->vectorBits() == 512 &&
                   (terms == 2 || (terms == 1 && isIntelWithAvx512(*processor)));
  return Packing{likesWide && fillsWide ? kWide : kPackedLines, terms};
}

std::optional<double> gainOfChannelsLast(Operation *op, const ProductShape &convolution,
                                         double count, double weights) {
  // Nanoseconds for each element, on an AMD EPYC.
  constexpr double kGatherWindow = 0.15;
  constexpr double kTurnWeight = 0.5;
  constexpr double kLibraryReorder = 0.3;
  constexpr double kGradientMultiplyAdd = 0.003;
  // On an Ice Lake Xeon.
  constexpr double kEmulatedMultiplyAdd = 0.02;
  auto places = count * double(convolution.columns.constantTerm());
  auto depth = double(convolution.depth.constantTerm());
  auto taps = double(convolution.taps.constantTerm());
  llvm::Expected<const codegen::Processor &> processor = findProcessor(op);
  if (!processor || !(convolution.dtype == DType::F32 || isHalf(convolution.dtype))) {
    llvm::consumeError(processor.takeError());
    return std::nullopt;
  }
  ProductChoice choice = chooseForm(convolution);
  auto filters = double(convolution.rows.constantTerm());
  bool isOurs = choice == ProductChoice(ProductForm::Sum) ||
                (choice == ProductChoice(ProductForm::Matmul) &&
                 !whyProcessorLoses(*processor, convolution.dtype, filters));
  double emulating = isOurs && libraryEmulates(*processor, convolution.dtype)
                         ? places * filters * depth * kEmulatedMultiplyAdd
                         : 0;
  // The library makes a sequence contiguous again.
  if (!isOurs && tensorType(op->getResult(0)).getRank() == 3)
    return std::nullopt;
  // The library reorders three images and its weights, and we the weights and their gradient.
  if (convolution.isGradient)
    return places * (filters + 2 * depth / taps) * kLibraryReorder + 2 * emulating +
           (isOurs ? places * filters * depth * kGradientMultiplyAdd : 0) -
           weights * 2 * (kTurnWeight - kLibraryReorder);
  ProductShape usual = convolution;
  usual.isChannelsLast = false;
  if (!isOurs || std::holds_alternative<std::string>(chooseForm(usual)))
    return places * (filters + depth / taps) * kLibraryReorder + emulating -
           weights * kLibraryReorder / 2;
  return (taps == 1 ? 0 : places * depth * kGatherWindow) - weights * kTurnWeight;
}

} // namespace thunder::cpu

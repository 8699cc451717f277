// All that shared code knows of a target. See docs/internals/targets.md.

#pragma once

#include "thunder/Dialect/Schedules.h"
#include "thunder/Executors/Abilities.h"
#include "thunder/Executors/SerializedKernel.h"

namespace thunder {

class LaunchOp;
class TargetPasses;
struct SharedOptions;

/// A batch of matrix products, each `[rows, depth]` by `[depth, columns]`. A convolution has a row
/// for each filter of a group, and a column for each position of its result.
struct ProductShape {
  DType dtype;
  Expr rows;
  Expr columns;
  Expr depth;
  bool isConvolution = false;
  /// Whether a convolution's tensors all have PyTorch's default layout.
  bool isContiguous = true;
  /// Whether the channels of a convolution's input and result are their innermost dimension.
  bool isChannelsLast = false;
  bool isTransposed = false;
  /// The positions in a convolution's window. Its depth is that many times a group's channels.
  Expr taps = 1;
  int64_t groups = 1;
  /// Of a transposed convolution: about how many windows cover each place of the result.
  double overlap = 1;
  /// Whether it is for the gradient of such a convolution, and not for its result.
  bool isGradient = false;
};

/// A factor that is stored in panels: for `width` of its lines, step after step along the depth,
/// with `terms` elements of each line in a step.
struct Packing {
  int64_t width;
  int64_t terms;
};

/// What it costs to compute something again, in bytes that could go to or from memory meanwhile.
struct Prices {
  /// For each element, and each unit of `kernel::primCost`.
  double instruction = 0.15;
  double multiplyAdd = 0.4;
  /// With so many rows in a product, adding it to a sum in memory takes a small part of its time.
  int64_t rowsOfChunk = 256;
};

enum class ProductForm : uint8_t {
  Matmul, ///< `prims.matmul` that adds up in f32. With a depth of 1 it is a `prims.mul`.
  Sum,    ///< `sum(a * b)` over broadcast factors, which fuses as any reduction does.
};

/// The prims that a product becomes; or why it is left to another executor, in a phrase for users.
using ProductChoice = std::variant<ProductForm, std::string>;

/// A fuser that takes its regions all the way to a program. Give it to `registerExecutor` before
/// any context loads the dialect.
class TargetBackend : public Fuser {
public:
  // Describing

  /// The kind of PyTorch device, such as `cuda`, whose tensors its kernels take and whose eager
  /// results they must match.
  virtual StringRef device() const = 0;
  /// The attribute in which `TargetPasses::describe` records the machine on a module, if any.
  virtual StringRef descriptionAttr() const { return {}; }
  /// Whether that description, around `op`, has CPU tensors stand in for the device's.
  virtual bool isEmulated(Operation *op) const { return false; }
  /// The environment variable, if any, whose value 1 makes it claim CPU tensors in that way.
  virtual StringRef emulationVariable() const { return {}; }
  virtual Abilities abilities() const { return {}; }
  virtual Prices prices() const { return {}; }
  virtual ProductChoice chooseProduct(const ProductShape &product) const;
  /// Whether a frozen weight is worth storing transposed, for products with about so many rows.
  virtual bool transposesFrozenWeights(DType dtype, double rows) const { return false; }
  /// How to store a frozen operand of a `prims.matmul`, whose other operand has about so many
  /// lines.
  virtual std::optional<Packing> choosePacking(mlir::OpOperand &weight, double otherLines) const {
    return std::nullopt;
  }
  /// The nanoseconds that channels-last saves on the call `op`, which is so many products of a
  /// shape in constants, with `weights` elements to reorder each time. Nothing if it must keep its
  /// layout.
  virtual std::optional<double> gainOfChannelsLast(Operation *op, const ProductShape &shape,
                                                   double count, double weights) const {
    return std::nullopt;
  }

  // Scheduling, lowering and linking

  /// The dialects that its IR may hold between stages.
  virtual void registerDialects(mlir::DialectRegistry &registry) const {}
  /// Nothing if its kernels have no `thunder.schedule` to verify, print or tune.
  virtual std::optional<ScheduleRules> scheduleRules() const { return std::nullopt; }
  /// Called for each pipeline, before its options are parsed.
  virtual std::unique_ptr<TargetPasses> createPasses(SharedOptions &options) const = 0;

  // Serializing

  /// What a program stores for a launch of the outlined `function`. Emits an error on failure.
  virtual FailureOr<SerializedKernel> serialize(LaunchOp launch, Operation *function) const = 0;
  /// Whether its code in `module` has this kernel, which a fuser that is no target has lowered.
  virtual bool hasLinked(Operation *module, KernelAttr kernel) const { return false; }
};

/// In the order of their registration. A target stays here, and its passes stay in the pipeline, if
/// an executor that is no target takes its name.
std::vector<std::shared_ptr<const TargetBackend>> registeredTargets();
/// Null if there is none.
std::shared_ptr<const TargetBackend> findTarget(StringRef name);
/// The first for a tensor's device, such as `cuda:0`; or null.
std::shared_ptr<const TargetBackend> findTargetFor(StringRef device);

/// `cuda` for `cuda:0`.
inline StringRef kindOfDevice(StringRef device) { return device.split(':').first; }

} // namespace thunder

#pragma once

#include "thunder/Dialect/Types.h"

#include <memory>

namespace thunder {

namespace kernel {
struct Plan;
} // namespace kernel

/// The executors that end every list: PyTorch's operators, and arithmetic on Python numbers.
inline constexpr llvm::StringLiteral kTorchExecutor = "torch";
inline constexpr llvm::StringLiteral kPythonExecutor = "python";

class Fuser;

/// Something that can run ops. Its methods may be called from several threads at once.
class Executor {
public:
  virtual ~Executor() = default;

  virtual StringRef name() const = 0;
  /// Why it cannot run `op`, in a phrase for users; nothing if it can.
  virtual std::optional<std::string> refuse(Operation *op) const = 0;
  /// What its regions are called, before their number. Empty if it runs ops one by one.
  /// Unless it is a fuser, each run of its ops becomes a region, for which the host supplies a
  /// callback under the region's label.
  virtual StringRef regionPrefix() const { return {}; }
  virtual const Fuser *asFuser() const { return nullptr; }
};

/// An executor that generates kernels. It is asked about prims only, and gets a torch op by
/// accepting the whole of its decomposition.
class Fuser : public Executor {
public:
  /// The time that one call of the kernel would take, in nanoseconds.
  virtual double estimate(const kernel::Plan &plan) const = 0;
  const Fuser *asFuser() const final { return this; }
};

/// Makes an executor known to every pipeline in the process, in place of any of that name.
void registerExecutor(std::shared_ptr<const Executor> executor);
/// Null if there is none.
std::shared_ptr<const Executor> findExecutor(StringRef name);
std::vector<std::string> executorNames();

/// The name of the executor that has claimed `op`, or an empty one.
StringRef claimantOf(Operation *op);
/// Records whichever of the two is not empty.
void claim(Operation *op, StringRef executor, StringRef whyUnfused = {});

} // namespace thunder

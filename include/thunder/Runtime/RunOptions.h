// What a host may ask of the runtime besides a program's results: ranges, values and CUDA graphs.

#pragma once

#include "thunder/Runtime/Memory.h"

#include <ATen/core/ivalue.h>

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace thunder::runtime {

/// One region, operator or callback of a program.
struct ObservedStep {
  /// A region's label, or the target of a call.
  const std::string &name;
  /// How many earlier steps have the same name.
  size_t occurrence;
  std::span<const c10::IValue> operands;
};

/// Sees real values. It runs as a `Callback` does.
class THUNDER_RUNTIME_API Observer {
public:
  virtual ~Observer();
  virtual void before(const ObservedStep &step) = 0;
  virtual void after(const ObservedStep &step, std::span<const c10::IValue> results) = 0;
};

/// The host's means to capture a device's work, such as `at::cuda::CUDAGraph`. The runtime never
/// records or replays on two threads at once.
class THUNDER_RUNTIME_API GraphRecorder {
public:
  using Replay = std::function<void()>;

  explicit GraphRecorder(c10::DeviceType deviceType = c10::kCUDA) : deviceType(deviceType) {}
  virtual ~GraphRecorder();

  /// Calls `work`, and records what that enqueues instead of running it. Gives null if `work`
  /// returns false or the capture is void. What `work` allocates and frees must stay mapped while
  /// the replay lives, between replays too, but all that are replayed on the same stream may share
  /// that memory. With an allocator that cannot promise this, give null and do not call `work`.
  virtual Replay record(c10::Device device, const std::function<bool()> &work) = 0;

  const c10::DeviceType deviceType;
  std::atomic<int64_t> recordings = 0;
  std::atomic<int64_t> replays = 0;
  std::atomic<int64_t> bytesCopiedIn = 0;
  std::atomic<int64_t> bytesCopiedOut = 0;
};

struct RunOptions {
  /// In a call with a CUDA input, each step gets an NVTX range.
  bool nvtx = false;
  /// In a call with an input on its device, runs of steps are replayed, unless there are observers.
  std::shared_ptr<GraphRecorder> recorder;
  /// The positions of the inputs that a replay never copies, such as parameters.
  std::vector<size_t> staticInputs;
  std::vector<std::shared_ptr<Observer>> observers;
};

} // namespace thunder::runtime

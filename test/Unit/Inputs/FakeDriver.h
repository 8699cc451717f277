// The controls of a stand-in for libcuda.so.1, which has two devices and runs no GPU code.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace thunder::test {

/// The images that it accepts, besides the compiler's own PTX.
inline constexpr const char *kGoodPtx = "good PTX";
inline constexpr const char *kGoodCubin = "good cubin";

/// A kernel has four parameters, unless the PTX declares it.
struct RecordedLaunch {
  std::string kernel;
  std::string image;
  int device;
  void *stream;
  unsigned blocks;
  unsigned threads;
  std::vector<int64_t> arguments;
  unsigned sharedBytes;
};

struct FakeDriver {
  /// The entry point that returns an error, by its exported name.
  std::string failing;
  /// The stream that is being captured, if any.
  void *capturing = nullptr;
  /// Whether the process is past the driver's shutdown.
  bool isShutDown = false;

  /// Stands for the kernels' code.
  std::function<void(const RecordedLaunch &)> onLaunch;

  std::vector<RecordedLaunch> launches;
  int loads = 0;
  int unloads = 0;
  bool isCaptureVoid = false;
};

#pragma GCC visibility push(default)
FakeDriver &fakeDriver();
/// Whether this thread has no context, and the default capture mode.
bool isThreadUntouched();
#pragma GCC visibility pop

} // namespace thunder::test

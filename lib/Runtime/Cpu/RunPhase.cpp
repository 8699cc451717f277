#include "RunPhase.h"

#include <ATen/Parallel.h>
#include <c10/core/CPUAllocator.h>
#include <c10/util/Exception.h>
#include <torch/csrc/stable/c/shim.h>

#include <exception>
#include <mutex>
#include <vector>

namespace thunder::runtime {
namespace {

// A grain takes some microseconds, and a piece of a share several grains.
constexpr int64_t kGrainsOfPiece = 4;

void *threadScratch(int64_t bytes) {
  thread_local c10::DataPtr memory;
  thread_local int64_t capacity = 0;
  if (bytes > capacity) {
    memory = c10::GetDefaultCPUAllocator()->allocate(bytes);
    capacity = bytes;
  }
  return memory.get();
}

void raise(const abi::Fault &fault) {
  TORCH_CHECK(fault.kind != abi::FaultKind::ZeroDivision, "ZeroDivisionError");
  TORCH_CHECK_INDEX(fault.kind != abi::FaultKind::Select, "index out of range in self");
  TORCH_CHECK_INDEX(fault.kind != abi::FaultKind::Target, "Target ", fault.index,
                    " is out of bounds.");
  std::string message = c10::str("index ", fault.index, " is out of bounds for dimension ",
                                 fault.dim, " with size ", fault.size);
  TORCH_CHECK_INDEX(fault.kind != abi::FaultKind::Index, message);
  TORCH_CHECK(false, message);
}

void runTasks(const PhaseRun &run, int64_t begin, int64_t end) {
  abi::Fault fault{};
  void *scratch = run.scratchBytes > 0 ? threadScratch(run.scratchBytes) : nullptr;
  run.function(begin, end, run.arguments, scratch, &fault);
  if (fault.kind != abi::FaultKind::None)
    raise(fault);
}

/// The tasks that one thread begins with. It takes them from the front, and a thread that has run
/// out takes them from the back, so one that is slow or late does not hold up the others.
class alignas(abi::kAlignment) Share {
public:
  void assign(int64_t first, int64_t last) { std::tie(begin, end) = std::pair(first, last); }

  /// Half of what is left, since each call of a phase begins cold.
  std::pair<int64_t, int64_t> take(int64_t fewest, bool fromFront) {
    std::scoped_lock lock(mutex);
    int64_t left = end - begin;
    int64_t count = std::min(left, std::max(left / 2, fewest));
    if (fromFront)
      return {std::exchange(begin, begin + count), begin};
    end -= count;
    return {end, end + count};
  }

private:
  std::mutex mutex;
  int64_t begin = 0;
  int64_t end = 0;
};

/// Carries errors across the C interface to the pool. That of the earliest tasks wins.
struct ParallelRun {
  void attempt(int64_t begin, int64_t end) {
    try {
      runTasks(run, begin, end);
    } catch (...) {
      std::scoped_lock lock(mutex);
      if (begin < failedAt) {
        failedAt = begin;
        error = std::current_exception();
      }
    }
  }

  static void runRange(int64_t begin, int64_t end, void *context) {
    static_cast<ParallelRun *>(context)->attempt(begin, end);
  }

  static void runShares(int64_t own, int64_t, void *context) {
    auto &self = *static_cast<ParallelRun *>(context);
    for (size_t turn = 0; turn < self.shares.size(); ++turn) {
      Share &share = self.shares[(own + turn) % self.shares.size()];
      while (true) {
        auto [begin, end] = share.take(self.piece, turn == 0);
        if (begin == end)
          break;
        self.attempt(begin, end);
      }
    }
  }

  const PhaseRun &run;
  int64_t piece;
  std::vector<Share> shares;
  std::mutex mutex;
  int64_t failedAt = INT64_MAX;
  std::exception_ptr error;
};

} // namespace

void runPhase(const PhaseRun &run) {
  int64_t grain = std::max<int64_t>(run.grain, 1);
  if (run.tasks / 2 < grain) {
    if (run.tasks > 0)
      runTasks(run, 0, run.tasks);
    return;
  }
  // `at::parallel_for` is inline, and would run serially here because we build without OpenMP.
  int64_t piece = grain == 1 ? 1 : kGrainsOfPiece * grain;
  ParallelRun parallel{run, piece};
  int64_t threads = at::get_num_threads();
  bool balances = threads > 1 && run.tasks / threads >= 2 * piece;
  if (balances) {
    parallel.shares = std::vector<Share>(threads);
    for (int64_t thread = 0; thread < threads; ++thread)
      parallel.shares[thread].assign(run.tasks * thread / threads,
                                     run.tasks * (thread + 1) / threads);
  }
  AOTITorchError status =
      balances ? torch_parallel_for(0, threads, 1, ParallelRun::runShares, &parallel)
               : torch_parallel_for(0, run.tasks, grain, ParallelRun::runRange, &parallel);
  if (parallel.error)
    std::rethrow_exception(parallel.error);
  TORCH_CHECK(status == AOTI_TORCH_SUCCESS, "PyTorch's thread pool could not run a kernel");
}

} // namespace thunder::runtime

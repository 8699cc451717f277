// The step that runs a generated CPU kernel.

#include "BlockCache.h"
#include "Loader.h"
#include "Phases.h"
#include "Step.h"

#include <ATen/record_function.h>

namespace thunder::runtime {
namespace {

class LaunchStep final : public Step {
public:
  LaunchStep(const format::Launch &launch, Loader &loader);

  void run(Frame &frame) const override {
    // Even an inactive `RecordFunction` is costly next to a small kernel.
    std::optional<at::StepCallbacks> observers =
        at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION);
    if (!observers) {
      launch(frame);
      return;
    }
    at::RecordFunction range(std::move(*observers));
    range.before(label);
    launch(frame);
  }

private:
  struct Phase {
    abi::Phase function;
    uint32_t tasks;
    uint32_t grain;
    uint32_t scratch;
  };
  struct Result {
    uint32_t slot;
    TensorType type;
    std::optional<uint32_t> donor;
  };

  static at::Tensor makeResult(const Result &result, const Frame &frame);
  void launch(Frame &frame) const;

  std::string label;
  std::shared_ptr<const KernelLibrary> library;
  std::vector<uint32_t> operands;
  std::vector<Result> results;
  std::vector<Phase> phases;
  std::vector<uint32_t> symbols;
  uint32_t workspace;
};

LaunchStep::LaunchStep(const format::Launch &launch, Loader &loader)
    : label(launch.label()->str()), library(loader.kernelLibrary()),
      operands(loader.slots(launch.operands())) {
  for (const format::KernelResult *stored : elements(launch.results())) {
    Result &result =
        results.emplace_back(Result{loader.slot(stored->slot()), loader.type(stored->type())});
    expectIntact(result.type.device.is_cpu(), "a CPU kernel has a result on another device");
    if (stored->donor() >= 0)
      result.donor = loader.slot(stored->donor());
  }
  const format::Kernel &kernel = loader.kernel(launch.kernel());
  for (const format::Phase *phase : elements(kernel.phases()))
    phases.push_back({library->phase(phase->function()->c_str()), loader.size(phase->tasks()),
                      loader.size(phase->grain()), loader.size(phase->scratch())});
  symbols = loader.sizes(kernel.symbols());
  workspace = loader.size(kernel.workspace());
}

at::Tensor LaunchStep::makeResult(const Result &result, const Frame &frame) {
  Geometry geometry(result.type, frame.sizes);
  if (result.donor && frame.slots[*result.donor].isTensor())
    return takeOverOrAllocate(frame.slots[*result.donor].toTensor(), geometry, result.type.dtype);
  return allocateOnCpu(geometry, result.type.dtype);
}

void LaunchStep::launch(Frame &frame) const {
  c10::SmallVector<int64_t, 32> arguments;
  c10::SmallVector<at::Tensor, 2> resolved;
  for (uint32_t slot : operands) {
    const at::Tensor *operand = &frame.slots[slot].toTensor();
    if (hasLazyValues(*operand))
      operand = &resolved.emplace_back(copyAs(*operand, Geometry(*operand), operand->dtype()));
    arguments.push_back(reinterpret_cast<int64_t>(operand->const_data_ptr()));
  }
  for (const Result &result : results) {
    at::Tensor tensor = makeResult(result, frame);
    arguments.push_back(reinterpret_cast<int64_t>(tensor.mutable_data_ptr()));
    frame.slots[result.slot] = std::move(tensor);
  }
  c10::DataPtr workspaceMemory;
  if (int64_t bytes = frame.sizes[workspace]; bytes > 0)
    workspaceMemory = allocatorFor(bytes).allocate(bytes);
  arguments.push_back(reinterpret_cast<int64_t>(workspaceMemory.get()));
  for (uint32_t symbol : symbols)
    arguments.push_back(frame.sizes[symbol]);

  for (const Phase &phase : phases)
    runPhase({phase.function, arguments.data(), frame.sizes[phase.tasks], frame.sizes[phase.grain],
              frame.sizes[phase.scratch]});
}

} // namespace

std::unique_ptr<Step> loadStep(const format::Launch &launch, Loader &loader) {
  return std::make_unique<LaunchStep>(launch, loader);
}

} // namespace thunder::runtime

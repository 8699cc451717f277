#include "Graph.h"

#include "ConfiguredRun.h"
#include "Interrupts.h"
#include "Runtime/Load/Loader.h"

namespace thunder::runtime {
namespace {

/// Each level takes a few kilobytes of the thread's stack.
constexpr unsigned kMostNesting = 64;

thread_local std::string sourceOfForeignError;

std::unique_ptr<Step> loadAction(const format::Instruction &instruction, Loader &loader) {
  if (const format::Call *call = instruction.action_as_Call())
    return loadStep(*call, loader);
  if (const format::Launch *launch = instruction.action_as_Launch())
    return loadStep(*launch, loader);
  if (const format::View *view = instruction.action_as_View())
    return loadStep(*view, loader);
  if (const format::Size *size = instruction.action_as_Size())
    return loadStep(*size, loader);
  if (const format::Nothing *nothing = instruction.action_as_Nothing())
    return loadStep(*nothing, loader);
  const format::Constant *constant = instruction.action_as_Constant();
  expectIntact(constant, "an instruction has no action");
  return loadStep(*constant, loader);
}

/// Runs `action`, and adds the user's line to any error of PyTorch's that it throws.
template <typename Action>
void atSource(const std::string &source, Action action) try {
  action();
} catch (c10::Error &error) {
  if (!source.empty())
    error.add_context(source);
  throw;
} catch (...) {
  if (sourceOfForeignError.empty())
    sourceOfForeignError = source;
  throw;
}

void clearSlots(Frame &frame, const std::vector<uint32_t> &slots) {
  for (uint32_t slot : slots)
    frame.slots[slot] = c10::IValue();
}

} // namespace

std::string takeSourceOfForeignError() { return std::exchange(sourceOfForeignError, {}); }

Graph::Graph(const format::Program &program, SharedParts &shared)
    : slotCount(program.slot_count()) {
  for (const format::SizeNode *node : elements(program.sizes()))
    sizes.append(*node);
  Loader loader(program, sizes, shared);
  inputs.emplace(*program.inputs(), IncomingValues::Origin::Input, loader);
  unusedInputs = loader.slots(program.unused_inputs());
  for (const format::Instruction *stored : elements(program.instructions())) {
    Instruction &instruction = instructions.emplace_back();
    instruction.sizesNeeded = loader.evaluateSizes(stored->sizes_needed());
    instruction.frees = loader.slots(stored->frees());
    instruction.source = flatbuffers::GetString(stored->source());
    atSource(instruction.source, [&] { instruction.step = loadAction(*stored, loader); });
  }
  outputs = loader.slots(program.outputs());
  nesting = loader.deepestSubgraph() + 1;
  TORCH_CHECK(nesting <= kMostNesting, "subgraphs may be nested at most ", kMostNesting, " deep");
}

std::vector<c10::IValue> Graph::run(std::vector<c10::IValue> values,
                                    c10::impl::LocalDispatchKeySet hostKeys,
                                    const ConfiguredRun *configuredRun) const {
  // The inputs' vector serves as the stack, and in the end holds the outputs.
  Frame frame{Sizes(sizes), std::move(values), hostKeys};
  frame.slots.resize(slotCount);
  frame.usesArena = !configuredRun;
  inputs->receive(frame);
  clearSlots(frame, unusedInputs);
  auto perform = [&](const Instruction &instruction) {
    atSource(instruction.source, [&] {
      frame.sizes.evaluateFirst(instruction.sizesNeeded);
      instruction.step->run(frame);
    });
  };
  InterruptTimer timer;
  if (configuredRun)
    configuredRun->run(frame, [&](size_t position) { perform(instructions[position]); });
  else
    for (const Instruction &instruction : instructions) {
      timer.poll();
      perform(instruction);
      clearSlots(frame, instruction.frees);
    }
  for (uint32_t slot : outputs)
    frame.stack.push_back(frame.slots[slot]);
  return std::move(frame.stack);
}

} // namespace thunder::runtime

#include "Dataflow.h"

#include "Runtime/Load/Loader.h"

#include <ATen/core/dispatch/Dispatcher.h>

#include <unordered_map>

namespace thunder::runtime {
namespace {

using Kind = Dataflow::Kind;

/// Another library's operator may do anything on the host, such as count its calls.
void classifyOperator(Dataflow::Instruction &instruction) {
  const std::string &target = instruction.name;
  size_t dot = std::min(target.find('.'), target.size());
  std::string overload = target.substr(std::min(dot + 1, target.size()));
  std::optional<c10::OperatorHandle> handle = c10::Dispatcher::singleton().findSchema(
      {target.substr(0, dot), overload == "default" ? "" : overload});
  // Like ATen's draws, ours read the generator's state by pointer while they are captured.
  bool isKnown = target.starts_with("aten::") || target.starts_with("thunder_rng::reserve") ||
                 target == "thunder_order::after";
  // `as_strided` may reach beyond its operand, where a copy of that has nothing.
  if (!handle || !isKnown || target.find("as_strided") != std::string::npos)
    return;
  for (at::Tag tag : {at::Tag::cudagraph_unsafe, at::Tag::data_dependent_output,
                      at::Tag::dynamic_output_shape, at::Tag::inplace_view})
    if (handle->hasTag(tag))
      return;
  instruction.kind = Kind::Operator;
  instruction.mutates = handle->schema().is_mutable();
}

class Builder {
public:
  Builder(const format::Program &program, Dataflow &flow)
      : program(program), flow(flow), valueInSlot(program.slot_count()) {}

  std::vector<size_t> define(const format::Arrival &arrival) {
    std::vector<size_t> defined;
    for (const format::Value *value : elements(arrival.values())) {
      defined.push_back(define(value->slot()));
      flow.values.back().isMutated = value->check() == format::Check::MutatedMemory;
    }
    return defined;
  }

  /// `end` is the position after the reader.
  size_t use(uint32_t slot, size_t end) {
    size_t value = valueInSlot[slot] ? *valueInSlot[slot] : define(slot);
    flow.values[value].end = end;
    return value;
  }

  void add(const format::Instruction &stored) {
    Dataflow::Instruction &added = flow.instructions.emplace_back();
    added.source = flatbuffers::GetString(stored.source());
    for (uint32_t slot : elements(stored.frees()))
      added.frees.push_back(slot);
    if (const format::Call *call = stored.action_as_Call()) {
      describe(*call, added);
    } else if (const format::Launch *launch = stored.action_as_Launch()) {
      describe(*launch, added);
    } else if (const format::View *view = stored.action_as_View()) {
      read(view->base());
      added.results = {define(view->slot())};
    } else if (const format::Size *size = stored.action_as_Size()) {
      added.results = {define(size->slot())};
    } else if (const format::Nothing *nothing = stored.action_as_Nothing()) {
      added.results = {define(nothing->slot())};
    } else if (const format::Constant *constant = stored.action_as_Constant()) {
      added.results = {define(constant->slot())};
    } else {
      added.kind = Kind::Host;
    }
    added.occurrence = occurrences[added.name]++;
    for (uint32_t slot : added.frees)
      valueInSlot[slot].reset();
  }

private:
  size_t define(uint32_t slot) {
    flow.values.push_back({slot, flow.instructions.size()});
    return valueInSlot[slot].emplace(flow.values.size() - 1);
  }

  void read(uint32_t slot) {
    flow.instructions.back().operands.push_back(use(slot, flow.instructions.size()));
  }

  void read(const format::Argument &argument) {
    if (argument.kind() == format::ArgumentKind::Slot)
      read(uint32_t(argument.integer()));
    else if (argument.kind() == format::ArgumentKind::List)
      for (const format::Argument *item : elements(argument.items()))
        read(*item);
  }

  void describe(const format::Call &call, Dataflow::Instruction &added) {
    for (const format::Argument *argument : elements(call.arguments()))
      read(*argument);
    added.results = define(*call.results());
    added.kind = call.callee_as_Scalar() ? Kind::Bookkeeping : Kind::Host;
    if (const format::Callback *callback = call.callee_as_Callback())
      added.name = callback->name()->str();
    if (const format::Operator *callee = call.callee_as_Operator()) {
      added.name = callee->name()->str();
      classifyOperator(added);
    }
    if (!elements(call.results()->bindings()).empty())
      added.kind = Kind::Host;
  }

  void describe(const format::Launch &launch, Dataflow::Instruction &added) {
    for (uint32_t slot : elements(launch.operands()))
      read(slot);
    for (const format::KernelResult *result : elements(launch.results())) {
      added.results.push_back(define(result->slot()));
      added.mutates |= result->destination() >= 0;
    }
    added.name = launch.label()->str();
    bool isCuda = program.kernels()->Get(launch.kernel())->target() == format::Target::Cuda;
    added.kind = isCuda ? Kind::GpuKernel : Kind::Host;
  }

  const format::Program &program;
  Dataflow &flow;
  std::vector<std::optional<size_t>> valueInSlot;
  std::unordered_map<std::string, size_t> occurrences;
};

} // namespace

Dataflow::Dataflow(const format::Program &program, const std::vector<size_t> &staticInputs) {
  Builder builder(program, *this);
  inputCount = builder.define(*program.inputs()).size();
  for (size_t position : staticInputs) {
    TORCH_CHECK_INDEX(position < inputCount, "input ", position,
                      " cannot be static: the program has ", inputCount);
    values[position].isStatic = true;
  }
  for (const format::Instruction *stored : elements(program.instructions()))
    builder.add(*stored);
  for (uint32_t slot : elements(program.outputs()))
    builder.use(slot, SIZE_MAX);
  for (uint32_t node = 0; node < elements(program.sizes()).size(); ++node)
    if (format::SizeOp op = program.sizes()->Get(node)->op();
        op == format::SizeOp::Symbol || op == format::SizeOp::SignedSymbol)
      symbols.push_back(node);
}

std::vector<c10::IValue> Dataflow::read(const std::vector<size_t> &which,
                                        const Frame &frame) const {
  std::vector<c10::IValue> found;
  found.reserve(which.size());
  for (size_t value : which)
    found.push_back(frame.slots[values[value].slot]);
  return found;
}

void Dataflow::release(size_t position, Frame &frame) const {
  for (uint32_t slot : instructions[position].frees)
    frame.slots[slot] = c10::IValue();
}

} // namespace thunder::runtime

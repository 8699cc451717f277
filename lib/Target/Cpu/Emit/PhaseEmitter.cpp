#include "PhaseEmitter.h"

#include "Rounding.h"
#include "VectorMath.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace thunder::cpu {

using namespace codegen;

namespace {

// Waking a thread of the pool and waiting for it take about a fifth of this.
constexpr double kMinNanosecondsPerThread = 5000;

constexpr int64_t kLeastBypassedBytes = 32;

enum Parameter : uint8_t { kBegin, kEnd, kArguments, kScratch, kFault };

SmallVector<Type> phaseParameters(mlir::MLIRContext *context) {
  Type word = mlir::IntegerType::get(context, 64);
  Type pointer = pointerType(context);
  return {word, word, pointer, pointer, pointer};
}

} // namespace

PhaseEmitter::PhaseEmitter(Kernel &kernel, const Expr &tasks, const Expr &elements,
                           double nanoseconds)
    : kernel(kernel), plan(kernel.plan), schedule(kernel.schedule),
      ir(kernel.module, kernel.location, kernel.nextPhaseName(),
         phaseParameters(kernel.location.getContext()), *this),
      outside(ir, plan, arguments, *this), tasks(tasks) {
  double perElement = std::max(nanoseconds / std::max(plan.hints(elements), 1.0), 0.01);
  auto elementsPerThread = int64_t(std::max(kMinNanosecondsPerThread / perElement, 1.0));
  grain = max(ceilDiv(tasks * elementsPerThread, max(elements, 1)), 1);

  Type word = ir.builder.getI64Type();
  int64_t next = 0;
  auto nextArgument = [&] {
    return load(advance(ir.parameter(kArguments), word, ir.index(next++)), word);
  };
  for (size_t i = 0; i < plan.inputs.size(); ++i)
    arguments.inputs.push_back(toPointer(nextArgument()));
  for (size_t i = 0; i < plan.outputs.size(); ++i)
    arguments.outputs.push_back(toPointer(nextArgument()));
  workspace = toPointer(nextArgument());
  for (const Expr &symbol : kernel.symbols)
    arguments.symbols[symbol] = nextArgument();
}

PhaseEmitter::~PhaseEmitter() {
  // Stores that bypass the caches are ordered with no others.
  if (schedule.bypass != 0)
    mlir::LLVM::FenceOp::create(ir.builder, ir.location, mlir::LLVM::AtomicOrdering::seq_cst);
  kernel.addPhase(tasks, grain, scratch.size);
}

void PhaseEmitter::forEachTask(llvm::function_ref<void(Evaluator &, Val)> body) {
  ir.loop(ir.parameter(kBegin), ir.parameter(kEnd), 1, [&](Val task) {
    Evaluator evaluator = outside;
    body(evaluator, task);
  });
}

Val PhaseEmitter::reserveScratch(const Expr &bytes) {
  return advance(ir.parameter(kScratch), ir.builder.getI8Type(),
                 outside.index(scratch.reserve(bytes)));
}

void PhaseEmitter::prefetchInputs(Evaluator &at, unsigned axis, int64_t steps) {
  if (steps == 0 || at.lanes().mask)
    return;
  for (const kernel::Node &node : plan.nodes) {
    if (node.kind != kernel::Node::Kind::Load || node.axes != plan.allAxes() ||
        !node.indices.empty() || strideAlong(plan, node.exprs[0], schedule.axis) != 1)
      continue;
    std::optional<Expr> pitch = strideAlong(plan, node.exprs[0], axis);
    int64_t width = byteWidth(node.dtype);
    for (int64_t lane = 0; pitch && lane < at.lanes().count; lane += abi::kAlignment / width)
      prefetch(advance(arguments.inputs[node.source], ir.builder.getI8Type(),
                       at.index((node.exprs[0] + *pitch * steps + lane) * width)),
               /*soon=*/false);
  }
}

Val PhaseEmitter::workspaceAt(const Expr &offset) {
  return advance(workspace, ir.builder.getI8Type(), outside.index(offset));
}

Val PhaseEmitter::shortcut(kernel::NodeId node, Evaluator &at) {
  return roundWithoutTest(plan, node, at);
}

Val PhaseEmitter::mathFunction(StringRef name, ArrayRef<Val> operands) {
  return emitMathFunction(name, operands);
}

void PhaseEmitter::storeVector(const kernel::Store &output, Val address, Val data, bool) {
  int64_t bytes = int64_t(data.lanes()) * data.bits() / 8;
  if (schedule.bypass == 0 || output.axes != plan.allAxes() || plan.scatters() ||
      bytes < kLeastBypassedBytes || !llvm::isPowerOf2_64(bytes))
    return store(address, data);
  int64_t alignment = std::min<int64_t>(bytes, abi::kAlignment);
  Val bypasses = equal(addressOf(address) & (alignment - 1), 0);
  // The lines of an operand that is being overwritten are in the cache already.
  for (Val input : arguments.inputs)
    bypasses = bypasses & unequal(addressOf(input), addressOf(arguments.outputs[output.output]));
  auto bypass = [&] {
    mlir::LLVM::StoreOp::create(ir.builder, ir.location, data.value, address.value, alignment,
                                /*isVolatile=*/false, /*isNonTemporal=*/true);
  };
  // Volatile, or LLVM would merge the two stores into a plain one.
  auto keep = [&] {
    mlir::LLVM::StoreOp::create(ir.builder, ir.location, data.value, address.value, data.bits() / 8,
                                /*isVolatile=*/true);
  };
  ir.when(bypasses, bypass, keep);
}

void PhaseEmitter::report(const Fault &fault) {
  ir.when(anyLane(fault.condition), [&] {
    auto write = [&](size_t byteOffset, Val value) {
      store(advance(ir.parameter(kFault), ir.builder.getI8Type(), ir.index(int64_t(byteOffset))),
            value);
    };
    write(offsetof(abi::Fault, kind), ir.index(int64_t(fault.kind)));
    if (!fault.index)
      return;
    Val bad = select(fault.condition, fault.index, ir.index(INT64_MIN));
    write(offsetof(abi::Fault, index), largestLane(bad));
    write(offsetof(abi::Fault, size), fault.size);
    write(offsetof(abi::Fault, dim), ir.index(fault.dim));
  });
}

} // namespace thunder::cpu

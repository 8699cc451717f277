#pragma once

#include "Target/Cpu/Schedule/Schedule.h"

#include "thunder/Codegen/KernelCode.h"

namespace thunder::cpu {

using codegen::Arena;
using codegen::Evaluator;
using codegen::Val;
using codegen::Vals;

struct Kernel : codegen::KernelCode {
  const Schedule &schedule;
};

/// One function of a kernel, with the signature of `abi::PhaseFunction`.
class PhaseEmitter : codegen::TargetHooks {
public:
  /// `nanoseconds` is the estimate for all the tasks together, which cover `elements`.
  PhaseEmitter(Kernel &kernel, const Expr &tasks, const Expr &elements, double nanoseconds);
  /// Records the phase in the kernel, now that its scratch memory is known.
  ~PhaseEmitter() override;
  PhaseEmitter(const PhaseEmitter &) = delete;
  PhaseEmitter &operator=(const PhaseEmitter &) = delete;

  /// Runs `body` for each task of the calling thread, with an evaluator of its own.
  void forEachTask(llvm::function_ref<void(Evaluator &, Val task)> body);
  Val reserveScratch(const Expr &bytes);
  /// Asks for the inputs that stream from memory, `steps` on along `axis`; for none if that is 0.
  void prefetchInputs(Evaluator &at, unsigned axis, int64_t steps);
  Val workspaceAt(const Expr &offset);

  Kernel &kernel;
  const kernel::Plan &plan;
  const Schedule &schedule;
  codegen::Ir ir;
  codegen::KernelArguments arguments;
  /// Knows only the symbols.
  Evaluator outside;

private:
  Val mathFunction(StringRef name, ArrayRef<Val> operands) override;
  Val shortcut(kernel::NodeId node, Evaluator &at) override;
  void report(const codegen::Fault &fault) override;
  void storeVector(const kernel::Store &store, Val address, Val data, bool aligned) override;

  Expr tasks;
  Expr grain;
  Arena scratch;
  Val workspace;
};

} // namespace thunder::cpu

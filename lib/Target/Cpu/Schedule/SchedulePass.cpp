#include "Schedule.h"
#include "Target/Cpu/Products/Microkernels.h"
#include "Target/Cpu/TargetProcessor.h"

#include "thunder/Cpu/Passes.h"
#include "thunder/Executors/Executor.h"
#include "thunder/Kernel/ScheduleFields.h"

namespace thunder::cpu {

#define GEN_PASS_DEF_CPUSCHEDULEPASS
#include "thunder/Cpu/Passes.h.inc"

namespace {

struct CpuSchedule : impl::CpuSchedulePassBase<CpuSchedule> {
  using Base::Base;

  void runOnOperation() override {
    mlir::func::FuncOp function = getOperation();
    if (claimantOf(function) != kExecutorName)
      return;
    const codegen::Processor *processor = requireProcessor(function);
    if (!processor)
      return signalPassFailure();
    unsigned bits = vectorBits == 0 ? processor->vectorBits() : unsigned(vectorBits);
    if (!llvm::is_contained({128U, 256U, 512U}, bits) || threads == 0) {
      function.emitError() << "vector-bits must be 128, 256 or 512, and threads at least 1";
      return signalPassFailure();
    }
    if (bf16Terms > 2 || int8Terms == 3 || int8Terms > 4) {
      function.emitError() << "bf16-terms must be 1 or 2, and int8-terms 1, 2 or 4";
      return signalPassFailure();
    }
    FailureOr<kernel::Plan> plan = kernel::analyzeFunction(function);
    if (failed(plan))
      return signalPassFailure();
    double cache = cacheBytes == 0 ? processor->cacheBytes() : double(cacheBytes);
    auto termsOf = [&](DType factors, unsigned asked) {
      return asked != 0 ? asked : fastestTerms(*processor, factors);
    };
    Machine machine{bits,
                    threads,
                    cache,
                    bits == 512 || bf16Terms != 0 ? termsOf(DType::BF16, bf16Terms) : 1,
                    termsOf(DType::I8, int8Terms),
                    bits == 512 && isIntelWithAvx512(*processor)};
    auto spell = [&](const Schedule &schedule) { return attributeOf(&getContext(), schedule); };
    if (!function->hasAttr(kScheduleAttr))
      function->setAttr(kScheduleAttr, spell(chooseSchedule(*plan, machine)));
    FailureOr<Schedule> schedule = readSchedule(function, *plan);
    if (failed(schedule))
      return signalPassFailure();
    if (candidates)
      kernel::writeCandidates(
          function, llvm::map_to_vector(candidateSchedules(*plan, machine, *schedule), spell));
  }
};

} // namespace
} // namespace thunder::cpu

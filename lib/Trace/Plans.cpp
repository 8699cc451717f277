#include "thunder/Trace/Plans.h"

#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Schedules.h"
#include "thunder/Executors/Executor.h"
#include "thunder/Kernel/PlanText.h"

#include "llvm/ADT/StringExtras.h"

namespace thunder {
namespace {

FailureOr<std::string> printKernelPlan(OutlinedKernel outlined) {
  mlir::func::FuncOp function = outlined.function;
  FailureOr<kernel::Plan> plan = kernel::analyzeFunction(function);
  if (failed(plan))
    return failure();
  std::string text = ("kernel " + function.getName() + " on " + claimantOf(function)).str();
  if (outlined.labels.size() > 1)
    text += ", launched as " + llvm::join(outlined.labels, ", ");
  FailureOr<unsigned> vectorAxis = unsigned(plan->extents.size() - 1);
  if (Attribute schedule = function->getAttr(kScheduleAttr)) {
    text += "\n  schedule " + spellSchedule(schedule);
    if (const ScheduleRules *rules = scheduleRulesOf(function))
      vectorAxis = rules->follow(function, *plan);
  }
  if (failed(vectorAxis))
    return failure();
  return text + "\n" + printPlan(*plan, *vectorAxis);
}

} // namespace

SmallVector<OutlinedKernel> kernelsOf(mlir::ModuleOp module) {
  llvm::StringMap<SmallVector<StringRef>> labels;
  module.walk([&](LaunchOp launch) { labels[launch.getCallee()].push_back(launch.getLabel()); });
  SmallVector<OutlinedKernel> kernels;
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    std::shared_ptr<const Executor> executor = findExecutor(claimantOf(function));
    if (executor && executor->asFuser())
      kernels.push_back({function, labels.lookup(function.getName())});
  }
  return kernels;
}

FailureOr<std::string> printPlans(mlir::ModuleOp module, StringRef label) {
  if (module.walk([](RegionOp) { return mlir::WalkResult::interrupt(); }).wasInterrupted())
    return mlir::emitError(module.getLoc()) << "kernels have plans from the stage 'outline' on";
  SmallVector<std::string> plans;
  SmallVector<StringRef> known;
  for (OutlinedKernel outlined : kernelsOf(module)) {
    if (outlined.labels.empty())
      outlined.labels.push_back(outlined.function.getName());
    known.append(outlined.labels);
    if (!label.empty() && !llvm::is_contained(outlined.labels, label))
      continue;
    FailureOr<std::string> plan = printKernelPlan(outlined);
    if (failed(plan))
      return failure();
    plans.push_back(*plan);
  }
  if (plans.empty() && !label.empty())
    return mlir::emitError(module.getLoc()) << "the module has no kernel '" << label << "'; it has "
                                            << (known.empty() ? "none" : llvm::join(known, ", "));
  return plans.empty() ? "no kernels\n" : llvm::join(plans, "\n");
}

} // namespace thunder

#include "MachineCode.h"

#include "thunder/Cpu/Passes.h"
#include "thunder/Dialect/Types.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

#include <future>

namespace thunder::cpu {

#define GEN_PASS_DEF_CPULINKPASS
#include "thunder/Cpu/Passes.h.inc"

namespace {

constexpr size_t kMaxBatches = 16;

/// Kernels that one thread compiles together.
struct Batch {
  mlir::OwningOpRef<mlir::ModuleOp> code;
  size_t size = 0;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module;

  void add(mlir::ModuleOp kernel) {
    if (!code)
      code = mlir::ModuleOp::create(kernel.getLoc());
    for (Operation &function : llvm::make_early_inc_range(*kernel.getBody())) {
      // Only the declaration of a library function can be there already.
      auto name = function.getAttrOfType<mlir::StringAttr>(mlir::SymbolTable::getSymbolAttrName());
      if (name && code->lookupSymbol(name))
        continue;
      function.walk([&](Operation *) { ++size; });
      function.moveBefore(code->getBody(), code->getBody()->end());
    }
    kernel.erase();
  }
};

llvm::Expected<std::string> compileAndLink(llvm::MutableArrayRef<Batch> batches) {
  std::vector<std::future<llvm::Expected<std::string>>> jobs;
  for (Batch &batch : batches)
    jobs.push_back(std::async(jobs.empty() ? std::launch::deferred : std::launch::async,
                              [&batch] { return compileObject(*batch.module); }));
  std::vector<std::string> objects;
  llvm::Error errors = llvm::Error::success();
  for (auto &job : jobs)
    errors = llvm::joinErrors(std::move(errors), job.get().moveInto(objects.emplace_back()));
  if (errors)
    return errors;
  return linkSharedObject(objects);
}

struct CpuLink : impl::CpuLinkPassBase<CpuLink> {
  using Base::Base;

  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registerCpuDialects(registry);
  }

  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    auto kernels = llvm::filter_to_vector(module.getOps<mlir::ModuleOp>(),
                                          [](mlir::ModuleOp m) { return m->hasAttr(kCodeAttr); });
    if (kernels.empty())
      return;
    std::vector<Batch> batches(
        std::clamp<size_t>(threads, 1, std::min(kernels.size(), kMaxBatches)));
    for (mlir::ModuleOp kernel : kernels)
      std::ranges::min_element(batches, {}, &Batch::size)->add(kernel);
    for (Batch &batch : batches) {
      batch.module = batch.code
                         ? mlir::translateModuleToLLVMIR(*batch.code, batch.context, "kernels")
                         : std::make_unique<llvm::Module>("empty", batch.context);
      if (!batch.module)
        return signalPassFailure();
    }
    llvm::Expected<std::string> binary = compileAndLink(batches);
    if (!binary) {
      module.emitError() << "cannot compile the CPU kernels: "
                         << llvm::toString(binary.takeError());
      return signalPassFailure();
    }
    module->setAttr(kCpuBinaryAttr, mlir::StringAttr::get(&getContext(), *binary));
  }
};

} // namespace
} // namespace thunder::cpu

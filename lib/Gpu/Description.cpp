#include "Description.h"

#include "thunder/Gpu/Passes.h"

namespace thunder::gpu {

#define GEN_PASS_DEF_GPUTARGETPASS
#include "thunder/Gpu/Passes.h.inc"

namespace {

struct Card {
  unsigned arch;
  unsigned multiprocessors;
  unsigned threads;
  unsigned sharedKilobytes;
  unsigned l2Megabytes;
  unsigned bandwidth;
};

constexpr unsigned kRegisters = 64 << 10;
constexpr unsigned kDefaultArch = 90;
/// A common card of each architecture, oldest first.
constexpr Card kCards[] = {
    {80, 108, 2048, 164, 40, 2039},   // A100
    {86, 82, 1536, 100, 6, 936},      // RTX 3090
    {89, 128, 1536, 100, 72, 1008},   // RTX 4090
    {90, 132, 2048, 228, 50, 3350},   // H100
    {100, 148, 2048, 228, 126, 8000}, // B200
    {120, 170, 1536, 100, 96, 1792},  // RTX 5090
};

/// With the numbers of the newest card that is no newer.
GpuAttr fromTable(mlir::MLIRContext *context, unsigned arch) {
  const Card &card =
      *llvm::find_if(llvm::reverse(kCards), [&](const Card &known) { return known.arch <= arch; });
  return GpuAttr::get(context, arch, card.multiprocessors, card.threads, kRegisters,
                      card.sharedKilobytes << 10, card.l2Megabytes << 20, card.bandwidth, false);
}

struct GpuTarget : impl::GpuTargetPassBase<GpuTarget> {
  using Base::Base;

  void runOnOperation() override {
    mlir::ModuleOp module = getOperation();
    auto complain = [&] { return mlir::emitError(module.getLoc()); };
    GpuAttr given = gpuOf(module);
    if (!given && ifNeeded && !isNeeded())
      return;
    uint16_t number = given ? given.getArch() : kDefaultArch;
    // The suffixes `a` and `f` add instructions that we do not use.
    StringRef digits = StringRef(arch).rtrim("af");
    if (!arch.empty() && (!digits.consume_front("sm_") || digits.getAsInteger(10, number))) {
      complain() << "'" << arch << "' is not an architecture such as sm_90";
      return signalPassFailure();
    }
    if (number < kCards[0].arch) {
      complain() << arch << " is too old: the nvvm executor needs sm_80 (Ampere) or later";
      return signalPassFailure();
    }
    GpuAttr base = given && given.getArch() == number ? given : fromTable(&getContext(), number);
    auto either = [](unsigned chosen, unsigned usual) { return chosen != 0 ? chosen : usual; };
    auto gpu = GpuAttr::getChecked(
        complain, &getContext(), unsigned(number),
        either(multiprocessors, base.getMultiprocessors()), either(threads, base.getThreads()),
        either(registers, base.getRegisters()), either(sharedBytes, base.getSharedBytes()),
        either(l2Bytes, base.getL2Bytes()), either(bandwidth, base.getBandwidth()),
        emulate || (given && given.getEmulated()));
    if (!gpu)
      return signalPassFailure();
    module->setAttr(kGpuAttr, gpu);
  }

  /// Whether a graph has a CUDA tensor, or the emulator stands in for one.
  bool isNeeded() {
    auto isOnGpu = [](Type type) {
      auto tensor = dyn_cast<TensorType>(type);
      return tensor && tensor.getDevice().getValue().starts_with("cuda");
    };
    auto visit = [&](Operation *op) {
      return llvm::any_of(op->getResultTypes(), isOnGpu) ? mlir::WalkResult::interrupt()
                                                         : mlir::WalkResult::advance();
    };
    return emulate || getOperation().walk(visit).wasInterrupted();
  }
};

} // namespace

GpuAttr describedGpu(const kernel::Hints &hints, mlir::MLIRContext *context) {
  return hints.gpu() ? hints.gpu() : fromTable(context, kDefaultArch);
}

} // namespace thunder::gpu

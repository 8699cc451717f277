#include "thunder/Executors/Attention.h"

#include "thunder/Dialect/Call.h"

namespace thunder {
namespace {

class AttentionExecutor : public Executor {
public:
  AttentionExecutor(StringRef name, ArrayRef<StringRef> kernels)
      : ownName(name), kernels(kernels) {}

  StringRef name() const override { return ownName; }

  std::optional<std::string> refuse(Operation *op) const override {
    auto call = dyn_cast<Call>(op);
    StringRef kernel = call ? call.getTarget().split('.').first : StringRef();
    kernel.consume_back("_backward");
    if (kernel.consume_front("aten::_scaled_dot_product_") && kernel.consume_back("_attention") &&
        llvm::is_contained(kernels, kernel))
      return std::nullopt;
    return "it is none of its attention kernels";
  }

private:
  StringRef ownName;
  SmallVector<StringRef> kernels;
};

} // namespace

std::shared_ptr<const Executor> makeSdpaExecutor() {
  return std::make_shared<AttentionExecutor>(kSdpaExecutor,
                                             ArrayRef<StringRef>{"flash", "efficient"});
}

std::shared_ptr<const Executor> makeCudnnExecutor() {
  return std::make_shared<AttentionExecutor>(kCudnnExecutor, ArrayRef<StringRef>{"cudnn"});
}

} // namespace thunder

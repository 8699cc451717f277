#include "Wrap.h"

#include "thunder/Executors/Executor.h"
#include "thunder/Pipelines/Pipelines.h"

#include "llvm/ADT/StringExtras.h"

using namespace thunder;
using namespace thunder::capi;

namespace {

class HostExecutor final : public Executor {
public:
  explicit HostExecutor(ThunderExecutor host)
      : host(host), ownName(unwrap(host.name)), prefix(unwrap(host.regionPrefix)) {}
  HostExecutor(const HostExecutor &) = delete;
  HostExecutor &operator=(const HostExecutor &) = delete;
  ~HostExecutor() override {
    if (host.release)
      host.release(host.user);
  }

  StringRef name() const override { return ownName; }
  StringRef regionPrefix() const override { return prefix; }

  std::optional<std::string> refuse(Operation *op) const override {
    std::string whyNot;
    auto append = [](void *user, ThunderString text) {
      *static_cast<std::string *>(user) += unwrap(text);
    };
    if (host.accepts(host.user, wrap(op), {append, &whyNot}))
      return std::nullopt;
    return whyNot.empty() ? ownName + " does not accept it" : whyNot;
  }

private:
  ThunderExecutor host;
  std::string ownName;
  std::string prefix;
};

bool isIdentifier(StringRef text) {
  return !text.empty() && !llvm::isDigit(text[0]) &&
         llvm::all_of(text, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

} // namespace

void thunderListExecutors(ThunderSink sink) {
  registerPasses();
  for (const std::string &name : executorNames())
    write(sink, name);
}

bool thunderRegisterExecutor(ThunderExecutor executor) {
  if (!executor.accepts || !isIdentifier(unwrap(executor.name)) ||
      !isIdentifier(unwrap(executor.regionPrefix)))
    return false;
  // The built-in executors go first, so that they cannot replace this one later.
  registerPasses();
  registerExecutor(std::make_shared<HostExecutor>(executor));
  return true;
}

#include "thunder/Dialect/Schedules.h"
#include "thunder/Trace/Plans.h"
#include "thunder/Tuning/Passes.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/ADT/StringExtras.h"

namespace thunder::tuning {

#define GEN_PASS_DEF_SETSCHEDULESPASS
#include "thunder/Tuning/Passes.h.inc"

namespace {

struct SetSchedules : impl::SetSchedulesPassBase<SetSchedules> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(setAll()))
      signalPassFailure();
  }

  mlir::DictionaryAttr parseSchedules() {
    // The parser of options takes the outer braces off, and does not if they are quoted.
    StringRef given = StringRef(schedules).trim();
    std::string text = given.starts_with("{") ? given.str() : ("{" + given + "}").str();
    return llvm::dyn_cast_if_present<mlir::DictionaryAttr>(
        mlir::parseAttribute(text, &getContext()));
  }

  LogicalResult setAll() {
    Location location = getOperation().getLoc();
    mlir::DictionaryAttr byLabel = parseSchedules();
    if (!byLabel)
      return mlir::emitError(location) << "schedules must be a dictionary by kernels' labels";
    llvm::MapVector<StringRef, Operation *> functions;
    for (OutlinedKernel &outlined : kernelsOf(getOperation()))
      for (StringRef label : outlined.labels)
        functions.insert({label, outlined.function});

    llvm::DenseMap<Operation *, mlir::NamedAttribute> chosen;
    for (mlir::NamedAttribute entry : byLabel) {
      Operation *function = functions.lookup(entry.getName().getValue());
      if (!function)
        return mlir::emitError(location)
               << "a schedule is given for " << entry.getName() << ", but the kernels are "
               << (functions.empty() ? "none" : llvm::join(functions.keys(), ", "));
      mlir::NamedAttribute first = chosen.try_emplace(function, entry).first->second;
      if (first.getValue() != entry.getValue())
        return function->emitOpError() << "serves both " << first.getName() << " and "
                                       << entry.getName() << ", whose schedules differ";
      if (function->hasAttr(kKernelAttr) && function->getAttr(kScheduleAttr) != entry.getValue())
        return function->emitOpError() << "has been lowered, so its schedule cannot change";
      if (failed(verifySchedule(function, entry.getValue())))
        return failure();
      function->setAttr(kScheduleAttr, entry.getValue());
    }
    return success();
  }
};

} // namespace
} // namespace thunder::tuning

#include "thunder/Trace/Source.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace thunder {

Source sourceOf(mlir::Location location) {
  Source source;
  if (auto place = llvm::dyn_cast<mlir::FileLineColRange>(location)) {
    source.file = place.getFilename();
    source.line = place.getStartLine();
  } else if (auto named = llvm::dyn_cast<mlir::NameLoc>(location)) {
    source = sourceOf(named.getChildLoc());
    source.spelling = named.getName();
  } else if (auto call = llvm::dyn_cast<mlir::CallSiteLoc>(location)) {
    source = sourceOf(call.getCallee());
  } else if (auto fused = llvm::dyn_cast<mlir::FusedLoc>(location)) {
    if (!fused.getLocations().empty())
      source = sourceOf(fused.getLocations().front());
    if (auto facts = llvm::dyn_cast_if_present<mlir::DictionaryAttr>(fused.getMetadata()))
      if (auto text = facts.getAs<mlir::StringAttr>("source"))
        source.text = text;
  }
  return source;
}

} // namespace thunder

#pragma once

#include "thunder/Dialect/Types.h"

namespace thunder {
namespace trait {

template <typename Op>
struct Prim : mlir::OpTrait::TraitBase<Op, Prim> {};
template <typename Op>
struct Elementwise : mlir::OpTrait::TraitBase<Op, Elementwise> {};
template <typename Op>
struct Reduction : mlir::OpTrait::TraitBase<Op, Reduction> {};
template <typename Op>
struct View : mlir::OpTrait::TraitBase<Op, View> {};

} // namespace trait

inline bool isPrim(Operation *op) { return op && op->hasTrait<trait::Prim>(); }
inline bool isElementwise(Operation *op) { return op && op->hasTrait<trait::Elementwise>(); }
inline bool isReduction(Operation *op) { return op && op->hasTrait<trait::Reduction>(); }
inline bool isView(Operation *op) { return op && op->hasTrait<trait::View>(); }

/// `add` for `thunder.prims.add`.
inline StringRef primName(Operation *op) { return op->getName().getStringRef().rsplit('.').second; }

inline ArrayRef<int64_t> reducedDims(Operation *reduction) {
  return reduction->getAttrOfType<mlir::DenseI64ArrayAttr>("dims").asArrayRef();
}

} // namespace thunder

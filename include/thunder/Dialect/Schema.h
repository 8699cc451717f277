#pragma once

#include "thunder/Dialect/Call.h"

#include "llvm/ADT/StringMap.h"

namespace thunder {

/// The signature of a PyTorch operator, such as `aten::cat(Tensor[] tensors, int dim=0) -> Tensor`.
struct Schema {
  struct Parameter {
    StringRef name;
    StringRef type;
    /// Empty if the argument is required.
    StringRef defaultText;
    bool isKeywordOnly;

    /// Null if the argument is required.
    Attribute defaultValue(mlir::MLIRContext *context) const;
  };

  /// `text` is well formed and outlives the schema.
  explicit Schema(StringRef text);

  std::optional<size_t> positionOf(StringRef parameter) const;

  /// One argument of `call` for each parameter, with the defaults filled in. Reports an error at
  /// the call if its arguments or results do not fit.
  FailureOr<SmallVector<Attribute>> bind(Call call) const;

  StringRef target;
  SmallVector<Parameter> parameters;
  /// Nothing if the operator returns a list.
  std::optional<size_t> resultCount;
};

/// The schemas of all `thunder.aten` ops, by target.
const llvm::StringMap<Schema> &atenSchemas();

LogicalResult verifyAgainstSchema(Operation *atenOp);

} // namespace thunder

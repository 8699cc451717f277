// The lines of a trace as data. docs/using/traces.md lists the fields.
#pragma once

#include "Names.h"

#include "thunder/Kernel/Hints.h"

#include "llvm/Support/JSON.h"

namespace thunder::python {

/// The position of each op of a graph among its `linesOf`.
using LineNumbers = llvm::DenseMap<Operation *, unsigned>;

class StatementDescriber {
public:
  StatementDescriber(Operation *function, const Names &names, const LineNumbers &numbers)
      : hints(function), names(names), numbers(numbers) {}

  llvm::json::Object describeInput(Value input, StringRef line) const;
  /// `line` is the whole statement and `expression` its right side. `body` holds the members of a
  /// region or a launch, and is null otherwise.
  llvm::json::Object describe(Operation *op, StringRef line, StringRef expression,
                              mlir::Block *body) const;

private:
  llvm::json::Array describe(ValueRange values) const;

  kernel::Hints hints;
  const Names &names;
  const LineNumbers &numbers;
};

} // namespace thunder::python

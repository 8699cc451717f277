// Regions and launches, as a user who wants to run one alone sees them.
#pragma once

#include "thunder/Dialect/GraphOps.h"

#include "mlir/IR/BuiltinOps.h"

namespace thunder {

/// On a region or its launch: a dictionary of the settings with which the host runs it.
inline constexpr llvm::StringLiteral kOptionsAttr = "thunder.options";

/// The ops of a graph that an edit can name, by their positions here. Frees and the return are left
/// out, so that planning buffers changes no number.
SmallVector<Operation *> linesOf(mlir::Block &graph);

/// The name of the executor that runs a region or a launch, of which `body` holds the members.
StringRef executorOfRegion(mlir::Block &body);

/// The symbols that `body` uses and that its arguments do not reveal.
Exprs unrevealedSymbols(mlir::Block &body);

/// What a trace passes after the operands: those symbols, unless the host supplies the callback.
Exprs symbolArguments(mlir::Block &body);

/// The MLIR of a graph that does what `body` does, with its `symbolArguments` as the last inputs.
std::string standaloneGraph(mlir::Block &body, StringRef name);
std::string standaloneGraph(ConstantOp constant);

/// Before each launch, calls the host's callback `before <label>` with the launch's arguments as a
/// trace shows them.
void observeLaunches(mlir::ModuleOp module);

} // namespace thunder

#include "thunder/Trace/Trace.h"

#include "PythonText.h"
#include "Spelling.h"
#include "Statements.h"
#include "Vjps.h"

#include "thunder/Decompose/StorageFacts.h"
#include "thunder/Dialect/ControlOps.h"
#include "thunder/Dialect/Schema.h"
#include "thunder/Dialect/Traits.h"
#include "thunder/Executors/Executor.h"
#include "thunder/Trace/Regions.h"
#include "thunder/Trace/Source.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

using mlir::func::FuncOp;

namespace thunder::python {
namespace {

/// Launches may call one another in a cycle, which the verifier allows.
constexpr int kMaxDepth = 4;

bool returnsList(Operation *op) {
  auto call = dyn_cast<Call>(op);
  auto schema = call ? atenSchemas().find(call.getTarget()) : atenSchemas().end();
  return isControl(op) || (schema != atenSchemas().end() && !schema->second.resultCount);
}

/// Writes one function. Operations are at level 1, and their members are comments at deeper levels.
class FunctionPrinter {
public:
  FunctionPrinter(mlir::SymbolTable &functions, Modules &modules, unsigned &constants,
                  const TraceOptions &options)
      : functions(functions), modules(modules), constants(constants),
        depth(options.depth < 0 ? kMaxDepth : std::min(options.depth, kMaxDepth)),
        describes(options.asJson) {}

  FailureOr<std::string> print(FuncOp function, const LineNumbers &numbers) {
    if (!function.getBody().hasOneBlock())
      return function.emitOpError() << "needs a body of one block to be printed as a trace";
    if (describes)
      describer.emplace(function, names, numbers);
    for (Operation &op : function.front())
      if (isControl(&op))
        for (StringRef name : subgraphsOf(&op))
          names.reserve(identifier(name));
    printInputs(function);
    for (Operation &op : function.front()) {
      if (!isa<FreeOp, mlir::func::ReturnOp>(op))
        printSourceLine(op.getLoc());
      if (failed(printOp(&op, 1)))
        return failure();
      if (effectOf(&op) || isa<ScalarOp, RegionOp, LaunchOp>(op))
        bindSymbols(op.getResults());
    }
    return std::move(text);
  }

  /// What `print` has written, if the options ask for JSON.
  llvm::json::Array takeStatements() { return std::move(statements); }

private:
  void printLine(int level, const llvm::Twine &line) {
    text.append(2 * size_t(level), ' ');
    text += (level > 1 ? "# " : "") + line.str() + "\n";
  }

  void printStatement(Operation *op, int level, const std::string &line, StringRef expression = {},
                      mlir::Block *body = nullptr) {
    printLine(level, line);
    if (describer)
      statements.push_back(describer->describe(op, line, expression, body));
  }

  /// Comments need no imports.
  Modules &modulesAt(int level) { return level == 1 ? modules : modulesInComments; }

  void printInputs(FuncOp function) {
    for (mlir::BlockArgument input : function.getArguments()) {
      auto name = function.getArgAttrOfType<mlir::StringAttr>(input.getArgNumber(), kNameAttr);
      names.nameInput(input, name ? name.str() : "arg" + std::to_string(input.getArgNumber()));
    }
    text += "@torch.no_grad()\n@no_autocast\ndef " + identifier(function.getName()) + "(" +
            llvm::join(names(function.getArguments()), ", ") + "):\n";
    for (Value input : function.getArguments()) {
      std::string line = "# " + names(input) + ": " + typeNote(input.getType());
      printLine(1, line);
      if (describer)
        statements.push_back(describer->describeInput(input, line));
    }
    bindSymbols(function.getArguments());
  }

  /// Assigns each symbol that appears here for the first time as a whole number, size or stride.
  void bindSymbols(ValueRange values) {
    auto bind = [&](const Expr &expr, const llvm::Twine &source) {
      if (expr.asAtom() && expr.asAtom()->isVariable() && boundSymbols.insert(expr).second)
        printLine(1, expr.str() + " = " + source);
    };
    for (Value value : values) {
      if (auto number = dyn_cast<IntType>(value.getType()))
        bind(number.getValue(), names(value));
      if (auto tensor = dyn_cast<TensorType>(value.getType())) {
        for (auto [dim, size] : llvm::enumerate(tensor.getSizes()))
          bind(size, names(value) + ".size(" + llvm::Twine(dim) + ")");
        for (auto [dim, stride] : llvm::enumerate(tensor.getStrides()))
          bind(stride, names(value) + ".stride(" + llvm::Twine(dim) + ")");
      }
    }
  }

  void printSourceLine(Location location) {
    Source source = sourceOf(location);
    if (source.text.empty() || (source.file == shown.file && source.line == shown.line))
      return;
    shown = source;
    text += "\n";
    printLine(1, "# " + commentText(source.file) + ":" + llvm::Twine(source.line) + ": \t" +
                     commentText(source.text));
  }

  /// The members of a region or a launch. Null for any other op.
  mlir::Block *bodyOf(Operation *op) const {
    if (auto launch = dyn_cast<LaunchOp>(op))
      return &functions.lookup<FuncOp>(launch.getCallee()).front();
    return isa<RegionOp>(op) ? cast<RegionOp>(op).getBody() : nullptr;
  }

  std::string assignment(Operation *op, const std::string &expression) const {
    SmallVector<std::string> targets = names(op->getResults());
    if (targets.empty())
      return expression;
    if (isa<RegionOp, LaunchOp>(op))
      return list(targets) + " = " + expression;
    if (targets.size() > 1 || returnsList(op))
      return tuple(targets) + " = " + expression;
    return targets[0] + " = " + expression + "  # " + targets[0] + ": " +
           typeNote(op->getResult(0).getType());
  }

  void printAssignment(Operation *op, int level, const std::string &expression) {
    printStatement(op, level, assignment(op, expression), expression, bodyOf(op));
    if (auto reason = op->getAttrOfType<mlir::StringAttr>(kUnfusedAttr); reason && level < depth)
      printLine(level + 1, "not fused: " + commentText(reason));
    if (auto options = op->getAttrOfType<mlir::DictionaryAttr>(kOptionsAttr);
        options && level < depth)
      printLine(level + 1, "options: " + keywordArguments(options));
  }

  /// Prints `op` with `members` beneath it, of which `yielded` are its results. The members are
  /// named first, so that numbers rise down the page and both levels agree on the results' names.
  LogicalResult printWithMembers(Operation *op, int level, const std::string &expression,
                                 mlir::Block &members, ArrayRef<Value> yielded) {
    std::string before = std::exchange(text, {});
    llvm::json::Array earlier = std::exchange(statements, {});
    for (Operation &member : members) {
      bool isYielded = llvm::any_of(
          member.getResults(), [&](Value result) { return llvm::is_contained(yielded, result); });
      if (!member.hasTrait<mlir::OpTrait::IsTerminator>() &&
          failed(printOp(&member, level + 1, isYielded)))
        return failure();
    }
    llvm::SmallDenseSet<Value> taken;
    for (auto [result, value] : llvm::zip(op->getResults(), yielded)) {
      Operation *producer = value ? value.getDefiningOp() : nullptr;
      if (producer && producer->getBlock() == &members && taken.insert(value).second) {
        names.share(result, value);
        continue;
      }
      names.nameTemporary(result);
      if (value)
        printLine(level + 1, names(result) + " = " + names(value));
    }
    std::string beneath = std::exchange(text, std::move(before));
    llvm::json::Array described = std::exchange(statements, std::move(earlier));
    printAssignment(op, level, expression);
    text += beneath;
    if (describer)
      (*statements.back().getAsObject())["members"] = std::move(described);
    return success();
  }

  LogicalResult printPlain(Operation *op, int level, const std::string &expression) {
    for (Value result : op->getResults())
      names.nameTemporary(result);
    printAssignment(op, level, expression);
    return success();
  }

  LogicalResult printCall(Call call, int level) {
    std::string expression = spellCall(call, names, modulesAt(level));
    auto executor = call->getAttrOfType<mlir::StringAttr>(kExecutorAttr);
    // A call that a decomposition holds, which is in no function, runs in PyTorch too.
    bool runsWhole = (executor && executor == kTorchExecutor) || !call->getParentOp();
    if (level >= depth || runsWhole || isControl(call))
      return printPlain(call, level, expression);
    mlir::Block scratch;
    OpBuilder builder(call->getContext());
    builder.setInsertionPointToEnd(&scratch);
    std::string whyNot;
    Operation *graph = call->getParentOp();
    const StorageFacts &facts = storageFacts.try_emplace(graph, graph).first->second;
    FailureOr<SmallVector<Value>> results =
        decomposeFor(executor ? executor.getValue() : "", call, facts, builder, whyNot);
    return failed(results) ? printPlain(call, level, expression)
                           : printWithMembers(call, level, expression, scratch, *results);
  }

  LogicalResult printRegion(Operation *op, int level, StringRef label, mlir::Block &body) {
    SmallVector<std::string> arguments = names(op->getOperands());
    for (const Expr &symbol : symbolArguments(body))
      arguments.push_back(symbol.str());
    std::string expression = identifier(label) + "(" + llvm::join(arguments, ", ") + ")";
    if (level >= depth)
      return printPlain(op, level, expression);
    for (auto [argument, operand] : llvm::zip(body.getArguments(), op->getOperands()))
      names.share(argument, operand);
    return printWithMembers(op, level, expression, body,
                            SmallVector<Value>(body.back().getOperands()));
  }

  void printReturn(Operation *op, int level) {
    SmallVector<std::string> results = names(op->getOperands());
    if (auto nones = op->getParentOp()->getAttrOfType<mlir::DenseI64ArrayAttr>(kNoneOutputsAttr))
      for (int64_t position : nones.asArrayRef())
        results.insert(results.begin() + std::min(size_t(position), results.size()), "None");
    printStatement(op, level, "return " + tuple(results));
  }

  LogicalResult printOp(Operation *op, int level, bool isYielded = false) {
    if (isPrim(op))
      return !isYielded && isShownAsNumber(op->getResult(0))
                 ? success()
                 : printPlain(op, level, spellPrim(op, names, modulesAt(level)));
    if (auto call = dyn_cast<Call>(op))
      return printCall(call, level);
    if (auto region = dyn_cast<RegionOp>(op))
      return printRegion(op, level, region.getLabel(), *region.getBody());
    if (auto launch = dyn_cast<LaunchOp>(op)) {
      auto callee = functions.lookup<FuncOp>(launch.getCallee());
      if (!callee.getBody().hasOneBlock())
        return callee.emitOpError() << "needs a body of one block to be printed as a trace";
      return printRegion(op, level, launch.getLabel(), callee.front());
    }
    if (auto size = dyn_cast<SizeOp>(op))
      return printPlain(op, level, expression(size.getType().getValue()));
    if (isa<NoneOp>(op))
      return printPlain(op, level, "None");
    if (auto constant = dyn_cast<ConstantOp>(op)) {
      std::optional<std::string> spelled = spellConstant(constant);
      return printPlain(op, level, spelled ? *spelled : "constant" + std::to_string(constants++));
    }
    if (isa<mlir::func::ReturnOp>(op))
      printReturn(op, level);
    else if (!isa<FreeOp>(op))
      return op->emitOpError() << "cannot be printed as Python";
    else if (op->getNumOperands() != 0)
      printStatement(op, level, "del " + llvm::join(names(op->getOperands()), ", "));
    return success();
  }

  mlir::SymbolTable &functions;
  Modules &modules;
  /// How many the module's functions have named so far.
  unsigned &constants;
  Modules modulesInComments;
  const int depth;
  const bool describes;
  std::string text;
  llvm::DenseMap<Operation *, StorageFacts> storageFacts;
  Names names;
  std::optional<StatementDescriber> describer;
  llvm::json::Array statements;
  std::set<Expr> boundSymbols;
  Source shown;
};

std::string imports(const Modules &modules) {
  auto ifUsed = [&](Module module, const char *line) {
    return std::string(modules.contains(module) ? line : "");
  };
  return ifUsed(Module::Math, "import math\n") + ifUsed(Module::Operator, "import operator\n") +
         "import thunder\n" + ifUsed(Module::Control, "import thunder.core.control as control\n") +
         ifUsed(Module::Prims, "import thunder.core.prims as prims\n") +
         ifUsed(Module::Ltorch, "import thunder.torch as ltorch\n") +
         "import torch\nfrom thunder.executors.torchex import no_autocast\n";
}

} // namespace
} // namespace thunder::python

llvm::FailureOr<std::string> thunder::printTrace(mlir::ModuleOp module,
                                                 const TraceOptions &options) {
  mlir::SymbolTable functions(module);
  python::Modules modules;
  std::string body;
  unsigned constants = 0;
  bool hasGraph = false;
  llvm::json::Array statements;
  for (FuncOp function : module.getOps<FuncOp>()) {
    if (!function.isPublic() && !isSubgraph(function))
      continue;
    hasGraph |= function.isPublic();
    mlir::OwningOpRef<FuncOp> grouped;
    python::LineNumbers numbers;
    if (function.isPublic() && function.getBody().hasOneBlock()) {
      if (!options.vjps.empty())
        function = *(grouped = function.clone());
      for (auto [number, op] : llvm::enumerate(linesOf(function.front())))
        numbers[op] = number;
      if (grouped)
        python::groupVjps(function, options.vjps);
    }
    python::FunctionPrinter printer(functions, modules, constants, options);
    FailureOr<std::string> text = printer.print(function, numbers);
    if (failed(text))
      return failure();
    body += "\n" + *text;
    if (!function.isPublic())
      statements.push_back(llvm::json::Object{{"kind", "subgraph"},
                                              {"name", python::identifier(function.getName())},
                                              {"members", printer.takeStatements()}});
    else
      for (llvm::json::Value &statement : printer.takeStatements())
        statements.push_back(std::move(statement));
  }
  if (!hasGraph)
    return mlir::emitError(module.getLoc()) << "the module has no public function to print";
  if (options.asJson)
    return llvm::formatv("{0}", llvm::json::Value(std::move(statements))).str();
  std::string header = options.provenance.empty()
                           ? ""
                           : "# Constructed by " + python::commentText(options.provenance) + "\n";
  return header + python::imports(modules) + body;
}

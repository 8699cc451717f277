#include "thunder/Decompose/Decompose.h"

#include "Attention.h"

#include "thunder/Decompose/StorageFacts.h"
#include "thunder/Dialect/GraphOps.h"

namespace thunder {
namespace decomposition {
namespace {

std::string qualified(StringRef name) {
  return name.contains("::") ? name.str() : ("aten::" + name).str();
}

/// Null for a generic call of an op of the dialect: those that decompositions make are to stay
/// calls.
const Decomposition *decompositionOf(Call call) {
  const llvm::StringMap<Decomposition> &table = Table::get().byTarget();
  auto found = table.find(call.getTarget());
  bool isMeant = atenSchemas().contains(call.getTarget()) ? isAtenOp(call) : isa<TorchCallOp>(call);
  return isMeant && found != table.end() ? &found->second : nullptr;
}

mlir::StringAttr deviceOfResults(Call call) {
  mlir::StringAttr device;
  for (Type type : call->getResultTypes()) {
    if (isa<mlir::NoneType>(type))
      continue;
    mlir::StringAttr found = kernelTensorType(type).getDevice();
    require(!device || device == found, "it mixes devices");
    device = found;
  }
  require(device != nullptr, "it returns no tensor");
  return device;
}

/// Eager has hardly any arithmetic on f8, and so raises for most other operators.
bool takesFloat8(const Decomposition &decomposition) {
  static constexpr llvm::StringLiteral kCopies[] = {"_to_copy",
                                                    "cat",
                                                    "clone",
                                                    "copy",
                                                    "lift_fresh_copy",
                                                    "repeat",
                                                    "roll",
                                                    "stack",
                                                    "view.dtype",
                                                    "select_backward",
                                                    "select_scatter",
                                                    "slice_backward",
                                                    "slice_scatter",
                                                    "zeros",
                                                    "zeros_like",
                                                    "new_zeros",
                                                    "prims::convert_element_type"};
  StringRef target = decomposition.schema.target;
  target.consume_front("aten::");
  return decomposition.isView || llvm::is_contained(kCopies, target);
}

void requireNoFloat8(Call call) {
  for (Value value : llvm::concat<Value>(call->getOperands(), call->getResults()))
    if (auto type = dyn_cast<TensorType>(value.getType()); type && isFloat8(type.getDtype()))
      refuse("kernels do not compute in " + stringifyDType(type.getDtype()));
}

SmallVector<Value> finish(Call call, Builder &builder, const Results &tensors, bool isView) {
  require(tensors.size() == call->getNumResults(), "it has the wrong number of results");
  SmallVector<Value> values(tensors.size());
  for (auto [value, tensor, type] : llvm::zip(values, tensors, call->getResultTypes())) {
    if (isa<mlir::NoneType>(type))
      continue;
    require(bool(tensor), "it has a result that its arguments do not give");
    value = isView ? builder.finishView(tensor, kernelTensorType(type))
                   : builder.finishFresh(tensor, kernelTensorType(type));
  }
  builder.sweep();
  return values;
}

SmallVector<Value> build(Call call, Builder &builder) {
  if (auto callback = dyn_cast<CallbackOp>(call.getOperation()); callback && callback.attends()) {
    builder.setDevice(deviceOfResults(call));
    return finish(call, builder, flexAttention(builder, callback), /*isView=*/false);
  }
  const Decomposition *found = decompositionOf(call);
  require(found != nullptr, "it has no decomposition");
  const Decomposition &decomposition = *found;
  const Schema &schema = decomposition.schema;
  require(call.getEffect().value_or(Effect::Random) == Effect::Random ||
              call.getTarget() == "aten::copy_",
          "it has an effect");
  FailureOr<SmallVector<Attribute>> arguments;
  builder.verify([&] { return LogicalResult(arguments = schema.bind(call)); });
  builder.setDevice(deviceOfResults(call));

  TorchOp op(builder, call, schema, std::move(*arguments), call->getResults());
  require(!op.has("layout") || op.text("layout") == "strided", "kernels take only strided tensors");
  require(!op.has("pin_memory") || !op.flag("pin_memory"), "kernels do not allocate pinned memory");
  if (!takesFloat8(decomposition))
    requireNoFloat8(call);
  return finish(call, builder, decomposition.rule(op), decomposition.isView);
}

} // namespace

const llvm::StringMap<Schema> &declaredSchemas() {
  static constexpr llvm::StringLiteral kTexts[] = {
#include "thunder/Dialect/Schemas.inc"
  };
  static const llvm::StringMap<Schema> schemas = [] {
    llvm::StringMap<Schema> parsed;
    for (StringRef text : kTexts) {
      Schema schema(text);
      parsed.try_emplace(schema.target, schema);
    }
    return parsed;
  }();
  return schemas;
}

const Table &Table::get() {
  static const Table table = [] {
    Table all;
    for (auto *addFamily :
         {addActivations, addArithmetic, addComparisons,    addCopies,     addDraws,
          addDropout,     addFactories,  addIndexing,       addLosses,     addNorms,
          addPooling,     addProducts,   addRearrangements, addReductions, addScatters,
          addSoftmax,     addSpecial,    addUnary,          addViews,      addForeach,
          addUserPrims,   addAttention,  addConvolutions})
      addFamily(all);
    return all;
  }();
  return table;
}

void Table::addTensorAndScalar(StringRef name, const Rule &rule) {
  add((name + ".Tensor").str(), rule);
  add((name + ".Scalar").str(), rule);
}

void Table::insert(StringRef name, Rule rule, bool isView) {
  auto schema = declaredSchemas().find(qualified(name));
  if (schema == declaredSchemas().end())
    llvm::report_fatal_error(name + " has a decomposition, but no line in Schemas.inc");
  Decomposition decomposition{schema->second, std::move(rule), isView};
  if (!entries.try_emplace(schema->first(), std::move(decomposition)).second)
    llvm::report_fatal_error(name + " has two decompositions");
}

const Decomposition &Table::at(StringRef name) const {
  auto found = entries.find(qualified(name));
  if (found == entries.end())
    llvm::report_fatal_error(name + " has no decomposition yet for another to build on");
  return found->second;
}

} // namespace decomposition

FailureOr<SmallVector<Value>> decompose(Call call, OpBuilder &builder, std::string &whyNot) {
  auto claimant = call->getAttrOfType<mlir::StringAttr>(kExecutorAttr);
  return decomposeFor(claimant ? claimant.getValue() : "", call, builder, whyNot);
}

FailureOr<SmallVector<Value>> decomposeFor(StringRef fuser, Call call, OpBuilder &builder,
                                           std::string &whyNot) {
  Operation *graph = call->getParentOp();
  return decomposeFor(fuser, call, StorageFacts(graph ? graph : call.getOperation()), builder,
                      whyNot);
}

FailureOr<SmallVector<Value>> decomposeFor(StringRef fuser, Call call, const StorageFacts &facts,
                                           OpBuilder &builder, std::string &whyNot) {
  try {
    decomposition::Builder prims(builder, call, fuser, facts);
    return decomposition::build(call, prims);
  } catch (const decomposition::Refusal &refusal) {
    whyNot = refusal.reason;
    return failure();
  }
}

std::vector<std::string> decomposedTargets() {
  std::vector<std::string> targets;
  for (StringRef target : decomposition::Table::get().byTarget().keys())
    targets.push_back(target.str());
  llvm::sort(targets);
  return targets;
}

} // namespace thunder

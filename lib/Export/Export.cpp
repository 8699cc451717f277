#include "thunder/Export/Export.h"

#include "Arguments.h"
#include "Callees.h"
#include "Code.h"
#include "IncomingValues.h"
#include "Signature.h"
#include "Sources.h"

#include "thunder/Buffers/Buffers.h"
#include "thunder/Dialect/Aliases.h"
#include "thunder/Dialect/ControlOps.h"
#include "thunder/Dialect/GraphOps.h"
#include "thunder/Dialect/Traits.h"
#include "thunder/Dialect/Views.h"
#include "thunder/Executors/BuiltinTargets.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace thunder::exporter {
namespace {

using mlir::func::FuncOp;

/// A FlatBuffer ends at 2 GB, which leaves as much again for the rest.
constexpr size_t kMostConstantBytes = size_t(1) << 30;

/// What an attribute from buffer planning says about one result, or -1.
int64_t plannedFor(mlir::OpResult result, StringRef attribute) {
  auto choices = result.getOwner()->getAttrOfType<mlir::DenseI64ArrayAttr>(attribute);
  return choices && result.getResultNumber() < choices.size() ? choices[result.getResultNumber()]
                                                              : -1;
}

/// What a graph and its subgraphs share.
struct Whole {
  mlir::SymbolTable functions;
  /// It holds the code of all kernels.
  format::ProgramT outermost = {};
  CodeStore code{outermost};
  SubgraphNumbers subgraphs = {};
  size_t constantBytes = 0;
};

/// Writes one graph or subgraph.
class Exporter {
public:
  Exporter(Whole &whole, format::ProgramT &program)
      : whole(whole), functions(whole.functions), program(program), tables(program) {}

  LogicalResult run(FuncOp graph);

private:
  LogicalResult exportOp(Operation *op);
  LogicalResult exportCall(Call call);
  LogicalResult exportLaunch(LaunchOp launch);
  LogicalResult exportSerialized(LaunchOp launch, Operation *callee, const CallbackKernel &kernel);
  /// Any other kind, which the runtime launches itself.
  template <typename Native>
  LogicalResult exportSerialized(LaunchOp launch, Operation *callee, const Native &kernel);
  LogicalResult exportView(Operation *view);
  LogicalResult exportSize(SizeOp size);
  LogicalResult exportNone(NoneOp none);
  LogicalResult exportConstant(ConstantOp constant);
  LogicalResult exportFree(FreeOp free);
  LogicalResult exportReturn(mlir::func::ReturnOp op);
  uint32_t exportKernel(KernelAttr kernel, format::Target target);

  /// Appends an instruction that needs all the sizes there are so far.
  template <typename Action>
  Action &emit(Action action, std::string source) {
    format::InstructionT &instruction = append(program.instructions);
    instruction.action.Set(std::move(action));
    instruction.sizes_needed = tables.sizeCount();
    instruction.source = std::move(source);
    return *static_cast<Action *>(instruction.action.value);
  }

  /// Clears `slot` after the latest instruction.
  void drop(uint32_t slot) {
    (program.instructions.empty() ? program.unused_inputs : program.instructions.back()->frees)
        .push_back(slot);
    tables.release(slot);
  }

  Whole &whole;
  const mlir::SymbolTable &functions;
  format::ProgramT &program;
  Tables tables;
  llvm::DenseMap<Value, StridedView> views;
  llvm::DenseMap<std::pair<KernelAttr, format::Target>, uint32_t> kernels;
  std::map<int64_t, uint32_t> spareSlots;
};

LogicalResult Exporter::run(FuncOp graph) {
  if (!graph.getBody().hasOneBlock())
    return graph.emitError() << "a graph must have exactly one block";
  program.version = uint32_t(format::Version::Current);
  if (auto arena = graph->getAttrOfType<mlir::IntegerAttr>(kArenaAttr))
    program.arena_bytes = int64_t(arena.getValue().getLimitedValue(INT64_MAX));
  program.inputs = exportIncomingValues(graph.getArguments(), /*binds=*/true, tables, functions);
  if (failed(tables.reportUnbound(graph.getLoc())))
    return failure();
  for (Operation &op : graph.front())
    if (failed(exportOp(&op)) || failed(tables.reportUnbound(op.getLoc())))
      return failure();
  return success();
}

LogicalResult Exporter::exportOp(Operation *op) {
  if (isView(op))
    return exportView(op);
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](Call call) { return exportCall(call); })
      .Case([&](LaunchOp launch) { return exportLaunch(launch); })
      .Case([&](SizeOp size) { return exportSize(size); })
      .Case([&](NoneOp none) { return exportNone(none); })
      .Case([&](ConstantOp constant) { return exportConstant(constant); })
      .Case([&](FreeOp free) { return exportFree(free); })
      .Case([&](mlir::func::ReturnOp ret) { return exportReturn(ret); })
      .Default([](Operation *other) {
        return other->emitOpError() << "cannot be part of a program; run thunder-pipeline first";
      });
}

LogicalResult Exporter::exportCall(Call call) {
  format::CallT action;
  if (failed(exportCallee(call, whole.subgraphs, action.callee)))
    return failure();
  for (Attribute argument : call.getArgs())
    action.arguments.push_back(exportArgument(argument, call, tables));
  for (StringRef keyword : call.getKeywords().getAsValueRange<mlir::StringAttr>())
    action.keywords.push_back(keyword.str());

  format::CallT &emitted = emit(std::move(action), describeSource(call.getLoc()));
  // A call has one effect, so one that draws or mutates may bind as well.
  bool binds = isa<ScalarOp>(call) || call.getEffect().has_value();
  emitted.results = exportIncomingValues(call->getResults(), binds, tables, functions);
  return success();
}

LogicalResult Exporter::exportLaunch(LaunchOp launch) {
  Operation *callee = functions.lookup(launch.getCallee());
  if (std::shared_ptr<const TargetBackend> target = targetOf(callee)) {
    FailureOr<SerializedKernel> serialized = target->serialize(launch, callee);
    if (failed(serialized))
      return failure();
    return std::visit([&](const auto &kernel) { return exportSerialized(launch, callee, kernel); },
                      *serialized);
  }
  if (callee->hasAttr(kKernelAttr))
    return launch.emitError() << "no target has linked the code of " << launch.getLabel()
                              << ", and its executor '" << claimantOf(callee) << "' is no target";
  if (std::shared_ptr<const Executor> executor = findExecutor(claimantOf(callee));
      executor && executor->asFuser())
    return launch.emitError() << "no code has been generated for " << launch.getLabel();
  return exportSerialized(launch, callee, CallbackKernel{.callback = launch.getLabel().str()});
}

LogicalResult Exporter::exportSerialized(LaunchOp launch, Operation *,
                                         const CallbackKernel &kernel) {
  format::CallT action;
  action.callee.Set(format::CallbackT{.name = kernel.callback});
  for (unsigned index = 0; index < launch.getNumOperands(); ++index)
    action.arguments.push_back(
        exportArgument(OperandAttr::get(launch.getContext(), index), launch, tables));
  for (Attribute argument : kernel.arguments)
    action.arguments.push_back(exportArgument(argument, launch, tables));
  format::CallT &emitted = emit(std::move(action), describeSource(launch.getLoc()));
  emitted.results = exportIncomingValues(launch.getResults(), /*binds=*/true, tables, functions);
  return success();
}

template <typename Native>
LogicalResult Exporter::exportSerialized(LaunchOp launch, Operation *callee, const Native &kernel) {
  FailureOr<format::Target> target = whole.code.add(launch, kernel);
  if (failed(target))
    return failure();

  format::LaunchT action;
  action.label = launch.getLabel().str();
  action.kernel = exportKernel(kernel.kernel, *target);
  for (Value operand : launch.getOperands())
    action.operands.push_back(tables.slot(operand));
  SmallVector<uint32_t> spent;
  for (mlir::OpResult result : launch.getResults()) {
    format::KernelResultT &added = append(action.results);
    added.slot = tables.define(result);
    added.type = tables.type(tensorType(result));
    added.arena_offset = plannedFor(result, kOffsetsAttr);
    if (auto written = destinationOf(callee->getRegion(0).front(), result.getResultNumber()))
      added.destination = int32_t(action.operands[*written]);
    else if (uint64_t operand = plannedFor(result, kOverwritesAttr);
             operand < action.operands.size())
      added.donor = int32_t(action.operands[operand]);
    else if (auto spare = spareSlots.extract(plannedFor(result, kRecyclesAttr)))
      added.donor = int32_t(spent.emplace_back(spare.mapped()));
  }
  emit(std::move(action), describeKernelSource(launch.getLoc(), callee));
  for (uint32_t slot : spent)
    drop(slot);
  return success();
}

uint32_t Exporter::exportKernel(KernelAttr kernel, format::Target target) {
  auto [entry, isNew] = kernels.try_emplace({kernel, target}, program.kernels.size());
  if (!isNew)
    return entry->second;
  format::KernelT &added = append(program.kernels);
  added.target = target;
  auto exportPhases = [&](ArrayRef<PhaseAttr> phases, auto &stored) {
    for (PhaseAttr phase : phases) {
      format::PhaseT &loop = append(stored);
      loop.function = phase.getFunction().str();
      loop.tasks = tables.size(phase.getTasks());
      loop.grain = tables.size(phase.getGrain());
      loop.scratch = tables.size(phase.getScratch());
    }
  };
  exportPhases(kernel.getPhases(), added.phases);
  for (VariantAttr variant : kernel.getVariants()) {
    format::KernelVariantT &faster = append(added.variants);
    exportPhases(variant.getPhases(), faster.phases);
    for (const Expr &condition : variant.getConditions().getValue())
      faster.conditions.push_back(tables.size(condition));
    llvm::append_range(faster.aligned, variant.getAligned().asArrayRef());
  }
  for (const Expr &symbol : kernel.getSymbols().getValue())
    added.symbols.push_back(tables.size(symbol));
  added.workspace = tables.size(kernel.getWorkspace());
  return entry->second;
}

LogicalResult Exporter::exportView(Operation *view) {
  Value operand = view->getOperand(0);
  Value result = view->getResult(0);
  std::optional<StridedView> place =
      applyView(view, views.contains(operand) ? views.at(operand) : *resolveView(operand));
  bool isSkipped = isSkippedView(result);
  if (!place || (!isSkipped && !tensorType(result).hasStrides(place->strides)))
    return view->emitOpError() << "cannot share its operand's storage at the strides of its type";
  views.try_emplace(result, *place);
  if (isSkipped)
    return success();
  if (!tables.hasSlot(place->base))
    return view->emitOpError() << "needs the first tensor of its chain of views, which is freed";

  format::ViewT action;
  action.base = tables.slot(place->base);
  action.slot = tables.define(result);
  action.type = tables.type(tensorType(result));
  action.offset = tables.size(place->offset);
  emit(action, describeSource(view->getLoc()));
  return success();
}

LogicalResult Exporter::exportSize(SizeOp size) {
  emit(format::SizeT{.slot = tables.define(size), .value = tables.size(size.getType().getValue())},
       describeSource(size.getLoc()));
  return success();
}

LogicalResult Exporter::exportNone(NoneOp none) {
  emit(format::NothingT{.slot = tables.define(none)}, describeSource(none.getLoc()));
  return success();
}

LogicalResult Exporter::exportConstant(ConstantOp constant) {
  format::ConstantT action;
  action.slot = tables.define(constant);
  action.type = tables.type(constant.getType());
  auto elements = cast<mlir::DenseIntOrFPElementsAttr>(constant.getValue());
  int64_t copies = elements.isSplat() ? elements.getNumElements() : 1;
  whole.constantBytes += copies * elements.getRawData().size();
  if (whole.constantBytes > kMostConstantBytes)
    return constant.emitError() << "a program's constants may take at most 1 GB";
  for (; copies > 0; --copies)
    llvm::append_range(action.data, elements.getRawData());
  emit(std::move(action), describeSource(constant.getLoc()));
  return success();
}

LogicalResult Exporter::exportFree(FreeOp free) {
  auto spare = free->getAttrOfType<mlir::IntegerAttr>(kSpareAttr);
  for (Value value : free.getValues()) {
    if (!tables.hasSlot(value))
      continue;
    uint32_t slot = tables.forget(value);
    if (!spare || !spareSlots.try_emplace(spare.getValue().getLimitedValue(INT64_MAX), slot).second)
      drop(slot);
  }
  return success();
}

LogicalResult Exporter::exportReturn(mlir::func::ReturnOp op) {
  for (Value value : op.getOperands())
    program.outputs.push_back(tables.slot(value));
  return success();
}

} // namespace
} // namespace thunder::exporter

llvm::FailureOr<std::string> thunder::exportProgram(mlir::ModuleOp module) {
  using mlir::func::FuncOp;
  registerBuiltinTargets();
  auto graphs = llvm::filter_to_vector(module.getOps<FuncOp>(),
                                       [](FuncOp function) { return function.isPublic(); });
  if (graphs.size() != 1)
    return mlir::emitError(module.getLoc())
           << "a program needs exactly one public function, but the module has " << graphs.size();

  exporter::Whole whole{mlir::SymbolTable(module)};
  for (FuncOp function : module.getOps<FuncOp>()) {
    if (!function.isPrivate() || !isSubgraph(function))
      continue;
    whole.subgraphs[function.getName()] = whole.outermost.subgraphs.size();
    if (failed(
            exporter::Exporter(whole, exporter::append(whole.outermost.subgraphs)).run(function)))
      return mlir::failure();
  }
  if (failed(exporter::Exporter(whole, whole.outermost).run(graphs[0])))
    return mlir::failure();
  auto signature = exporter::exportSignature(graphs[0], whole.functions);
  if (failed(signature))
    return mlir::failure();
  whole.outermost.signature = std::move(*signature);

  flatbuffers::FlatBufferBuilder builder;
  format::FinishProgramBuffer(builder, format::Program::Pack(builder, &whole.outermost));
  return std::string(reinterpret_cast<const char *>(builder.GetBufferPointer()), builder.GetSize());
}

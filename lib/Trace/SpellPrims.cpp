#include "PythonText.h"
#include "Spelling.h"

#include "thunder/Dialect/PrimVisitors.h"

#include "llvm/ADT/StringExtras.h"

namespace thunder::python {
namespace {

using Arguments = SmallVector<std::string>;

bool fits(int64_t value, DType dtype) {
  return dtype == DType::U8 ? llvm::isUInt<8>(value) : llvm::isIntN(8 * byteWidth(dtype), value);
}

/// The number that stands for a `prims.full`. It has to be of its tensor's kind.
std::optional<std::string> numberFor(Value value) {
  auto full = value.getDefiningOp<prims::FullOp>();
  if (!full)
    return std::nullopt;
  DType dtype = full.getType().getDtype();
  Attribute number = full.getValue();
  if (isa<mlir::BoolAttr>(number) != (dtype == DType::Bool))
    return std::nullopt;
  if (auto integer = dyn_cast<mlir::IntegerAttr>(number); integer && dtype != DType::Bool) {
    if (isFloat(dtype))
      return floatLiteral(double(integer.getInt()));
    return fits(integer.getInt(), dtype) ? std::optional(literal(number)) : std::nullopt;
  }
  if (isa<SizeAttr>(number) && isFloat(dtype))
    return "float(" + literal(number) + ")";
  bool isOfKind =
      isa<mlir::FloatAttr>(number) ? isFloat(dtype) : dtype == DType::Bool || dtype == DType::I64;
  return isOfKind ? std::optional(literal(number)) : std::nullopt;
}

/// A number may stand beside a tensor that gives the result its shape and dtype.
std::optional<std::string> numberAt(mlir::OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<prims::PadOp>(user))
    return use.getOperandNumber() == 1 ? numberFor(use.get()) : std::nullopt;
  unsigned firstData = isa<prims::WhereOp>(user) ? 1 : 0;
  if (!isElementwise(user) || use.getOperandNumber() < firstData ||
      llvm::all_of(user->getOperands().drop_front(firstData),
                   [](Value operand) { return numberFor(operand).has_value(); }))
    return std::nullopt;
  return numberFor(use.get());
}

Arguments withPlacement(Arguments arguments, TensorType type) {
  arguments.push_back("device=" + stringLiteral(type.getDevice()));
  arguments.push_back("dtype=" + torchDtype(type.getDtype()));
  return arguments;
}

/// How far `count` elements reach when they lie `step` apart.
Expr span(const Expr &count, int64_t step) {
  return step == 1 ? count : max(count * step - (step - 1), 0);
}

std::string sliceEnds(prims::SliceOp slice) {
  Exprs ends;
  for (auto [start, step, size] :
       llvm::zip(slice.getStarts().getValue(), slice.getSteps(), slice.getType().getSizes()))
    ends.push_back(start + span(size, step));
  return tuple(ends);
}

std::string paddingConfig(prims::PadOp pad) {
  Arguments config;
  for (auto [low, interior, before, after] :
       llvm::zip(pad.getLow().getValue(), pad.getInterior(), pad.getA().getType().getSizes(),
                 pad.getType().getSizes()))
    config.push_back(tuple(Exprs{low, after - low - span(before, interior + 1), interior}));
  return tuple(config);
}

std::string checkArgument(std::optional<IndexCheck> check) {
  return "check=" + (check ? stringLiteral(stringifyIndexCheck(*check)) : "None");
}

/// A lambda, in which each prim is assigned in turn.
std::string spellFunction(mlir::Block &body) {
  Names names;
  Modules modules;
  SmallVector<StringRef> scalars = {"batch", "head", "q_idx", "kv_idx"};
  if (body.getParent()->getRegionNumber() == 0)
    scalars.insert(scalars.begin(), cast<prims::AttentionOp>(body.getParentOp()).countProducts(),
                   "score");
  for (auto [at, argument] : llvm::enumerate(body.getArguments()))
    names.nameInput(argument, at < scalars.size() ? scalars[at] : "captured");
  Arguments steps;
  for (Operation &op : body.without_terminator()) {
    if (isShownAsNumber(op.getResult(0)))
      continue;
    names.nameTemporary(op.getResult(0));
    steps.push_back(names(op.getResult(0)) + " := " + spellPrim(&op, names, modules));
  }
  steps.push_back(names(body.getTerminator()->getOperand(0)));
  return "lambda " + llvm::join(names(body.getArguments()), ", ") + ": " + list(steps) + "[-1]";
}

Arguments argumentsOf(Operation *prim, const Arguments &operands) {
  using namespace prims;
  if (!isOwnPrim(prim))
    return operands;
  TensorType type = tensorType(prim->getResult(0));
  return visit<trait::Prim, Arguments>(
      prim, [&](AnyOf<trait::Elementwise>) { return operands; },
      [&](ConvertOp) { return Arguments{operands[0], torchDtype(type.getDtype())}; },
      [&](BitcastOp) { return Arguments{operands[0], torchDtype(type.getDtype())}; },
      [&](AnyOf<trait::Reduction>) { return Arguments{operands[0], tuple(reducedDims(prim))}; },
      [&](MatmulOp op) {
        std::string widen = ".to(" + torchDtype(type.getDtype()) + ")";
        return op.getA().getType().getDtype() == type.getDtype()
                   ? operands
                   : Arguments{operands[0] + widen, operands[1] + widen};
      },
      [&](AttentionOp op) {
        Arguments arguments{operands[0],
                            operands[1],
                            operands[2],
                            list(ArrayRef(operands).drop_front(3)),
                            "score=" + spellFunction(op.getScore().front()),
                            "mask=" + spellFunction(op.getMask().front()),
                            op.getStatistics() ? "statistics=True" : "statistics=False"};
        if (op.getPlain())
          arguments.push_back(op.getPaired() ? "plain=True, paired=True" : "plain=True");
        if (op.getGradients())
          arguments.emplace_back("gradients=True");
        return arguments;
      },
      [&](FullOp op) {
        return withPlacement({tuple(type.getSizes()), literal(op.getValue())}, type);
      },
      [&](IotaOp op) {
        return withPlacement({expression(type.getNumElements()), "start=" + literal(op.getStart()),
                              "step=" + literal(op.getStep())},
                             type);
      },
      [&](BroadcastInDimOp op) {
        return Arguments{operands[0], tuple(type.getSizes()), tuple(op.getDims())};
      },
      [&](ReshapeOp) { return Arguments{operands[0], tuple(type.getSizes())}; },
      [&](TransposeOp op) { return Arguments{operands[0], tuple(op.getPermutation())}; },
      [&](SliceOp op) {
        return Arguments{operands[0], tuple(op.getStarts().getValue()), sliceEnds(op),
                         tuple(op.getSteps())};
      },
      [&](FlipOp op) { return Arguments{operands[0], tuple(op.getDims())}; },
      [&](PadOp op) { return Arguments{operands[0], operands[1], paddingConfig(op)}; },
      [&](UpdateSliceOp op) {
        return Arguments{operands[0], operands[1], tuple(op.getStarts().getValue()),
                         tuple(op.getSteps())};
      },
      [&](CatOp op) { return Arguments{list(operands), literal(op.getDimAttr())}; },
      [&](IndexOp op) {
        return Arguments{operands[0], list(ArrayRef(operands).drop_front()), tuple(op.getDims()),
                         checkArgument(op.getCheck())};
      },
      [&](ScatterAtOp op) {
        return Arguments{operands[0],
                         operands[1],
                         list(ArrayRef(operands).drop_front(2)),
                         tuple(op.getDims()),
                         "combine=" + (op.getCombine() ? stringLiteral(*op.getCombine()) : "None"),
                         checkArgument(op.getCheck())};
      },
      [&](ScanOp op) {
        return Arguments{operands[0], literal(op.getDimAttr()), stringLiteral(op.getCombine())};
      },
      [&](StridedViewOp op) {
        return Arguments{operands[0], tuple(type.getSizes()), tuple(op.getStarts().getValue()),
                         tuple(op.getSteps().getValue())};
      },
      [&](CopyIntoOp) { return Arguments{operands[0], operands[1], "grad_enabled=False"}; });
}

} // namespace

std::string spellPrim(Operation *prim, const Names &names, Modules &modules) {
  modules.insert(Module::Prims);
  Arguments operands;
  for (mlir::OpOperand &use : prim->getOpOperands())
    operands.push_back(numberAt(use).value_or(names(use.get())));
  // `slice` would hide Python's builtin.
  StringRef name = isa<prims::SliceOp>(prim) ? "slice_prim" : primName(prim);
  return "prims." + name.str() + "(" + llvm::join(argumentsOf(prim, operands), ", ") + ")";
}

bool isShownAsNumber(Value value) {
  return value.getDefiningOp<prims::FullOp>() && !value.use_empty() &&
         llvm::all_of(value.getUses(), [](mlir::OpOperand &use) { return bool(numberAt(use)); });
}

} // namespace thunder::python

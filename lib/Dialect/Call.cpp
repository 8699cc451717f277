#include "thunder/Dialect/Call.h"

#include "thunder/Dialect/Prims.h"

#include "llvm/ADT/StringExtras.h"

#include <charconv>
#include <cmath>

#include "thunder/Dialect/Call.cpp.inc"

using mlir::ArrayAttr;
using mlir::AsmParser;
using mlir::OpAsmParser;
using mlir::ParseResult;

namespace thunder {
namespace {

constexpr unsigned kMaxListDepth = 16;

using Operands = SmallVector<OpAsmParser::UnresolvedOperand>;

/// The rest of a literal that starts with `word`.
ParseResult parseWordLiteral(AsmParser &parser, StringRef word, Attribute &literal) {
  llvm::SMLoc where = parser.getCurrentLocation();
  mlir::Builder &builder = parser.getBuilder();
  if (word == "none") {
    literal = builder.getUnitAttr();
  } else if (word == "true" || word == "false") {
    literal = builder.getBoolAttr(word == "true");
  } else if (word == "inf" || word == "nan") {
    literal = builder.getF64FloatAttr(word == "inf" ? INFINITY : NAN);
  } else if (word == "size") {
    literal = SizeAttr::parse(parser, {});
    if (auto size = llvm::dyn_cast_if_present<SizeAttr>(literal);
        size && size.getValue().isConstant())
      literal = builder.getI64IntegerAttr(size.getValue().constantTerm());
  } else if (word == "complex") {
    Attribute real;
    Attribute imag;
    if (parser.parseLess() || parseLiteral(parser, real) || parser.parseComma() ||
        parseLiteral(parser, imag) || parser.parseGreater())
      return failure();
    if (!isa<mlir::FloatAttr>(real) || !isa<mlir::FloatAttr>(imag))
      return parser.emitError(where) << "a complex number consists of two floats";
    literal = ComplexAttr::get(parser.getContext(), cast<mlir::FloatAttr>(real),
                               cast<mlir::FloatAttr>(imag));
  } else if (std::optional<OptionKind> kind = symbolizeOptionKind(word)) {
    std::string value;
    if (parser.parseLess() || parser.parseKeywordOrString(&value) || parser.parseGreater())
      return failure();
    literal = parser.getChecked<OptionAttr>(where, parser.getContext(), *kind, StringRef(value));
  } else {
    return parser.emitError(where) << "'" << word << "' is not an argument";
  }
  return success(literal != nullptr);
}

ParseResult parseArgument(OpAsmParser &parser, Operands &operands, unsigned depth,
                          Attribute &argument) {
  if (depth > kMaxListDepth)
    return parser.emitError(parser.getCurrentLocation())
           << "lists are nested deeper than " << kMaxListDepth;
  OpAsmParser::UnresolvedOperand operand;
  if (mlir::OptionalParseResult parsed = parser.parseOptionalOperand(operand); parsed.has_value()) {
    argument = OperandAttr::get(parser.getContext(), operands.size());
    operands.push_back(operand);
    return *parsed;
  }
  if (*parser.getCurrentLocation().getPointer() != '[')
    return parseLiteral(parser, argument);
  SmallVector<Attribute> items;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parseArgument(parser, operands, depth + 1, items.emplace_back());
      }))
    return failure();
  argument = parser.getBuilder().getArrayAttr(items);
  return success();
}

void printArgument(mlir::OpAsmPrinter &printer, Operation *op, Attribute argument) {
  if (auto operand = dyn_cast<OperandAttr>(argument)) {
    printer << op->getOperand(operand.getIndex());
  } else if (auto list = dyn_cast<ArrayAttr>(argument)) {
    printer << "[";
    llvm::interleaveComma(list, printer, [&](Attribute item) { printArgument(printer, op, item); });
    printer << "]";
  } else {
    printLiteral(printer, op, argument);
  }
}

/// Operands appear once each and in order, which is how the syntax pairs them with their types.
LogicalResult verifyArgument(Operation *op, Attribute argument, unsigned &nextOperand) {
  if (auto operand = dyn_cast<OperandAttr>(argument)) {
    if (operand.getIndex() != nextOperand++)
      return op->emitOpError() << "names operand " << operand.getIndex() << " out of order";
    return success();
  }
  if (auto list = dyn_cast<ArrayAttr>(argument))
    return success(llvm::all_of(
        list, [&](Attribute item) { return succeeded(verifyArgument(op, item, nextOperand)); }));
  auto typed = dyn_cast<mlir::TypedAttr>(argument);
  bool isNumber = isa<mlir::IntegerAttr, mlir::FloatAttr>(argument) &&
                  (typed.getType().isSignlessInteger(64) || typed.getType().isF64());
  if (!isNumber &&
      !isa<mlir::UnitAttr, mlir::BoolAttr, mlir::StringAttr, SizeAttr, OptionAttr, ComplexAttr>(
          argument))
    return op->emitOpError() << "cannot take " << argument << " as an argument";
  return success();
}

} // namespace

std::string floatText(double value) {
  if (!std::isfinite(value))
    return std::isnan(value) ? "nan" : value < 0 ? "-inf" : "inf";
  char buffer[32];
  std::string text(buffer, std::to_chars(buffer, std::end(buffer), value).ptr);
  if (text.find('.') == std::string::npos)
    text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

ParseResult parseLiteral(AsmParser &parser, Attribute &literal) {
  StringRef word;
  if (succeeded(parser.parseOptionalKeyword(&word)))
    return parseWordLiteral(parser, word, literal);
  mlir::Builder &builder = parser.getBuilder();
  if (std::string text; succeeded(parser.parseOptionalString(&text))) {
    literal = builder.getStringAttr(text);
    return success();
  }

  // MLIR's attribute parser would take a following `: type` for the number's own.
  llvm::SMLoc where = parser.getCurrentLocation();
  bool negative = succeeded(parser.parseOptionalMinus());
  uint64_t integer = 0;
  if (mlir::OptionalParseResult parsed = parser.parseOptionalInteger(integer); parsed.has_value()) {
    if (succeeded(*parsed) && integer > uint64_t(INT64_MAX) + negative)
      return parser.emitError(where) << "integer does not fit in 64 bits";
    literal = builder.getI64IntegerAttr(int64_t(negative ? -integer : integer));
    return *parsed;
  }
  double real = INFINITY;
  if (failed(parser.parseOptionalKeyword("inf")) && parser.parseFloat(real))
    return failure();
  literal = builder.getF64FloatAttr(negative ? -real : real);
  return success();
}

void printLiteral(mlir::AsmPrinter &printer, Operation *, Attribute literal) {
  if (isa<mlir::UnitAttr>(literal)) {
    printer << "none";
  } else if (auto real = dyn_cast<mlir::FloatAttr>(literal)) {
    printer << floatText(real.getValueAsDouble());
  } else if (auto size = dyn_cast<SizeAttr>(literal)) {
    printer << "size<" << size.getValue().str() << ">";
  } else if (auto complex = dyn_cast<ComplexAttr>(literal)) {
    printer << "complex<" << floatText(complex.getReal().getValueAsDouble()) << ", "
            << floatText(complex.getImag().getValueAsDouble()) << ">";
  } else if (auto option = dyn_cast<OptionAttr>(literal)) {
    printer << stringifyOptionKind(option.getKind()) << "<";
    if (option.getKind() == OptionKind::Device)
      printer.printString(option.getValue());
    else
      printer << option.getValue();
    printer << ">";
  } else {
    printer.printAttributeWithoutType(literal);
  }
}

ParseResult parseCall(OpAsmParser &parser, mlir::OperationState &state, bool namesTarget) {
  mlir::Builder &builder = parser.getBuilder();
  if (std::string target; namesTarget) {
    if (parser.parseString(&target))
      return failure();
    state.addAttribute("target", builder.getStringAttr(target));
  }

  Operands operands;
  SmallVector<Attribute> args;
  SmallVector<Attribute> keywords;
  auto parseOne = [&]() -> ParseResult {
    llvm::SMLoc where = parser.getCurrentLocation();
    StringRef word;
    bool startsWithWord = succeeded(parser.parseOptionalKeyword(&word));
    if (startsWithWord && succeeded(parser.parseOptionalEqual())) {
      keywords.push_back(builder.getStringAttr(word));
      return parseArgument(parser, operands, 0, args.emplace_back());
    }
    if (!keywords.empty())
      return parser.emitError(where) << "positional argument follows a keyword";
    return startsWithWord ? parseWordLiteral(parser, word, args.emplace_back())
                          : parseArgument(parser, operands, 0, args.emplace_back());
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseOne))
    return failure();
  state.addAttribute("args", builder.getArrayAttr(args));
  state.addAttribute("keywords", builder.getArrayAttr(keywords));

  for (Effect effect : {Effect::Random, Effect::Ordered, Effect::Binds, Effect::Mutates})
    if (succeeded(parser.parseOptionalKeyword(stringifyEffect(effect)))) {
      state.addAttribute("effect", EffectAttr::get(parser.getContext(), effect));
      break;
    }
  if (succeeded(parser.parseOptionalKeyword("aliases")))
    state.addAttribute("aliases", builder.getUnitAttr());

  mlir::FunctionType signature;
  if (parser.parseOptionalAttrDict(state.attributes) || parser.parseColonType(signature))
    return failure();
  state.addTypes(signature.getResults());
  if (succeeded(parser.parseOptionalKeyword("score")) &&
      (parser.parseRegion(*state.addRegion()) || parser.parseKeyword("mask") ||
       parser.parseRegion(*state.addRegion())))
    return failure();
  return parser.resolveOperands(operands, signature.getInputs(), parser.getNameLoc(),
                                state.operands);
}

void printCall(mlir::OpAsmPrinter &printer, Operation *op) {
  auto call = cast<Call>(op);
  if (op->hasAttr("target")) {
    printer << " ";
    printer.printString(call.getTarget());
  }
  size_t positional = call.getArgs().size() - call.getKeywords().size();
  printer << "(";
  llvm::interleaveComma(llvm::seq(call.getArgs().size()), printer, [&](size_t i) {
    if (i >= positional)
      printer << cast<mlir::StringAttr>(call.getKeywords()[i - positional]).getValue() << " = ";
    printArgument(printer, op, call.getArgs()[i]);
  });
  printer << ")";
  if (std::optional<Effect> effect = call.getEffect())
    printer << " " << stringifyEffect(*effect);
  if (call.getAliases())
    printer << " aliases";
  printer.printOptionalAttrDict(op->getAttrs(),
                                {"target", "bodies", "args", "keywords", "effect", "aliases"});
  printer << " : ";
  printer.printFunctionalType(op);
  for (auto [name, function] : llvm::zip(std::array{" score ", " mask "}, op->getRegions()))
    if (!function.empty())
      (printer << name).printRegion(function);
}

LogicalResult verifyCall(Operation *op) {
  auto call = cast<Call>(op);
  if (call.getKeywords().size() > call.getArgs().size())
    return op->emitOpError() << "has more keywords than arguments";
  llvm::SmallDenseSet<StringRef> seen;
  for (StringRef keyword : call.getKeywords().getAsValueRange<mlir::StringAttr>()) {
    if (keyword.empty() || llvm::isDigit(keyword[0]) ||
        !llvm::all_of(keyword, [](char c) { return llvm::isAlnum(c) || c == '_'; }))
      return op->emitOpError() << "has the keyword '" << keyword << "', which is no identifier";
    if (!seen.insert(keyword).second)
      return op->emitOpError() << "repeats the keyword '" << keyword << "'";
  }
  unsigned named = 0;
  if (failed(verifyArgument(op, call.getArgs(), named)))
    return failure();
  if (named != op->getNumOperands())
    return op->emitOpError() << "has " << op->getNumOperands() << " operands, but names " << named;
  for (Type type : op->getResultTypes())
    if (!isa<TensorType, IntType, FloatType, BoolType, ObjectType, mlir::NoneType>(type))
      return op->emitOpError() << "cannot return " << type << "; it takes Thunder's types or none";
  return success();
}

void getCallEffects(Operation *op,
                    llvm::SmallVectorImpl<mlir::MemoryEffects::EffectInstance> &effects) {
  // Allocation keeps two equal calls apart, and lets an unused one go.
  for (mlir::OpResult result : op->getResults())
    effects.emplace_back(mlir::MemoryEffects::Allocate::get(), result);
  if (effectOf(op))
    effects.emplace_back(mlir::MemoryEffects::Write::get());
}

std::optional<Effect> effectOf(Operation *op) {
  if (isa<prims::CopyIntoOp>(op))
    return Effect::Mutates;
  auto call = dyn_cast<Call>(op);
  return call ? call.getEffect() : std::nullopt;
}

} // namespace thunder

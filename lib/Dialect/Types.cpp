#include "thunder/Dialect/Types.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using mlir::AsmParser;

namespace thunder {
// NOLINTNEXTLINE(readability-identifier-naming): the generated storage finds it by this name
static llvm::hash_code hash_value(const std::vector<Expr> &exprs) {
  return llvm::hash_combine_range(exprs);
}
} // namespace thunder

#define GET_ATTRDEF_CLASSES
#include "thunder/Dialect/Attrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "thunder/Dialect/Types.cpp.inc"

namespace thunder {
namespace {

constexpr unsigned kMaxExprDepth = 32;
constexpr size_t kMaxRank = 64;

FailureOr<Expr> parseSum(AsmParser &parser, unsigned depth);

FailureOr<Expr> parseFactor(AsmParser &parser, unsigned depth) {
  llvm::SMLoc where = parser.getCurrentLocation();
  if (depth > kMaxExprDepth)
    return parser.emitError(where) << "size expression is nested deeper than " << kMaxExprDepth;
  bool negative = succeeded(parser.parseOptionalMinus());
  int64_t sign = negative ? -1 : 1;
  uint64_t number = 0;
  if (mlir::OptionalParseResult parsed = parser.parseOptionalInteger(number); parsed.has_value()) {
    if (failed(*parsed))
      return failure();
    if (number > uint64_t(INT64_MAX) + negative)
      return parser.emitError(where) << "size does not fit in 64 bits";
    return Expr(int64_t(number)) * sign;
  }

  StringRef word;
  if (failed(parser.parseOptionalKeyword(&word)))
    return parser.emitError(where) << "expected a number or a symbol such as s0";
  using Kind = Expr::Kind;
  unsigned id = 0;
  if ((word[0] == 's' || word[0] == 'n') && !word.drop_front().getAsInteger(10, id))
    return Expr::variable(word[0] == 's' ? Kind::Size : Kind::Number, id) * sign;
  auto kind = llvm::StringSwitch<std::optional<Kind>>(word)
                  .Case("floordiv", Kind::FloorDiv)
                  .Case("mod", Kind::Mod)
                  .Case("max", Kind::Max)
                  .Case("min", Kind::Min)
                  .Default(std::nullopt);
  if (!kind)
    return parser.emitError(where) << "'" << word << "' is neither a symbol such as s0 or n0, "
                                   << "nor floordiv, mod, max or min";
  if (parser.parseLParen())
    return failure();
  FailureOr<Expr> lhs = parseSum(parser, depth + 1);
  if (failed(lhs) || parser.parseComma())
    return failure();
  FailureOr<Expr> rhs = parseSum(parser, depth + 1);
  if (failed(rhs) || parser.parseRParen())
    return failure();
  return apply(*kind, *lhs, *rhs) * sign;
}

FailureOr<Expr> parseSum(AsmParser &parser, unsigned depth) {
  Expr sum;
  for (Expr term = 1;;) {
    FailureOr<Expr> factor = parseFactor(parser, depth);
    if (failed(factor))
      return failure();
    term *= *factor;
    if (succeeded(parser.parseOptionalStar()))
      continue;
    sum += term;
    if (succeeded(parser.parseOptionalPlus()))
      term = 1;
    else if (succeeded(parser.parseOptionalMinus()))
      term = -1;
    else
      return sum;
  }
}

mlir::ParseResult parseExprs(AsmParser &parser, Exprs &exprs) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&]() -> mlir::ParseResult {
    FailureOr<Expr> expr = parseExpr(parser);
    if (succeeded(expr))
      exprs.push_back(*expr);
    return LogicalResult(expr);
  });
}

bool isDevice(StringRef text) {
  auto [kind, index] = text.split(':');
  unsigned number = 0;
  return !kind.empty() && llvm::all_of(kind, [](char c) { return llvm::isAlnum(c) || c == '_'; }) &&
         (kind.size() == text.size() || !index.getAsInteger(10, number));
}

LogicalResult verifyTensor(llvm::function_ref<mlir::InFlightDiagnostic()> emitError,
                           ArrayRef<Expr> sizes, StringRef device, ArrayRef<Expr> strides) {
  if (sizes.size() > kMaxRank)
    return emitError() << "tensor has rank " << sizes.size() << "; the limit is " << kMaxRank;
  if (strides.size() != sizes.size())
    return emitError() << "tensor of rank " << sizes.size() << " has " << strides.size()
                       << " strides";
  int64_t bytes = 16;
  for (const Expr &size : sizes)
    if (llvm::MulOverflow(bytes, std::max<int64_t>(size.asConstant().value_or(1), 1), bytes))
      return emitError() << "tensor of sizes " << toString(sizes) << " is too large";
  for (const Expr &value : llvm::concat<const Expr>(sizes, strides))
    if (value.asConstant().value_or(0) < 0)
      return emitError() << "tensor has the negative size or stride " << value.str();
  if (!isDevice(device))
    return emitError() << "'" << device << "' is not a device such as cpu or cuda:0";
  return success();
}

} // namespace

void ThunderDialect::registerTypesAndAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "thunder/Dialect/Attrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "thunder/Dialect/Types.cpp.inc"
      >();
}

unsigned byteWidth(DType dtype) {
  using enum DType;
  if (llvm::is_contained({I16, U16, F16, BF16}, dtype))
    return 2;
  if (llvm::is_contained({I32, U32, F32, C32}, dtype))
    return 4;
  if (llvm::is_contained({I64, U64, F64, C64}, dtype))
    return 8;
  return dtype == C128 ? 16 : 1;
}

Exprs contiguousStrides(ArrayRef<Expr> sizes) {
  Exprs strides(sizes.size());
  Expr stride = 1;
  for (size_t dim : llvm::reverse(llvm::seq(sizes.size()))) {
    strides[dim] = stride;
    if (sizes[dim] != 0)
      stride *= sizes[dim];
  }
  return strides;
}

std::string toString(ArrayRef<Expr> exprs) {
  return "[" + llvm::join(llvm::map_range(exprs, [](const Expr &e) { return e.str(); }), ", ") +
         "]";
}

FailureOr<Expr> parseExpr(AsmParser &parser) { return parseSum(parser, 0); }

ArrayRef<Expr> SizesAttr::getValue() const { return getImpl()->exprs; }

Attribute SizesAttr::parse(AsmParser &parser, Type) {
  Exprs exprs;
  if (parseExprs(parser, exprs))
    return {};
  return get(parser.getContext(), ArrayRef(exprs).vec());
}

void SizesAttr::print(mlir::AsmPrinter &printer) const { printer << toString(getValue()); }

LogicalResult GpuAttr::verify(llvm::function_ref<mlir::InFlightDiagnostic()> emitError,
                              unsigned arch, unsigned multiprocessors, unsigned threads,
                              unsigned registers, unsigned sharedBytes, unsigned l2Bytes,
                              unsigned bandwidth, bool) {
  struct Range {
    StringRef name;
    unsigned value, least, most;
  };
  for (Range range : {Range{"arch", arch, 80, 999},
                      {"multiprocessors", multiprocessors, 1, 1 << 12},
                      {"threads", threads, 1 << 10, 1 << 14},
                      {"registers", registers, 1 << 16, 1 << 20},
                      {"shared_bytes", sharedBytes, 48 << 10, 1 << 24},
                      {"l2_bytes", l2Bytes, 1, UINT32_MAX},
                      {"bandwidth", bandwidth, 1, 1 << 20}})
    if (range.value < range.least || range.value > range.most)
      return emitError() << "a GPU's " << range.name << " must be " << range.least << " to "
                         << range.most << ", not " << range.value;
  return success();
}

GpuAttr gpuOf(Operation *op) {
  for (; op != nullptr; op = op->getParentOp())
    if (auto gpu = op->getAttrOfType<GpuAttr>(kGpuAttr))
      return gpu;
  return {};
}

LogicalResult OptionAttr::verify(llvm::function_ref<mlir::InFlightDiagnostic()> emitError,
                                 OptionKind kind, StringRef value) {
  auto isOneOf = [&](std::initializer_list<StringRef> names) {
    return llvm::is_contained(names, value);
  };
  bool known = false;
  switch (kind) {
  case OptionKind::DType:
    known = symbolizeDType(value).has_value();
    break;
  case OptionKind::Device:
    known = isDevice(value);
    break;
  case OptionKind::Layout:
    known = isOneOf({"strided", "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr",
                     "sparse_bsc", "_mkldnn", "jagged"});
    break;
  case OptionKind::MemoryFormat:
    known = isOneOf({"contiguous_format", "preserve_format", "channels_last", "channels_last_3d"});
    break;
  }
  if (!known)
    return emitError() << "'" << value << "' is not a " << stringifyOptionKind(kind);
  return success();
}

TensorType TensorType::get(ArrayRef<Expr> sizes, DType dtype, mlir::StringAttr device,
                           ArrayRef<Expr> strides) {
  mlir::MLIRContext *context = device.getContext();
  Exprs layout = strides.empty() ? contiguousStrides(sizes) : Exprs(strides);
  return Base::get(context, SizesAttr::get(context, sizes.vec()), dtype, device,
                   SizesAttr::get(context, ArrayRef(layout).vec()));
}

bool TensorType::isEmpty() const { return llvm::is_contained(getSizes(), Expr(0)); }

bool TensorType::hasStrides(ArrayRef<Expr> strides) const {
  return isEmpty() || llvm::all_of(llvm::seq(getRank()), [&](int64_t dim) {
           return getSizes()[dim] == 1 || getStrides()[dim] == strides[dim];
         });
}

Type TensorType::parse(AsmParser &parser) {
  llvm::SMLoc where = parser.getCurrentLocation();
  Exprs sizes;
  StringRef dtypeName;
  if (parser.parseLess() || parseExprs(parser, sizes) || parser.parseComma() ||
      parser.parseKeyword(&dtypeName))
    return {};
  std::optional<DType> dtype = symbolizeDType(dtypeName);
  if (!dtype) {
    parser.emitError(where) << "'" << dtypeName << "' is not a dtype";
    return {};
  }
  std::string device = "cpu";
  bool more = succeeded(parser.parseOptionalComma());
  if (more && succeeded(parser.parseOptionalString(&device)))
    more = succeeded(parser.parseOptionalComma());
  Exprs strides = more ? Exprs() : contiguousStrides(sizes);
  if (more && (parser.parseKeyword("strides") || parseExprs(parser, strides)))
    return {};
  if (parser.parseGreater() ||
      failed(verifyTensor([&] { return parser.emitError(where); }, sizes, device, strides)))
    return {};
  return get(sizes, *dtype, parser.getBuilder().getStringAttr(device), strides);
}

void TensorType::print(mlir::AsmPrinter &printer) const {
  printer << "<" << toString(getSizes()) << ", " << stringifyDType(getDtype());
  if (getDevice() != "cpu")
    printer << ", " << getDevice();
  if (getStrides() != ArrayRef<Expr>(contiguousStrides(getSizes())))
    printer << ", strides " << toString(getStrides());
  printer << ">";
}

} // namespace thunder

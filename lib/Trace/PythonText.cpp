#include "PythonText.h"

#include "thunder/Dialect/Call.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/ConvertUTF.h"

#include <cmath>

namespace thunder::python {
namespace {

constexpr llvm::StringLiteral kKeywords[] = {
    "False", "None",  "True",     "__debug__", "and",    "as",   "assert", "async",  "await",
    "break", "class", "continue", "def",       "del",    "elif", "else",   "except", "finally",
    "for",   "from",  "global",   "if",        "import", "in",   "is",     "lambda", "nonlocal",
    "not",   "or",    "pass",     "raise",     "return", "try",  "while",  "with",   "yield"};

bool isWordCharacter(char c) { return llvm::isAlnum(c) || c == '_'; }

/// Escapes control characters, bytes that are not UTF-8, and the characters of `quoted`.
std::string escape(StringRef text, StringRef quoted) {
  std::string result;
  while (!text.empty()) {
    unsigned char first = text.front();
    bool isControl = (first < ' ' && first != '\t') || first == 0x7f;
    size_t length = isControl ? 0 : llvm::getUTF8SequenceSize(text.bytes_begin(), text.bytes_end());
    if (quoted.contains(text.front()))
      result += '\\';
    if (length != 0)
      result += text.take_front(length);
    else
      result += first == '\n' ? "\\n" : "\\x" + llvm::utohexstr(first, true, 2);
    text = text.drop_front(std::max<size_t>(length, 1));
  }
  return result;
}

std::string optionLiteral(OptionAttr option) {
  if (option.getKind() == OptionKind::Device)
    return "torch.device(" + stringLiteral(option.getValue()) + ")";
  if (std::optional<DType> dtype = symbolizeDType(option.getValue()))
    return torchDtype(*dtype);
  return "torch." + option.getValue().str();
}

std::string shortDtype(DType dtype) {
  StringRef name = stringifyDType(dtype);
  if (dtype == DType::Bool)
    return "b8";
  return name.consume_front("u") ? "ui" + name.str() : name.str();
}

} // namespace

bool isIdentifier(StringRef text) {
  return !text.empty() && !llvm::isDigit(text[0]) && llvm::all_of(text, isWordCharacter) &&
         !llvm::is_contained(kKeywords, text);
}

std::string identifier(StringRef text) {
  std::string name = text.str();
  std::ranges::replace_if(name, std::not_fn(isWordCharacter), '_');
  return isIdentifier(name) ? name : "t_" + name;
}

std::string commentText(StringRef text) { return escape(text, ""); }

std::string stringLiteral(StringRef text) { return '"' + escape(text, "\"\\") + '"'; }

std::string floatLiteral(double value) {
  return std::isfinite(value) ? floatText(value) : "float(\"" + floatText(value) + "\")";
}

std::string literal(Attribute value) {
  return llvm::TypeSwitch<Attribute, std::string>(value)
      .Case([](mlir::BoolAttr flag) { return flag.getValue() ? "True" : "False"; })
      .Case([](mlir::IntegerAttr number) { return std::to_string(number.getInt()); })
      .Case([](mlir::FloatAttr number) { return floatLiteral(number.getValueAsDouble()); })
      .Case([](mlir::StringAttr text) { return stringLiteral(text); })
      .Case([](SizeAttr size) { return expression(size.getValue()); })
      .Case([](ComplexAttr number) {
        return "complex(" + literal(number.getReal()) + ", " + literal(number.getImag()) + ")";
      })
      .Case(optionLiteral)
      .Case([](mlir::ArrayAttr items) { return list(llvm::map_to_vector(items, literal)); })
      .Case([](mlir::DictionaryAttr entries) {
        auto spell = [](mlir::NamedAttribute entry) {
          return literal(entry.getName()) + ": " + literal(entry.getValue());
        };
        return "{" + llvm::join(llvm::map_to_vector(entries, spell), ", ") + "}";
      })
      .Default(std::string("None"));
}

std::string keywordArguments(mlir::DictionaryAttr arguments) {
  auto spell = [](mlir::NamedAttribute entry) {
    return identifier(entry.getName()) + "=" + literal(entry.getValue());
  };
  return llvm::join(llvm::map_to_vector(arguments, spell), ", ");
}

std::string tuple(ArrayRef<std::string> items) {
  return "(" + llvm::join(items, ", ") + (items.size() == 1 ? ",)" : ")");
}

std::string tuple(ArrayRef<Expr> items) {
  return tuple(llvm::to_vector(llvm::map_range(items, expression)));
}

std::string tuple(ArrayRef<int64_t> items) { return tuple(Exprs(items.begin(), items.end())); }

std::string list(ArrayRef<std::string> items) { return "[" + llvm::join(items, ", ") + "]"; }

std::string torchDtype(DType dtype) {
  static constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> kFamilies[] = {
      {"bf", "bfloat"}, {"f", "float"}, {"i", "int"}, {"u", "uint"}, {"c", "complex"}};
  StringRef name = stringifyDType(dtype);
  for (auto [prefix, family] : kFamilies)
    if (name.consume_front(prefix))
      return ("torch." + family + name).str();
  return "torch." + name.str();
}

std::string typeNote(Type type) {
  return stringLiteral(
      llvm::TypeSwitch<Type, std::string>(type)
          .Case([](TensorType tensor) {
            return tensor.getDevice().str() + " " + shortDtype(tensor.getDtype()) +
                   list(llvm::to_vector(llvm::map_range(tensor.getSizes(), expression)));
          })
          .Case([](IntType number) { return "int " + expression(number.getValue()); })
          .Case([](FloatType) { return "float"; })
          .Case([](BoolType) { return "bool"; })
          .Case([](mlir::NoneType) { return "None"; })
          .Default(std::string("object")));
}

} // namespace thunder::python

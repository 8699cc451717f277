// How names, text, literals and types are written in Python. Whatever the input, the result is one
// line of valid UTF-8, so no string of a user's can become code.
#pragma once

#include "thunder/Dialect/Types.h"

namespace thunder::python {

/// Whether it may name a variable, an attribute or a keyword argument.
bool isIdentifier(StringRef text);
/// The nearest identifier.
std::string identifier(StringRef text);

/// For use after `#`.
std::string commentText(StringRef text);
std::string stringLiteral(StringRef text);
std::string floatLiteral(double value);
/// An argument of a call that is neither a list nor an SSA value.
std::string literal(Attribute value);
/// Such as `dynamic=True, mode="lite"`.
std::string keywordArguments(mlir::DictionaryAttr arguments);

std::string tuple(ArrayRef<std::string> items);
std::string tuple(ArrayRef<Expr> items);
std::string tuple(ArrayRef<int64_t> items);
std::string list(ArrayRef<std::string> items);

inline std::string expression(const Expr &expr) { return expr.str(Expr::Syntax::Python); }
/// As in `torch.float32`.
std::string torchDtype(DType dtype);
/// As in `"cpu f32[4, 8]"`, with the quotes.
std::string typeNote(Type type);

} // namespace thunder::python

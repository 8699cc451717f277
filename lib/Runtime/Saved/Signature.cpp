#include "Signature.h"

#include "Runtime/Load/Loader.h"

#include <c10/core/GradMode.h>

namespace thunder::runtime {
namespace {

using format::ParameterKind;

std::string dtypeName(c10::ScalarType dtype) {
  return std::string(c10::getDtypeNames(dtype).first);
}

std::string typeOf(const at::Tensor &tensor) {
  return c10::str(dtypeName(tensor.scalar_type()), tensor.sizes(), " on ", tensor.device());
}

Input::Kind kindOf(ParameterKind kind) {
  using enum Input::Kind;
  constexpr std::array kinds{Other, Tensor, Int, Int, Float, Bool};
  expectIntact(size_t(kind) < kinds.size(), "an input's kind is unknown");
  return kinds[size_t(kind)];
}

/// The addresses from an input's first element to past its last.
struct Extent {
  uintptr_t begin;
  uintptr_t end;
  size_t position;
};

} // namespace

Signature::Signature(const format::Signature &stored) {
  for (const format::SizeNode *node : elements(stored.sizes()))
    table.append(*node);
  for (const format::Parameter *parameter : elements(stored.parameters()))
    loadParameter(*parameter);
  for (const format::Symbol *symbol : elements(stored.symbols()))
    loadSymbol(*symbol);
  for (const format::Condition *condition : elements(stored.conditions())) {
    expectIntact(condition->node() < table.nodes.size(), "a condition has no size");
    condition->UnPackTo(&conditions.emplace_back());
  }
  Sizes examples(table);
  for (const format::SymbolT &symbol : symbols)
    examples.bind(symbol.node, symbol.example);
  examples.evaluateFirst(table.nodes.size());
  for (Parameter &parameter : parameters)
    describe(parameter, examples);
}

void Signature::loadParameter(const format::Parameter &stored) {
  format::ParameterT read;
  // Unpacking would not check its alignment.
  elements(stored.example_strides());
  stored.UnPackTo(&read);
  Input input{read.name, kindOf(read.kind), loadDType(int64_t(read.dtype)),
              c10::Device(read.device.empty() ? "cpu" : read.device)};
  input.exampleStrides = read.example_strides;
  bool isInferred = read.kind == ParameterKind::InferredInt;
  bool isTensor = input.kind == Input::Kind::Tensor;
  auto isNode = [&](int32_t node) {
    return node >= isInferred - 1 && node < std::ssize(table.nodes);
  };
  expectIntact(std::ranges::all_of(read.sizes, isNode) &&
                   read.sizes.size() == (isTensor ? read.example_strides.size()
                                                  : size_t(input.kind == Input::Kind::Int)),
               "an input's sizes are malformed");
  parameters.push_back({input, isInferred, read.is_mutated && isTensor, read.sizes});
}

void Signature::loadSymbol(const format::Symbol &stored) {
  format::SymbolT &symbol = symbols.emplace_back();
  stored.UnPackTo(&symbol);
  expectIntact(symbol.node < table.nodes.size() && table.isSymbol(symbol.node) &&
                   symbol.parameter < parameters.size() && symbol.scale > 0,
               "a symbol is malformed");
  const Parameter &source = parameters[symbol.parameter];
  expectIntact(source.input.kind == (symbol.dim < 0 ? Input::Kind::Int : Input::Kind::Tensor) &&
                   !source.isInferred && symbol.dim < std::ssize(source.sizes),
               "a symbol is bound to nothing");
}

std::string Signature::spell(int32_t node, unsigned depth) const {
  constexpr unsigned kMostDepth = 6;
  if (node < 0 || depth > kMostDepth)
    return "any";
  if (table.isSymbol(node)) {
    auto symbol = std::ranges::find(symbols, uint32_t(node), &format::SymbolT::node);
    if (symbol == symbols.end())
      return "any";
    std::string shifted = symbol->offset == 0
                              ? symbol->name
                              : c10::str("(", symbol->name, " - ", symbol->offset, ")");
    return symbol->scale == 1 ? shifted : c10::str("(", shifted, " // ", symbol->scale, ")");
  }
  const SizeTable::Node &stored = table.nodes[node];
  if (stored.op == format::SizeOp::Constant)
    return std::to_string(table.constants[node]);
  std::string lhs = spell(int32_t(stored.lhs), depth + 1);
  std::string rhs = spell(int32_t(stored.rhs), depth + 1);
  if (stored.op >= format::SizeOp::Max)
    return c10::str(stored.op == format::SizeOp::Max ? "max(" : "min(", lhs, ", ", rhs, ")");
  constexpr std::array operators{" + ", " * ", " // ", " % "};
  std::string text = lhs + operators[size_t(stored.op) - size_t(format::SizeOp::Add)] + rhs;
  return depth == 0 ? text : "(" + text + ")";
}

void Signature::describe(Parameter &parameter, const Sizes &examples) const {
  Input &input = parameter.input;
  std::vector<std::string> spelled;
  for (int32_t node : parameter.sizes) {
    input.exampleSizes.push_back(node < 0 ? 1 : examples[node]);
    spelled.push_back(spell(node));
  }
  constexpr std::array names{"object", "", "int", "float", "bool"};
  input.type =
      input.kind != Input::Kind::Tensor
          ? names[size_t(input.kind)]
          : c10::str(dtypeName(input.dtype), "[", c10::Join(", ", spelled), "] on ", input.device);
}

void Signature::checkKind(const Parameter &parameter, c10::IValue &value) const {
  using enum Input::Kind;
  const Input &input = parameter.input;
  if (input.kind == Float && value.isInt())
    value = double(value.toInt());
  bool fits = input.kind == Tensor  ? value.isTensor() && value.toTensor().defined()
              : input.kind == Int   ? value.isInt()
              : input.kind == Float ? value.isDouble()
                                    : input.kind == Other || value.isBool();
  TORCH_CHECK_TYPE(fits, "the input '", input.name, "' must be ", input.type, ", not ",
                   value.isCapsule() ? "an object" : value.tagKind());
  if (input.kind != Tensor)
    return;
  const at::Tensor &tensor = value.toTensor();
  TORCH_CHECK_TYPE(isPlain(tensor) && !tensor.is_conj(), "the input '", input.name,
                   "' must be a plain strided tensor");
  const char *wrong = tensor.scalar_type() != input.dtype           ? "dtype"
                      : !isOn(tensor, input.device)                 ? "device"
                      : tensor.dim() != std::ssize(parameter.sizes) ? "shape"
                                                                    : nullptr;
  TORCH_CHECK_VALUE(!wrong, "the input '", input.name, "' has the wrong ", wrong, ": it is ",
                    typeOf(tensor), ", and must be ", input.type);
}

void Signature::checkSizes(const Parameter &parameter, const c10::IValue &value,
                           const Sizes &sizes) const {
  const Input &input = parameter.input;
  for (int64_t dim = 0; dim < std::ssize(parameter.sizes); ++dim) {
    int32_t node = parameter.sizes[dim];
    if (node < 0)
      continue;
    if (input.kind == Input::Kind::Int) {
      TORCH_CHECK_VALUE(value.toInt() == sizes[node], "the input '", input.name, "' is ",
                        value.toInt(), ", and must be ", spell(node), ", which is ", sizes[node]);
      continue;
    }
    TORCH_CHECK_VALUE(value.toTensor().size(dim) == sizes[node], "the input '", input.name,
                      "' has the wrong shape: it is ", typeOf(value.toTensor()), ", and must be ",
                      input.type, ", with size ", sizes[node], " in dimension ", dim);
  }
}

/// Tracing took the inputs to be apart, so a write to one would not show in the other.
void Signature::checkOverlap(const std::vector<c10::IValue> &values) const {
  if (std::ranges::none_of(parameters, &Parameter::isMutated))
    return;
  std::vector<Extent> extents;
  extents.reserve(size());
  for (size_t position = 0; position < size(); ++position)
    if ((*this)[position].kind == Input::Kind::Tensor) {
      const at::Tensor &tensor = values[position].toTensor();
      auto begin = reinterpret_cast<uintptr_t>(tensor.const_data_ptr());
      size_t bytes = storageBytes(tensor.sizes(), tensor.strides(), 0, tensor.itemsize());
      extents.push_back({begin, begin + bytes, position});
    }
  for (const Extent &written : extents)
    if (parameters[written.position].isMutated)
      for (const Extent &other : extents)
        TORCH_CHECK_VALUE(&other == &written || std::max(written.begin, other.begin) >=
                                                    std::min(written.end, other.end),
                          "the program writes to '", (*this)[written.position].name,
                          "', which must not share memory with '", (*this)[other.position].name,
                          "'");
}

bool Signature::hasFixedSizes(size_t position, const c10::IValue &value) const {
  const std::vector<int32_t> &nodes = parameters[position].sizes;
  if (!value.isTensor() || !value.toTensor().defined() || !isPlain(value.toTensor()))
    return true;
  return std::ranges::equal(nodes, value.toTensor().sizes(), [&](int32_t node, int64_t size) {
    return node < 0 || table.nodes[node].op != format::SizeOp::Constant ||
           table.constants[node] == size;
  });
}

void Signature::admit(std::vector<c10::IValue> &values) const {
  for (size_t position = 0; position < size(); ++position)
    if (!isInferred(position))
      checkKind(parameters[position], values[position]);
  auto sourceOf = [&](const format::SymbolT &symbol) {
    const c10::IValue &value = values[symbol.parameter];
    return symbol.dim < 0 ? value.toInt() : value.toTensor().size(symbol.dim);
  };
  Sizes sizes(table);
  for (const format::SymbolT &symbol : symbols) {
    int64_t value = floorDivide(int64_t(uint64_t(sourceOf(symbol)) - symbol.offset), symbol.scale);
    TORCH_CHECK_VALUE(value >= 0 || table.nodes[symbol.node].op == format::SizeOp::SignedSymbol,
                      symbol.name, " must be at least ", symbol.offset, ", and is ",
                      sourceOf(symbol));
    sizes.bind(symbol.node, value);
  }
  sizes.evaluateFirst(table.nodes.size());
  auto spellSymbols = [&] {
    std::string text;
    for (const format::SymbolT &symbol : symbols)
      text += c10::str(text.empty() ? "" : ", ", symbol.name, " is ", sourceOf(symbol));
    return text;
  };
  for (const format::ConditionT &condition : conditions)
    TORCH_CHECK_VALUE(sizes[condition.node] >= 0,
                      "the inputs have the wrong shape: the program "
                      "needs ",
                      condition.text, ", but ", spellSymbols());
  for (size_t position = 0; position < size(); ++position)
    if (isInferred(position))
      values[position] = sizes[parameters[position].sizes.front()];
    else
      checkSizes(parameters[position], values[position], sizes);
  checkOverlap(values);
}

void Signature::noteWrites(const std::vector<c10::IValue> &values) const {
  for (size_t position = 0; position < size(); ++position)
    if (parameters[position].isMutated) {
      const at::Tensor &tensor = values[position].toTensor();
      TORCH_CHECK_VALUE(!tensor.requires_grad() || !c10::GradMode::is_enabled(),
                        "the program has no gradients, so it cannot write to '",
                        (*this)[position].name, "', which requires them");
      tensor.unsafeGetTensorImpl()->bump_version();
    }
}

} // namespace thunder::runtime

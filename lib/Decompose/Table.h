#pragma once

#include "TorchOp.h"

#include <functional>

namespace thunder::decomposition {

/// What a decomposition computes, a tensor for each result. `decompose` converts them to the
/// results' dtypes, which is where half-precision values round, and drops those that are `none`.
struct Results : Tensors {
  Results(Tensor only) : Tensors{only} {}
  Results(std::initializer_list<Tensor> tensors) : Tensors(tensors) {}
  Results(Tensors tensors) : Tensors(std::move(tensors)) {}
};

using Rule = std::function<Results(const TorchOp &)>;

struct Decomposition {
  Rule rule;
  /// Whether the results share the operand's storage.
  bool isView;
};

/// The decompositions by operator. A name with no namespace is in `aten`.
class Table {
public:
  /// Has every family.
  static const Table &get();

  void add(StringRef name, Rule rule) { entries[qualified(name)] = {std::move(rule), false}; }
  void addView(StringRef name, Rule rule) { entries[qualified(name)] = {std::move(rule), true}; }
  /// For the `.Tensor` and `.Scalar` overloads alike.
  void addTensorAndScalar(StringRef name, const Rule &rule);

  const llvm::StringMap<Decomposition> &byTarget() const { return entries; }
  static std::string qualified(StringRef name);

private:
  llvm::StringMap<Decomposition> entries;
};

void addActivations(Table &table);
void addArithmetic(Table &table);
void addComparisons(Table &table);
void addCopies(Table &table);
void addDropout(Table &table);
void addFactories(Table &table);
void addIndexing(Table &table);
void addLosses(Table &table);
void addNorms(Table &table);
void addReductions(Table &table);
void addSoftmax(Table &table);
void addUnary(Table &table);
void addViews(Table &table);
/// Builds on the other families, so it comes last.
void addForeach(Table &table);

} // namespace thunder::decomposition

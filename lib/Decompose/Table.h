#pragma once

#include "TorchOp.h"

#include <functional>
#include <list>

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
  /// For an operator outside ATen, whose schemas are in `AtenOps.td` and `Schemas.inc`.
  void addCall(const llvm::Twine &schema, Rule rule);

  const llvm::StringMap<Decomposition> &byTarget() const { return entries; }
  const llvm::StringMap<Schema> &callSchemas() const { return schemas; }
  /// Of an operator that has a decomposition, whether or not it is an op of the dialect.
  const Schema &schemaOf(StringRef target) const;
  static std::string qualified(StringRef name);

private:
  llvm::StringMap<Decomposition> entries;
  llvm::StringMap<Schema> schemas;
  std::list<std::string> schemaTexts;
};

void addActivations(Table &table);
void addArithmetic(Table &table);
void addComparisons(Table &table);
void addCopies(Table &table);
void addDraws(Table &table);
void addDropout(Table &table);
void addFactories(Table &table);
void addIndexing(Table &table);
void addLosses(Table &table);
void addNorms(Table &table);
void addPooling(Table &table);
void addProducts(Table &table);
void addRearrangements(Table &table);
void addReductions(Table &table);
void addScatters(Table &table);
void addSoftmax(Table &table);
void addSpecial(Table &table);
void addUnary(Table &table);
void addViews(Table &table);
// These build on the other families, so they come last.
void addForeach(Table &table);
void addUserPrims(Table &table);

} // namespace thunder::decomposition

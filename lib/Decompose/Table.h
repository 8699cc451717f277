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
  Schema schema;
  Rule rule;
  /// Whether the results share the operand's storage.
  bool isView;
};

/// The lines of `Schemas.inc`, by operator.
const llvm::StringMap<Schema> &declaredSchemas();

/// The decompositions by operator, each of which has a line in `Schemas.inc`. A name with no
/// namespace is in `aten`.
class Table {
public:
  /// Has every family.
  static const Table &get();

  void add(StringRef name, Rule rule) { insert(name, std::move(rule), /*isView=*/false); }
  void addView(StringRef name, Rule rule) { insert(name, std::move(rule), /*isView=*/true); }
  /// For the `.Tensor` and `.Scalar` overloads alike.
  void addTensorAndScalar(StringRef name, const Rule &rule);

  const llvm::StringMap<Decomposition> &byTarget() const { return entries; }
  /// For a rule that builds on one that has been added.
  const Decomposition &at(StringRef name) const;

private:
  void insert(StringRef name, Rule rule, bool isView);

  llvm::StringMap<Decomposition> entries;
};

void addActivations(Table &table);
void addArithmetic(Table &table);
void addAttention(Table &table);
void addComparisons(Table &table);
void addConvolutions(Table &table);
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

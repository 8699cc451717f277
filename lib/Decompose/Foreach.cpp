// The `_foreach_` operators of optimizers, each of which applies another operator along lists.

#include "Table.h"

namespace thunder::decomposition {

void addForeach(Table &table) {
  static constexpr std::pair<const char *, const char *> kSingles[] = {
      {"_foreach_add.List", "add.Tensor"},
      {"_foreach_add.Scalar", "add.Scalar"},
      {"_foreach_sub.List", "sub.Tensor"},
      {"_foreach_sub.Scalar", "sub.Scalar"},
      {"_foreach_mul.List", "mul.Tensor"},
      {"_foreach_mul.Scalar", "mul.Scalar"},
      {"_foreach_mul.Tensor", "mul.Tensor"},
      {"_foreach_div.List", "div.Tensor"},
      {"_foreach_div.Scalar", "div.Scalar"},
      {"_foreach_div.ScalarList", "div.Scalar"},
      {"_foreach_neg", "neg"},
      {"_foreach_sqrt", "sqrt"},
      {"_foreach_reciprocal", "reciprocal"},
      {"_foreach_pow.Scalar", "pow.Tensor_Scalar"},
      {"_foreach_pow.ScalarAndTensor", "pow.Scalar"},
      {"_foreach_lerp.Scalar", "lerp.Scalar"},
      {"_foreach_addcmul.Scalar", "addcmul"},
      {"_foreach_addcdiv.Scalar", "addcdiv"},
      {"_foreach_addcdiv.ScalarList", "addcdiv"},
      {"_foreach_norm.Scalar", "linalg_vector_norm"}};

  for (auto [name, single] : kSingles) {
    std::string target = Table::qualified(single);
    const Schema *schema = &atenSchemas().at(target);
    table.add(name, [schema, rule = table.byTarget().at(target).rule](const TorchOp &op) {
      Tensors results;
      for (size_t i : llvm::seq(op.resultCount()))
        results.push_back(rule(op.element(i, *schema)).front());
      return results;
    });
  }
}

} // namespace thunder::decomposition

#pragma once

#include "thunder/Dialect/Types.h"
#include "thunder/Runtime/Program_generated.h"

#include <map>

namespace thunder::exporter {

/// Appends a new FlatBuffers table, and returns it.
template <typename Table>
Table &append(std::vector<std::unique_ptr<Table>> &tables) {
  return *tables.emplace_back(std::make_unique<Table>());
}

format::DType exportDType(DType dtype);

/// Numbers the sizes, types and slots of a program as its instructions come to need them.
class Tables {
public:
  explicit Tables(format::ProgramT &program) : program(program) {}

  /// A symbol that is not bound yet is remembered for `reportUnbound`.
  uint32_t size(const Expr &expr);
  uint32_t sizeCount() const { return program.sizes.size(); }
  uint32_t type(TensorType type);

  /// Gives `expr` a node if it is a lone symbol that has none yet.
  std::optional<uint32_t> bind(const Expr &expr);
  bool isBound(const Expr &expr) const;
  /// Fails if a size has needed a symbol that nothing binds.
  LogicalResult reportUnbound(Location location) const;

  uint32_t define(Value value);
  uint32_t slot(Value value) const { return slots.at(value); }
  bool hasSlot(Value value) const { return slots.contains(value); }
  /// Forgets `value`, and gives the slot that it had. That stays taken until it is released.
  uint32_t forget(Value value);
  void release(uint32_t slot) { freeSlots.push_back(slot); }

private:
  uint32_t atom(const Expr::Atom &atom);
  uint32_t node(format::SizeOp op, uint32_t lhs, uint32_t rhs);
  uint32_t constant(int64_t value);

  format::ProgramT &program;
  std::map<Expr, uint32_t> sizes;
  std::map<std::tuple<format::SizeOp, uint32_t, uint32_t>, uint32_t> operations;
  std::optional<Expr> unbound;
  llvm::DenseMap<Type, uint32_t> types;
  llvm::DenseMap<Value, uint32_t> slots;
  SmallVector<uint32_t> freeSlots;
};

} // namespace thunder::exporter

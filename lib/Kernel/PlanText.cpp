#include "thunder/Kernel/PlanText.h"

#include "thunder/Dialect/Traits.h"

namespace thunder::kernel {
namespace {

class PlanPrinter {
public:
  PlanPrinter(const Plan &plan, unsigned vectorAxis, llvm::raw_ostream &os)
      : plan(plan), vectorAxis(vectorAxis), os(os) {}

  void print() {
    llvm::for_each(llvm::seq<unsigned>(plan.extents.size()),
                   [&](unsigned axis) { printAxis(axis); });
    if (plan.reduced != 0)
      os << "  passes " << plan.numPasses() << "\n";
    for (auto [number, type] : llvm::enumerate(plan.inputs))
      printTensor("in", number, type);
    for (auto [number, type] : llvm::enumerate(plan.outputs))
      printTensor("out", number, type);
    for (auto [id, node] : llvm::enumerate(plan.nodes)) {
      os << "  " << nameOf(id) << ": " << stringifyDType(node.dtype) << " = ";
      printNode(node);
      if (node.kind == Node::Kind::Reduce)
        os << ", in pass " << node.passes;
      os << "\n";
    }
    for (const Store &store : plan.stores)
      printStore(store);
  }

private:
  /// As an index expression spells it.
  static std::string nameOf(NodeId id) { return Expr::variable(Expr::Kind::Element, id).str(); }

  void printAxis(unsigned axis) {
    os << "  axis " << axisVariable(axis).str() << " < " << plan.extents[axis].str() << ": ";
    if ((plan.reduced & only(axis)) != 0)
      os << "reduced";
    else if ((plan.serial & only(axis)) != 0)
      os << "serial";
    else
      os << (plan.reduced != 0 && !plan.crossReductions().empty() ? "reduced across" : "parallel");
    os << (axis == vectorAxis ? ", vectors\n" : "\n");
  }

  void printTensor(StringRef prefix, size_t number, TensorType type) {
    os << "  " << prefix << number << ": " << stringifyDType(type.getDtype())
       << toString(type.getSizes());
    if (!type.isContiguous())
      os << ", strides " << toString(type.getStrides());
    os << "\n";
  }

  void printAxes(AxisSet axes) {
    llvm::interleave(axesIn(axes), os, [&](unsigned axis) { os << axisVariable(axis).str(); }, " ");
  }

  void printOperands(ArrayRef<NodeId> operands) {
    os << "(";
    llvm::interleaveComma(operands, os, [&](NodeId id) { os << nameOf(id); });
    os << ")";
  }

  void printStride(const Expr &offset) {
    if (vectorAxis >= plan.extents.size())
      return;
    std::optional<Expr> stride = strideAlong(plan, offset, vectorAxis);
    os << ", stride " << (stride ? stride->str() : "irregular");
  }

  void printNode(const Node &node) {
    switch (node.kind) {
    case Node::Kind::Constant:
      return node.value.print(os << "constant ", /*elideType=*/true);
    case Node::Kind::Position:
      os << "position " << node.exprs[0].str();
      return;
    case Node::Kind::Load:
      os << "load in" << node.source << "[" << node.exprs[0].str() << "]";
      return printStride(node.exprs[0]);
    case Node::Kind::Compute:
      os << primName(node.op);
      return printOperands(node.operands);
    case Node::Kind::Branch:
      os << nameOf(node.operands[0]) << " if ";
      llvm::interleave(node.exprs, os, [&](const Expr &e) { os << e.str() << " >= 0"; }, " and ");
      os << " else " << nameOf(node.operands[1]);
      return;
    case Node::Kind::CheckedIndex:
      os << "index " << nameOf(node.operands[0]) << " < " << node.exprs[0].str()
         << (canFail(node.op) ? ", checked" : "");
      return;
    case Node::Kind::Reduce:
      os << primName(node.op);
      printOperands(node.operands);
      os << " over ";
      printAxes(node.reduced);
      if (node.streams != Streams::No)
        os << ", streaming " << (node.streams == Streams::Squares ? "squares" : "exponentials")
           << " about " << nameOf(node.reference);
      return;
    case Node::Kind::Scan:
      os << "scan " << node.op->getAttrOfType<mlir::StringAttr>("combine").getValue();
      printOperands(node.operands);
      os << " along ";
      return printAxes(plan.serial);
    }
  }

  void printStore(const Store &store) {
    os << "  " << (plan.scatters() ? "scatter" : "store") << " out" << store.output << "["
       << store.offset.str() << "] = " << nameOf(store.value);
    printStride(store.offset);
    if (plan.reduced != 0 && store.axes == plan.allAxes())
      os << ", in pass " << plan.nodes[store.value].passes + 1;
    if (store.destination)
      os << ", over in" << *store.destination;
    os << "\n";
  }

  const Plan &plan;
  unsigned vectorAxis;
  llvm::raw_ostream &os;
};

} // namespace

std::string printPlan(const Plan &plan, unsigned vectorAxis) {
  std::string text;
  llvm::raw_string_ostream os(text);
  PlanPrinter(plan, vectorAxis, os).print();
  return text;
}

} // namespace thunder::kernel

include "mlir/Pass/PassBase.td"

def ApplyEditPass : Pass<"thunder-apply-edit", "::mlir::ModuleOp"> {
  let summary = "Gives a graph the body of an edited trace";
  let description = [{
    The edit is a private function with the attribute `thunder.edits = @graph`. In it,
    `thunder.call "thunder::line"(7, %a, none)` stands for the graph's op number 7, counted from 0
    and without frees, with these operands. `none` keeps an operand that the trace shows as a number.
    All other ops are new, and `thunder-pipeline` compiles them beside the lines that were kept.

    A line's new operand must have the type of its old one. If only the strides differ, it is copied
    to the old ones, and so is a result of the graph. Kernels that nothing launches any more are
    removed. The graph may be at any stage up to `schedule`.
  }];
}

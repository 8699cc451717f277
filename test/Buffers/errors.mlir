// RUN: thunder-opt %s --thunder-plan-buffers --verify-diagnostics

// expected-error @+1 {{a graph must have exactly one block}}
func.func @two_blocks() {
  return
^unreachable:
  return
}

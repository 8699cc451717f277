include "mlir/Pass/PassBase.td"

def SetSchedulesPass : Pass<"thunder-set-schedules", "::mlir::ModuleOp"> {
  let summary = "Gives outlined kernels the schedules that a user or a tuner has chosen";
  let description = [{
    Sets `thunder.schedule` on the function that each named launch runs, so identical kernels change
    together. Fails on a label that no launch has, and on a kernel that has been lowered.
  }];
  let options = [
    Option<"schedules", "schedules", "std::string", "",
           "Such as `{cpuFusion0 = {style = ...}, cpuFusion1 = ...}`">
  ];
}

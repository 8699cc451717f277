// An operator that only gives the graph an edge, so that no pass can fuse or reorder across it.

#include <ATen/core/Tensor.h>
#include <torch/library.h>

namespace thunder::runtime {

TORCH_LIBRARY(thunder_order, library) {
  library.def("after(Tensor self, Tensor[] earlier) -> Tensor",
              torch::dispatch(c10::DispatchKey::CompositeExplicitAutograd,
                              [](const at::Tensor &tensor, at::TensorList) {
                                return tensor.clone(at::MemoryFormat::Contiguous);
                              }));
}

} // namespace thunder::runtime

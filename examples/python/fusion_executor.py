"""A `FusionExecutor` that turns each run of arithmetic into one function of NumPy's arrays."""

from typing import Any

import numpy as np
import torch

import thunder
import thunder.torch as ltorch
from thunder.core.symbol import BoundSymbol
from thunder.executors.utils import Region
from thunder.extend import FusionExecutor

UFUNCS = {ltorch.add: np.add, ltorch.mul: np.multiply, ltorch.sin: np.sin, ltorch.cos: np.cos}


def is_plain(*operands: Any, **options: object) -> bool:
    tensors = [x for x in operands if isinstance(x, thunder.TensorProxy)]
    return not options and all(
        x.dtype == thunder.float32 and x.device.type == "cpu" for x in tensors
    )


class NumpyFuser(FusionExecutor):
    def __init__(self) -> None:
        super().__init__("numpy")
        for symbol in UFUNCS:
            self.register_supported(symbol, is_plain)

    def fuse(self, region: Region, fusion_counter: int) -> BoundSymbol:
        def run(*tensors: torch.Tensor) -> list[torch.Tensor]:
            arrays = {
                x.proxy.name: t.detach().numpy()
                for x, t in zip(region.inputs, tensors, strict=True)
            }
            for bsym in region.bound_symbols:
                operands = (arrays[x.name] if hasattr(x, "name") else x for x in bsym.args)
                arrays[bsym.output.name] = UFUNCS[bsym.sym](*operands)
            return [torch.as_tensor(arrays[x.proxy.name]) for x in region.outputs]

        return self.register_temporary_operation(
            f"numpyFusion{fusion_counter}",
            run,
            inputs=region.inputs,
            outputs=region.outputs,
            bsyms=region.bound_symbols,
        )


def main() -> None:
    def function(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return (x.sin() * y + 1).softmax(-1)

    compiled = thunder.jit(function, executors=[NumpyFuser(), "cpu"])
    x, y = torch.randn(4, 8, requires_grad=True), torch.randn(8)
    results = [each(x, y) for each in (compiled, function)]
    torch.testing.assert_close(*results)
    torch.testing.assert_close(*(torch.autograd.grad(each[:, 0].sum(), x) for each in results))

    for trace in (thunder.last_traces(compiled)[-1], thunder.last_backward_traces(compiled)[-1]):
        assert {"numpyFusion0", "cpuFusion0"} <= dict(thunder.examine.get_fusions(trace)).keys()
        print(trace)


if __name__ == "__main__":
    main()

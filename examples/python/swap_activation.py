"""A transform that computes SiLU wherever the model says GELU, and gets SiLU's gradients."""

import torch

import thunder
import thunder.torch as ltorch
from thunder.core.trace import TraceCtx
from thunder.core.transforms import VISIT_TYPE, visitor_transform


class SiluForGelu(thunder.Transform):
    def transform_traces_pre_prologue(
        self, prologue: TraceCtx, computation: TraceCtx, epilogue: None, **kwargs: object
    ) -> tuple[TraceCtx, TraceCtx, None]:
        def visit(bsym: thunder.core.symbol.BoundSymbol) -> VISIT_TYPE:
            if bsym.sym != ltorch.gelu:
                return VISIT_TYPE.NO_OP
            ltorch.silu(bsym.args[0])
            return VISIT_TYPE.REPLACE

        return prologue, visitor_transform(computation, visit, provenance="SiluForGelu"), epilogue


def main() -> None:
    first, last = torch.nn.Linear(8, 16), torch.nn.Linear(16, 2)
    model = torch.nn.Sequential(first, torch.nn.GELU(), last)
    reference = torch.nn.Sequential(first, torch.nn.SiLU(), last)
    compiled, x = thunder.jit(model, transforms=[SiluForGelu()]), torch.randn(4, 8)

    def gradients(module: torch.nn.Module) -> tuple[torch.Tensor, ...]:
        return torch.autograd.grad(module(x).square().sum(), list(model.parameters()))

    torch.testing.assert_close(gradients(compiled), gradients(reference))
    assert "ltorch.silu(" in str(thunder.last_traces(compiled)[0])
    assert "cpuFusion" in str(thunder.last_backward_traces(compiled)[-1])
    print(thunder.last_traces(compiled)[0])


if __name__ == "__main__":
    main()

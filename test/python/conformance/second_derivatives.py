"""Runs `gradgradcheck` with `double_backward` on a sample of each operator that is named."""

import sys

import torch

import thunder
from conformance.samples import operators
from support import fusions

MOST_ELEMENTS = 150


def check(op):
    torch.manual_seed(0)
    samples = op.sample_inputs("cpu", torch.float64, requires_grad=True)
    small = (each for each in samples if each.input.numel() <= MOST_ELEMENTS)
    sample = max(small, key=lambda each: each.input.numel())
    jitted = thunder.jit(lambda *args: op.op(*args, **sample.kwargs), double_backward=True)
    with thunder.record_graphs() as graphs:
        torch.autograd.gradgradcheck(jitted, (sample.input, *sample.args), fast_mode=True)
    # The operator, its gradient twice, and the gradient of that.
    assert len(graphs) >= 4
    assert all(fusions([graph]) for graph in graphs[:4])


if __name__ == "__main__":
    for name in sys.argv[1:]:
        check(operators()[name])
        print(f"{name}: right", flush=True)

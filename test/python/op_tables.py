"""Checks a table of small functions against eager, all in one graph because compiling is slow."""

import copy

import torch
from torch.utils._pytree import tree_leaves

import thunder
from like_cuda import like_target
from support import assert_executors, compile_with_thunder, significant_strides


def without(table, *names):
    assert set(names) <= table.keys()
    return {name: fn for name, fn in table.items() if name not in names}


def _observe(fn, arguments):
    """By name, the results of each function and the gradients of its arguments."""
    torch.manual_seed(0)
    outputs = {name: tree_leaves(output) for name, output in fn(arguments).items()}
    roots = [output for output in tree_leaves(outputs) if output.requires_grad]
    seeds = [torch.linspace(0.5, 1.5, r.numel()).to(r.dtype).view(r.shape) for r in roots]
    if roots:
        torch.autograd.backward(roots, seeds)
    return {
        name: (outputs[name], [_gradient(arg) for arg in args if _needs_gradient(arg)])
        for name, args in arguments.items()
    }


def _needs_gradient(argument):
    return isinstance(argument, torch.Tensor) and argument.requires_grad


def _gradient(leaf):
    return torch.zeros_like(leaf) if leaf.grad is None else leaf.grad


def _compare(got, want, *, exact, signed_zeros):
    tolerance = {"rtol": 0, "atol": 0} if exact else {}
    torch.testing.assert_close(got, want, equal_nan=True, **tolerance)
    for ours, eager in zip(got[0], want[0], strict=True):
        assert significant_strides(ours) == significant_strides(eager), "strides differ"
        if signed_zeros:
            zeros = (ours == 0) & (eager == 0)
            assert torch.equal(ours[zeros].signbit(), eager[zeros].signbit()), (
                "a zero's sign differs"
            )


def check_table(table, *calls, exact=False, signed_zeros=False, dynamic=False, in_torch=()):
    """Calls each function of `table` on each tuple in `calls`, and names those unlike eager.

    Each function gets a copy of the arguments, so that its gradients stay apart from the others'.
    PyTorch may run no arithmetic but `in_torch`.
    """

    def run_all(arguments):
        return {name: fn(*arguments[name]) for name, fn in table.items()}

    torch.compiler.reset()
    compiled = compile_with_thunder(run_all, dynamic=dynamic)
    failures = []
    with thunder.record_graphs() as graphs:
        for args in calls:
            ours, eagers = ({name: copy.deepcopy(args) for name in table} for _ in range(2))
            with like_target():
                want = _observe(run_all, eagers)
            got = _observe(compiled, ours)
            for name in table:
                try:
                    _compare(got[name], want[name], exact=exact, signed_zeros=signed_zeros)
                except AssertionError as error:
                    failures.append(f"{name}: {error}")
    assert not failures, "\n\n".join(failures)
    assert_executors(graphs, in_torch=in_torch)

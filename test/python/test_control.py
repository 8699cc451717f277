"""`cond`, `while_loop` and `invoke_subgraph`, whose bodies are compiled."""

import re
import signal

import pytest
import torch

import thunder
from support import (
    BAD_INDEX,
    FUSION,
    callbacks,
    check,
    check_calls,
    compile_with_thunder,
    fusions,
    leaf,
    normal,
    ramp,
)
from thunder._torch.release import RELEASE
from thunder.examine import get_fusions
from thunder.executors.torch_compile import TorchCompileExecutor


def control_ops(graphs):
    """Asserts that no part of them runs in Python."""
    assert callbacks(graphs) == []
    names = (op.name.removeprefix("thunder.") for graph in graphs for op in graph.operations())
    return [name for name in names if name in ("cond", "invoke", "while_loop")]


def fused_subgraphs(graphs):
    found = (re.fullmatch(rf"{FUSION}\d+_(\D+)\d+", label) for label in fusions(graphs))
    return {match[1] for match in found if match}


def test_cond_forward_and_backward():
    def fn(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * 2,)) + 1

    graphs = check_calls(fn, [((sign * ramp(4)).requires_grad_(),) for sign in (1, -1)], grad=True)
    assert control_ops(graphs) == ["cond", "cond"]
    assert all(fused_subgraphs([graph]) == {"if_true", "if_false"} for graph in graphs)


def test_cond_on_a_size_with_branches_of_different_sizes():
    def fn(x):
        return torch.cond(x.size(0) > 4, lambda x: x[:2].sin(), torch.cos, (x,)) + 1

    graphs = check_calls(fn, [(ramp(3),), (ramp(6),)], dynamic=True, in_torch={"_assert_scalar"})
    assert control_ops(graphs) == ["cond"]


def test_a_branch_that_is_not_taken_draws_and_raises_nothing():
    def fn(x, index):
        first = torch.rand(4)
        picked = torch.cond(x.sum() > 0, lambda: x[index] + torch.rand(4), lambda: x * 2)
        return first + picked * torch.rand(4)

    good, bad = torch.tensor([3, 2, 1, 0]), torch.tensor([9, 0, 0, 0])
    calls = [(ramp(4), good), (-ramp(4), bad)]
    assert control_ops(check_calls(fn, calls, in_torch={"rand"})) == ["cond"]
    with pytest.raises(BAD_INDEX, match=r"test_control.py:\d+"):
        compile_with_thunder(fn)(ramp(4), bad)


def collatz(n):
    def step(n, count):
        return torch.cond(n % 2 == 0, lambda n: n // 2, lambda n: 3 * n + 1, (n,)), count + 1

    return torch.while_loop(lambda n, count: n != 1, step, (n, 0))[1] + n


def test_cond_in_a_loop_that_carries_an_int():
    graphs = check_calls(collatz, [(torch.tensor(n),) for n in (27, 1, 6)])
    assert control_ops(graphs) == ["cond", "while_loop"]
    assert fused_subgraphs(graphs) == {"if_true", "if_false", "loop_step", "loop_test"}


def test_a_loop_that_never_runs_gives_a_copy():
    def fn(x):
        return torch.while_loop(lambda x: x.sum() < 0, lambda x: (x + 1,), (x,))[0]

    x = ramp(3, 4).t()
    check(fn, x)
    assert compile_with_thunder(fn)(x).data_ptr() != x.data_ptr()


def test_while_loop_backward():
    def fn(x):
        return torch.while_loop(lambda y: y.sum() < 100, lambda y: (y * x + 1,), (x + 1,))[0]

    calls = [((ramp(4) / 4 + shift).requires_grad_(),) for shift in (1, 2)]
    graphs = check_calls(fn, calls, grad=True, in_torch={"_local_scalar_dense", "cat"})
    assert control_ops(graphs) == ["while_loop", "while_loop"]


def test_a_signal_ends_an_endless_loop():
    def interrupt(*_):
        raise KeyboardInterrupt

    fn = compile_with_thunder(lambda x: torch.while_loop(lambda x: x > 0, lambda x: (x * 1,), (x,)))
    fn(torch.tensor(0.0))
    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        with pytest.raises(KeyboardInterrupt):
            fn(torch.tensor(1.0))
    finally:
        signal.signal(signal.SIGALRM, previous)


@torch.compiler.nested_compile_region
def block(x, w):
    return torch.nn.functional.dropout((x @ w).sin() / x.size(0))


def test_a_region_that_is_invoked_three_times_compiles_once():
    calls = [(leaf(rows, 3), leaf(3, 3)) for rows in (4, 5)]
    graphs = check_calls(
        lambda x, w: block(block(block(x, w), w), w) * 2,
        calls,
        grad=True,
        dynamic=True,
        in_torch={"mm", "thunder_rng::bernoulli_", "bernoulli", "empty_strided", "empty_like"},
    )
    assert control_ops(graphs) == ["invoke"] * 6
    for graph in graphs:
        # PyTorch 2.11 traces the first call apart from the others.
        assert graph.mlir().count("thunder.subgraph") <= (1 if RELEASE >= (2, 13) else 2)
        assert "subgraph" in fused_subgraphs([graph])


def test_traces_with_subgraphs_run_and_parse():
    jitted, n = thunder.jit(collatz), torch.tensor(6)
    expected = collatz(n)
    assert jitted(n) == expected
    traces = thunder.last_traces(jitted)
    for trace in (traces[0], traces[-1]):
        assert trace.python_callable()(n) == (expected,)
        assert thunder._C.Module(trace.mlir(), "again").mlir(False) == trace.mlir()
    assert list(trace.subgraphs) == ["loop_test0", "if_true1", "if_false2", "loop_step3"]
    assert dict(get_fusions(trace))[f"{FUSION}0_if_false2"](n) == [3 * n + 1]


def test_regions_of_a_host_executor_in_both_branches(monkeypatch):
    def fn(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))

    monkeypatch.setattr(
        "thunder.executors.torch_compile.CompiledRegion", lambda function, settings: function
    )
    executors = [TorchCompileExecutor("uncompiled")]
    calls = [(normal(4).abs() * sign,) for sign in (1, -1)]
    graphs = check_calls(fn, calls, executors=executors, fused=False)
    assert len({op.label for op in graphs[0].operations() if op.label}) == 3

"""Higher-order ops run in Python, in the midst of compiled code."""

import pytest
import torch
from torch.nn.attention.flex_attention import flex_attention

from support import check, check_calls, compile_with_thunder, leaf, normal, ramp


def callbacks(graphs):
    operations = (op for graph in graphs for op in graph.operations())
    return [op.target.rstrip("0123456789") for op in operations if op.name == "thunder.callback"]


@torch.library.custom_op("thunder_test::scale_", mutates_args=["x"])
def scale_(x: torch.Tensor, factor: float) -> None:
    if factor == 0:
        raise KeyError("a factor of zero")
    x.mul_(factor)


@torch.library.custom_op("thunder_test::halve", mutates_args=[])
def halve(x: torch.Tensor) -> torch.Tensor:
    return x / 2


halve.register_fake(torch.empty_like)


def test_cond_forward_and_backward():
    def fn(x):
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (x * 2,)) + 1

    calls = [((sign * ramp(4)).requires_grad_(),) for sign in (1, -1)]
    assert callbacks(check_calls(fn, calls, grad=True)) == ["cond", "cond"]


def test_cond_on_a_size():
    def fn(x):
        return torch.cond(x.size(0) > 4, torch.sin, torch.cos, (x,)) + 1

    assert callbacks(check_calls(fn, [(ramp(3),), (ramp(6),)], dynamic=True)) == ["cond"]


def test_while_loop():
    def fn(x):
        start = (torch.zeros((), dtype=torch.int64), x + 1)
        return torch.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * 2), start)[1].sqrt()

    assert callbacks(check(fn, ramp(4))) == ["while_loop"]


def test_nested_compile_region():
    @torch.compiler.nested_compile_region
    def block(x):
        return x.sin()

    graphs = check(lambda x: block(block(x)) * 2, leaf(4), grad=True)
    assert callbacks(graphs) == ["invoke_subgraph"] * 4


@pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
def test_flex_attention():
    def fn(q):
        return flex_attention(q, q, q, score_mod=lambda score, b, h, i, j: score + (i - j)) * 2

    assert callbacks(check(fn, normal(1, 2, 8, 16), in_torch={"index_put", "sort"})) == [
        "flex_attention"
    ]


def test_mutating_custom_op_on_a_view():
    def fn(x):
        y = x + 1
        scale_(y[1:], 3.0)
        return y.exp()

    assert callbacks(check(fn, normal(4))) == ["auto_functionalized_v"]


def test_functional_custom_op_needs_no_callback():
    graphs = check(lambda x: halve(x + 1), normal(4), in_torch={"thunder_test::halve"})
    assert callbacks(graphs) == []


def test_prints_keep_their_order(capsys):
    def fn(x):
        torch._higher_order_ops.print("first {x}", x=x.sum())
        torch._higher_order_ops.print("second")
        return x + 1

    graphs = check(fn, ramp(3))
    assert callbacks(graphs) == ["with_effects"] * 2
    eager_and_ours = capsys.readouterr().out.splitlines()
    assert eager_and_ours == ["first 3.0", "second"] * 2


def test_an_exception_passes_through():
    def fn(x):
        y = x + 1
        scale_(y, 0.0)
        return y

    with pytest.raises(KeyError, match="a factor of zero"):
        compile_with_thunder(fn)(ramp(3))

"""Higher-order ops that the dialect lacks run in Python, in the midst of compiled code."""

import torch

from support import callbacks, check, normal, ramp


@torch.library.custom_op("thunder_test::halve", mutates_args=[])
def halve(x: torch.Tensor) -> torch.Tensor:
    return x / 2


halve.register_fake(torch.empty_like)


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


def test_a_print_in_a_region_that_is_invoked_twice(capsys):
    @torch.compiler.nested_compile_region
    def block(x):
        torch._higher_order_ops.print("total {x}", x=x.sum())
        return x + 1

    graphs = check(lambda x: block(block(x)), ramp(3))
    assert callbacks(graphs) == ["with_effects"]
    assert capsys.readouterr().out.splitlines() == ["total 3.0", "total 6.0"] * 2

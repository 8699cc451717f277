"""Matrix products in generated CPU kernels. Small integers make every order of summation exact."""

import re

import pytest
import torch
import torch.nn.functional as F

import thunder
from support import check, check_calls, fusions, normal, torch_calls


def whole(*shape, seed=0):
    return torch.randint(-4, 5, shape, generator=torch.Generator().manual_seed(seed)).float()


def laid_out(tensor, layout):
    if layout == "t":
        return tensor.mT.contiguous().mT
    return tensor.repeat_interleave(2, -1)[..., ::2] if layout == "s" else tensor


def styles_of(graphs):
    return {s for g in graphs for s in re.findall(r'style = "(\w+)"', g.mlir("schedule"))}


def multiply_pairs(*operands):
    return [a @ b for a, b in zip(operands[::2], operands[1::2], strict=True)]


SIZES = [(1, 77, 130), (2, 64, 9), (5, 301, 259), (130, 600, 37), (53, 19, 1), (70, 43, 900)]


@pytest.mark.parametrize(
    ("layouts", "styles"),
    [
        ("nn", {"panels", "streams", "dots"}),
        ("nt", {"panels", "dots"}),
        ("tn", {"panels", "streams"}),
        ("tt", {"panels", "streams"}),
        ("ss", {"panels"}),
    ],
)
def test_every_layout_at_odd_sizes(layouts, styles):
    operands = [
        laid_out(whole(*shape, seed=k), layout)
        for m, k, n in SIZES
        for shape, layout in zip(((m, k), (k, n)), layouts, strict=True)
    ]
    assert styles_of(check(multiply_pairs, *operands, rtol=0, atol=0)) >= styles


@pytest.mark.parametrize("layouts", ["nn", "nt", "tn"])
@pytest.mark.parametrize("first_rows", [3, 90])
def test_sizes_may_change_far_from_the_first_ones(layouts, first_rows):
    sizes = [(first_rows, 200, 300), (2, 3, 5), (1700, 21, 33), (7, 700, 1100), (49, 258, 17)]
    calls = [
        (laid_out(whole(m, k), layouts[0]), laid_out(whole(k, n, seed=1), layouts[1]), whole(n))
        for m, k, n in sizes
    ]
    graphs = check_calls(lambda a, b, c: (a @ b + c).relu(), calls, dynamic=True, rtol=0, atol=0)
    assert len(graphs) == 1


def test_a_linear_layer_and_what_follows_are_one_kernel_and_train():
    def layer(x, weight, bias, residual):
        return F.relu(F.linear(x, weight, bias)) + residual

    args = [whole(3, 20, 48), whole(100, 48, seed=1), whole(100), whole(3, 20, 100, seed=2)]
    graphs = check(layer, *(t.requires_grad_() for t in args), grad=True, rtol=1e-5, atol=1e-4)
    assert len(fusions(graphs[:1])) == 1


def test_products_of_one_input_run_together():
    def gated(x, gate, up):
        return F.relu(F.linear(x, gate)) * F.linear(x, up)

    for rows in (1, 40):
        graphs = check(gated, whole(rows, 400), whole(90, 400, seed=1), whole(90, 400, seed=2))
        assert len(fusions(graphs)) == 1


def test_large_products_of_other_inputs_do_not_crowd_one_kernel():
    def experts(x, weights):
        return [x[i] @ weights[i] for i in range(2)]

    assert len(fusions(check(experts, whole(2, 128, 256), whole(2, 256, 384, seed=1)))) == 2


def test_batches_vectors_and_scaled_terms():
    def function(a, b, c, v):
        return (
            torch.bmm(a, b),
            a @ b[0],
            a[:1] @ b,
            torch.baddbmm(c, a, b, beta=2, alpha=-3),
            torch.addmm(c[0] * float("nan"), a[0], b[0], beta=0),
            torch.addmv(c[0, :, 0], a[1], v),
            a[0, :, :1] @ b[0, :1],
            v.expand(6, -1) @ b[2],
        )

    check(function, whole(3, 10, 21), whole(3, 21, 35, seed=1), whole(3, 10, 35), whole(21))


def test_padding_does_not_spread_nan_or_infinity():
    a, b = whole(7, 13), whole(13, 19, seed=1)
    a[6, 12], b[0, 18] = float("inf"), float("nan")
    check(multiply_pairs, a, b, a[:1], laid_out(b, "t"), a[5:], b)


def test_a_product_may_replace_its_own_operand():
    def step(x, weight):
        x.copy_(x @ weight)

    check(step, whole(60, 40), whole(40, 40, seed=1))


def test_the_library_keeps_what_it_does_as_well():
    operands = (whole(8, 8).double(), whole(8, 8).double(), whole(2, 9), whole(9, 3))
    graphs = check(multiply_pairs, *operands, in_torch={"mm"}, fused=False)
    assert "so small a result" in torch_calls(graphs)["mm"]


@pytest.mark.parametrize("dynamic", [False, True])
def test_convolutions_gather_their_windows(dynamic):
    def convolve(x, wide, narrow, bias, line, cube):
        return (
            F.conv2d(x, wide, bias, padding=1).relu(),
            F.conv2d(x, wide, stride=(2, 3), padding=(0, 2), dilation=(1, 2)),
            F.conv2d(x, narrow, groups=2),
            F.conv2d(x, wide[:, :, :1, :1].contiguous(), stride=2),
            F.conv1d(x.flatten(2), line, bias, padding=2),
            F.conv3d(x.unsqueeze(1), cube, padding=(0, 1, 1)),
        )

    shapes = [(34, 36, 3, 3), (32, 18, 2, 3), (34,), (34, 36, 5), (16, 1, 2, 3, 3)]
    weights = [torch.nn.Parameter(whole(*shape, seed=1), requires_grad=False) for shape in shapes]
    images = [(2, 36, 13, 11), (3, 36, 9, 21)][: 1 + dynamic]
    calls = [(whole(*shape), *weights) for shape in images]
    check_calls(convolve, calls, dynamic=dynamic, rtol=0, atol=0)


def test_steps_that_read_windows_of_one_product_leave_it_alone():
    def steps(x, w, state):
        table = (x @ w).tanh()
        for t in range(24):
            mixed = (table[t : t + 32] * state).sin().erf().tanh() @ w
            state = state @ mixed / 32 + 0.5
        return state

    check(steps, normal(55, 32), normal(32, 32, seed=1) / 6, normal(1, 32, seed=2), in_torch=["mm"])


@pytest.mark.parametrize(("rows", "columns"), [(1, 2051), (2, 70), (5, 131)])
def test_dots_take_columns_that_lie_apart_up_to_the_last(rows, columns):
    x, weight = whole(rows, 200), whole(columns, 200, seed=1)
    with thunder.record_graphs() as graphs:
        got = torch.compile(F.linear, backend="thunder", dynamic=False)(x, weight)
    assert torch.equal(got, F.linear(x, weight))
    assert "apart = 1" in graphs[0].mlir("schedule")

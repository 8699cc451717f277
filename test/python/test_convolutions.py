"""Convolutions with channels last, and frozen weights. Small integers make every sum exact."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import thunder
from support import assert_executors, check, check_calls, fusions, normal, significant_strides
from test_half_products import EXACT, terms  # noqa: F401
from test_products import whole


def image(*shape, seed=0):
    return whole(shape[0], *shape[2:], shape[1], seed=seed).movedim(-1, 1)


def dense(x, few, wide, narrow, first, bias):
    return [
        F.conv2d(x, wide, bias, padding=1).relu(),
        F.conv2d(x, wide, stride=(2, 3), padding=(0, 2), dilation=(1, 2)),
        F.conv2d(x, narrow, padding=1, groups=2),
        F.conv2d(x, wide[:, :, :1, :1].contiguous(), stride=2),
        F.conv2d(few, first, stride=2, padding=2),
    ]


def dense_operands(batch, height, width):
    images = image(batch, 32, height, width), image(batch, 3, height, width, seed=1)
    return *images, whole(40, 32, 3, 3), whole(64, 16, 2, 3), whole(33, 3, 5, 5), whole(40)


@pytest.mark.parametrize("dynamic", [False, True])
def test_channels_last(dynamic):
    sizes = [(2, 11, 14), (3, 30, 9)] if dynamic else [(2, 11, 14)]
    check_calls(dense, [dense_operands(*each) for each in sizes], dynamic=dynamic, **EXACT)


def test_bf16(terms):  # noqa: F811
    def exactly(*operands):
        if torch.compiler.is_compiling():
            return dense(*operands)
        return [each.bfloat16() for each in dense(*(each.float() for each in operands))]

    check(exactly, *(each.bfloat16() for each in dense_operands(2, 11, 14)), **EXACT)


@pytest.mark.parametrize("make", [whole, image])
@pytest.mark.parametrize("dynamic", [False, True])
def test_depthwise(make, dynamic):
    def convolve(x, small, large, bias):
        first = F.conv2d(x, small, bias, stride=2, padding=1, groups=40).relu()
        return F.conv2d(first, large, padding=2, groups=40)

    weights = whole(40, 1, 3, 3), whole(80, 1, 5, 5), whole(40)
    sizes = [(2, 21, 18), (3, 9, 40)] if dynamic else [(2, 21, 18)]
    calls = [(make(batch, 40, *rest), *weights) for batch, *rest in sizes]
    check_calls(convolve, calls, dynamic=dynamic, **EXACT)


def test_transposed():
    def convolve(x, even, odd, bias):
        return [
            F.conv_transpose2d(x, even, bias, stride=2, padding=1),
            F.conv_transpose2d(x, odd, stride=(2, 3), output_padding=(1, 0), groups=2),
            F.conv_transpose2d(x, odd, stride=(2, 1), padding=(2, 0), dilation=2),
        ]

    check(
        convolve, image(2, 32, 7, 9), whole(32, 20, 4, 4), whole(32, 17, 3, 2), whole(20), **EXACT
    )


def test_three_dimensions():
    def convolve(x, dense, depthwise):
        return F.conv3d(F.conv3d(x, dense, padding=1), depthwise, padding=(1, 0, 1), groups=32)

    given = image(1, 16, 5, 6, 7), whole(32, 16, 2, 3, 3), whole(32, 1, 3, 1, 3)
    check(convolve, *given, **EXACT)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU())
        self.body = nn.Sequential(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32))
        self.head = nn.Linear(32, 50)
        for norm in (self.stem[1], self.body[1]):
            norm.running_mean.normal_()
            norm.running_var.uniform_(0.5, 2)

    def forward(self, x):
        x = self.stem(x)
        features = (self.body(x) + x).relu()
        return features, self.head(features.flatten(2).mT)


@torch.no_grad()
def test_a_frozen_network_is_one_kernel_for_each_layer():
    model, x = Block().eval(), normal(2, 3, 24, 24)
    compiled = torch.compile(model, backend="thunder", options={"freeze": True})
    with thunder.record_graphs() as graphs:
        for _ in range(2):
            for got, want in zip(compiled(x), model(x), strict=True):
                torch.testing.assert_close(got, want)
                assert significant_strides(got) == significant_strides(want)
            model.body[0].weight.mul_(0.5)
            model.stem[1].running_var.add_(1)
    assert_executors(graphs)
    each_call = [label for label in fusions(graphs) if not label.endswith("_packed")]
    # The others lay out the input, and give the caller eager's layout.
    assert len(each_call) <= 3 + 2


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@torch.no_grad()
def test_frozen_weights_are_read_in_panels(dtype):
    class Layers(nn.Module):
        def __init__(self):
            super().__init__()
            shapes = [(600, 70), (32, 600), (70, 32)]
            self.weights = nn.ParameterList(whole(*each).to(dtype) for each in shapes)

        def forward(self, x, y):
            first, second, third = self.weights
            return x @ first, F.linear(x, second), third @ y

    model = Layers()
    compiled = torch.compile(model, backend="thunder", options={"freeze": True}, dynamic=True)
    for rows in (100, 3, 1100):
        given = whole(rows, 600).to(dtype), whole(32, rows).to(dtype)
        with thunder.record_graphs() as graphs:
            got = compiled(*given)
        want = [each.to(dtype) for each in Layers().float()(*(each.float() for each in given))]
        torch.testing.assert_close(list(got), want, **EXACT)
        if graphs and dtype == torch.float32:
            assert_executors(graphs)
            assert graphs[0].mlir("simplify").count("thunder.prims.clone") == 3


@torch.no_grad()
def test_frozen_weights_may_meet_numbers_that_change():
    class Picks(nn.Module):
        def __init__(self):
            super().__init__()
            self.bias, self.layers = nn.Parameter(whole(64)), nn.Parameter(whole(40, 64, 64))

        def forward(self, x, k):
            return x @ self.layers[k] + self.bias * k + self.layers[x.shape[0], 0] * 2

    model = Picks()
    compiled = torch.compile(model, backend="thunder", options={"freeze": True}, dynamic=True)
    with thunder.record_graphs() as graphs:
        for rows, k in [(20, 2), (30, 3)]:
            torch.testing.assert_close(compiled(whole(rows, 64), k), model(whole(rows, 64), k))
    assert_executors(graphs)


def test_sequences_for_the_library_keep_their_layout():
    def convolve(x, weight):
        return F.conv1d(F.conv1d(x, weight, groups=16).relu(), weight, groups=16)

    graphs = check(convolve, whole(2, 64, 50), whole(64, 4, 3), in_torch=["convolution"])
    assert "clone" not in graphs[0].mlir("claim")


def trained(x, wide, narrow, each, turned, bias):
    results = [
        F.conv2d(x, wide, bias, padding=1),
        F.conv2d(x, wide, stride=(2, 3), padding=(0, 2), dilation=(1, 2)),
        F.conv2d(x, wide, padding=(3, 1), stride=2),
        F.conv2d(x, narrow, padding=(0, 2), dilation=2, groups=2),
        F.conv2d(x, wide[:, :, :1, :1].contiguous(), stride=2),
        F.conv2d(x, each, padding=1, groups=32),
        F.conv_transpose2d(x, turned, bias, stride=2, padding=1, output_padding=1),
    ]
    return sum((it * it.detach().sign()).sum() for it in results)


@pytest.mark.parametrize("dynamic", [False, True])
def test_gradients(dynamic):
    weights = (
        whole(48, 32, 3, 3),
        whole(64, 16, 2, 3),
        whole(32, 1, 3, 3),
        whole(32, 48, 3, 3),
        whole(48),
    )
    sizes = [(2, 11, 14), (3, 20, 9)] if dynamic else [(2, 11, 14)]
    calls = [
        (image(n, 32, h, w).requires_grad_(), *map(nn.Parameter, weights)) for n, h, w in sizes
    ]
    check_calls(trained, calls, grad=True, dynamic=dynamic, **EXACT)


def test_a_network_trains_with_channels_last_and_gives_eagers_strides():
    torch.manual_seed(0)
    blocks = [(nn.Conv2d(32, 32, 3, padding=1), nn.BatchNorm2d(32), nn.SiLU()) for _ in range(3)]
    model = nn.Sequential(*blocks[0], nn.MaxPool2d(2), *blocks[1], *blocks[2])

    def step(x, *weights):
        return torch.func.functional_call(model, dict(zip(names, weights, strict=True)), x)

    names = list(model.state_dict())
    x = normal(4, 32, 24, 24).requires_grad_()
    graphs = check(
        step, x, *model.state_dict(keep_vars=True).values(), grad=True, rtol=1e-3, atol=1e-3
    )
    assert "strides [4608, 1, 384, 32]" in graphs[1].mlir("import")

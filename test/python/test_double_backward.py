"""Gradients of gradients through compiled code."""

import copy
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import thunder
from support import assert_executors, fusions, leaf, normal

PRODUCTS = ["mm", "addmm"]


def critic(*middle):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(8, 32), *middle, nn.Tanh(), nn.Linear(32, 1, bias=False))


def slope(y, x):
    return torch.autograd.grad(y.sum(), x, create_graph=True)[0]


def penalty_gradients(model, x):
    torch.manual_seed(1)
    score = model(x)
    loss = score.mean() + (slope(score, x).norm(dim=1) - 1).square().mean()
    return torch.autograd.grad(loss, [x, *model.parameters()]), torch.rand(1), model.state_dict()


@pytest.mark.parametrize(
    "middle", [[], [nn.Dropout(0.3)], [nn.BatchNorm1d(32)], [nn.LayerNorm(32)]], ids=str
)
def test_a_gradient_penalty(middle):
    model = critic(*middle)
    compiled = torch.compile(
        copy.deepcopy(model), backend="thunder", options={"double_backward": True}
    )
    with thunder.record_graphs() as graphs:
        for rows in (5, 7, 9, 11):
            earlier = len(graphs)
            x = leaf(rows, 8)
            got, want = penalty_gradients(compiled, x), penalty_gradients(model, x)
            torch.testing.assert_close(
                (*got[:2], [*got[2].values()]), (*want[:2], [*want[2].values()])
            )
    assert_executors(graphs, in_torch=[*PRODUCTS, "thunder_rng::bernoulli_", "empty_strided"])
    # PyTorch's second derivative of a batch norm fixes the batch's size.
    assert len(graphs) == earlier or isinstance(model[1], nn.BatchNorm1d)


def test_a_physics_loss_takes_a_third_derivative():
    def gradients(model, x):
        curvature = slope(slope(model(x), x)[:, 0], x)
        return torch.autograd.grad(curvature.square().sum(), list(model.parameters()))

    model, x = critic(), leaf(6, 8)
    with thunder.record_graphs() as graphs:
        got = gradients(thunder.jit(model, double_backward=True), x)
    assert_executors(graphs, in_torch=PRODUCTS)
    torch.testing.assert_close(got, gradients(model, x))


def test_a_plain_backward_compiles_nothing_more():
    x = leaf(5)
    with thunder.record_graphs() as graphs:
        thunder.jit(torch.sin, double_backward=True)(x).mul_(2).sum().backward()
    assert len(graphs) == len(fusions(graphs)) == 2
    torch.testing.assert_close(x.grad, 2 * x.cos())


def mix(a, b, scale, writes):
    if writes:
        scale.mul_(2)
    return (a * b * scale).sin(), a[1:], a.exp()


def second_derivative(function, *, writes, shares):
    x = leaf(4, 3)
    y, view, _unused = function(x, x[0] if shares else x[0] * 2, normal(3), writes)
    return torch.autograd.grad((slope(y, x) * slope(view.square(), x)).sum(), x)


@pytest.mark.parametrize("writes", [False, True])
def test_inputs_that_are_views_or_are_written_to(writes):
    with thunder.record_graphs() as graphs:
        got = second_derivative(
            thunder.jit(mix, double_backward=True), writes=writes, shares=not writes
        )
    assert_executors(graphs)
    torch.testing.assert_close(got, second_derivative(mix, writes=writes, shares=not writes))


def test_a_write_beside_shared_memory_is_refused():
    with pytest.raises(RuntimeError, match="inputs share memory"):
        second_derivative(thunder.jit(mix, double_backward=True), writes=True, shares=True)


def test_grad_mode_may_be_on_only_inside():
    def inside(x, constant):
        scale = x.exp()
        with torch.enable_grad():
            return x.sin() * scale + constant

    def curvature(function):
        with torch.inference_mode():
            constant = normal(3, seed=1)
        x = leaf(3)
        with torch.no_grad():
            y = function(x, constant)
        return slope(slope(y, x), x)

    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(
            curvature(thunder.jit(inside, double_backward=True)), curvature(inside)
        )
    assert_executors(graphs)


def test_autocast_holds_in_the_second_graph():
    model, x = critic(), leaf(5, 8)
    with torch.autocast("cpu"), thunder.record_graphs() as graphs:
        scores = thunder.jit(model, double_backward=True)(x), model(x)
    with thunder.record_graphs() as more:
        got = slope(scores[0], x)
    assert_executors(graphs + more, in_torch=PRODUCTS)
    assert "bf16" in more[0].mlir("import")
    torch.testing.assert_close(got.bfloat16(), slope(scores[1], x).bfloat16())


def test_without_the_option_the_error_names_it():
    x = leaf(3)
    with pytest.raises(RuntimeError, match="double_backward=True"):
        slope(thunder.jit(torch.sin)(x), x).sum().backward()


def test_a_function_of_autograd_is_refused():
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, grad):
            return 3 * ctx.saved_tensors[0] ** 2 * grad

    x = leaf(3)
    with pytest.raises(RuntimeError, match=r"twice through a torch\.autograd\.Function"):
        slope(thunder.jit(lambda x: Cube.apply(x) + 1, double_backward=True)(x), x)


def test_gradgradcheck_on_the_operator_database():
    # In a process of its own, because importing the database changes PyTorch's global settings.
    names = [
        "atan2",
        "cumsum",
        "div.no_rounding_mode",
        "gather",
        "logsumexp",
        "nn.functional.gelu",
        "nn.functional.group_norm",
        "nn.functional.silu",
        "softmax",
        "var",
    ]
    command = [sys.executable, "-m", "conformance.second_derivatives", *names]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"{name}: right" for name in names], done.stderr

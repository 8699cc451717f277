"""What forward saves for backward, and the report of a step's memory."""

import functools

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.attention.flex_attention import flex_attention
from torch.utils.checkpoint import (
    CheckpointPolicy,
    checkpoint,
    create_selective_checkpoint_contexts,
)

import thunder
from support import assert_executors, check, check_calls, leaf, normal, observe, torch_calls
from thunder.examine import examine, step_memory

ROWS, WIDTH = 1024, 64


def saved(graphs):
    """The shapes and dtypes of what is saved, besides forward's inputs."""
    return sorted(
        (each.shape, str(each.dtype).removeprefix("torch."))
        for graph in graphs
        for each in graph.saved
        if not each.is_input
    )


def modulated_norm(x, scale, shift):
    return F.layer_norm(x, x.shape[-1:]) * (1 + scale) + shift


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_norm_is_worked_out_from_its_statistics(dynamic):
    args = leaf(ROWS, WIDTH), leaf(ROWS, WIDTH, seed=1), leaf(ROWS, WIDTH, seed=2)
    graphs = check_calls(modulated_norm, [args], grad=True, dynamic=dynamic)
    assert saved(graphs) == [((ROWS, 1), "float32")] * 2
    assert "native_layer_norm(" in graphs[0].mlir("import")


def test_cross_entropy_saves_two_numbers_for_each_row():
    graphs = check(F.cross_entropy, leaf(ROWS, 300), torch.arange(ROWS) % 300, grad=True)
    assert [shape for shape, _ in saved(graphs) if shape] == [(ROWS,)] * 2


@pytest.mark.parametrize("activation", [F.relu, F.leaky_relu, F.hardtanh])
def test_an_activation_that_only_selects_saves_a_mask(activation):
    graphs = check(
        lambda x, y: activation(x + y) * 2, leaf(ROWS, WIDTH), leaf(ROWS, WIDTH, seed=1), grad=True
    )
    assert saved(graphs) == [((ROWS, WIDTH), "bool")]


def test_pooling_saves_a_byte_for_each_window():
    graphs = check(lambda x: F.max_pool2d((x * 2).relu(), 3, 2, 1), leaf(2, 8, 32, 32), grad=True)
    assert saved(graphs) == [((2, 8, 16, 16), "uint8")]


@pytest.mark.parametrize(("length", "dtype"), [(256, "uint8"), (257, "int16"), (32769, "int32")])
def test_indices_are_saved_narrowly(length, dtype):
    x = normal(40, length).index_fill(1, torch.tensor(length - 1), 9).requires_grad_()
    graphs = check(lambda x: x.topk(30).values, x, grad=True, in_torch=["topk"])
    assert saved(graphs) == [((40, 30), dtype)]


def test_under_autocast_the_weights_are_cast_again():
    model = nn.Sequential(nn.Linear(WIDTH, 256), nn.Linear(256, WIDTH))
    with torch.autocast("cpu"), thunder.record_graphs() as graphs:
        thunder.jit(model)(leaf(ROWS, WIDTH))
    assert_executors(graphs, in_torch=["mm", "addmm"])
    # PyTorch's products, which some processors get, need the cast weights in memory.
    assert torch_calls(graphs) or {shape[0] for shape, _ in saved(graphs)} == {ROWS}


def test_a_gradient_that_ignores_its_seed_still_goes_with_it():
    x = torch.zeros(8, requires_grad=True)
    with thunder.record_graphs() as graphs:
        thunder.jit(lambda x: (x * 2, x.sqrt().floor()))(x)[0].sum().backward()
    assert_executors(graphs)
    assert x.grad.tolist() == [2] * 8


def test_a_negated_view_of_a_norm_is_taken_again():
    def negated(x, w):
        return torch.view_as_complex(F.layer_norm(x, (32,)).view(64, 16, 2)).conj().imag * w

    check(
        negated,
        leaf(64, 32),
        leaf(64, 16, seed=1),
        grad=True,
        in_torch=["clone", "mul", "neg", "_conj_physical"],
    )


@pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
def test_flex_attention_in_a_checkpoint():
    def block(q, w):
        return (flex_attention(q, q, q) * w).sin()

    args = normal(1, 2, 32, 16), leaf(16)
    check(lambda *each: checkpoint(block, *each, use_reentrant=False), *args, grad=True)


def test_what_passes_between_graphs_is_not_counted_for_ever():
    def broken(x):
        x = x + 1
        torch._dynamo.graph_break()
        x = x + 1
        torch._dynamo.graph_break()
        return x + 1

    jitted = thunder.jit(broken)
    jitted(normal(1000))
    assert step_memory(jitted).peak == 8000


def mlp(layers=6):
    torch.manual_seed(0)
    return nn.Sequential(
        *(it for _ in range(layers) for it in (nn.Linear(WIDTH, WIDTH), nn.Tanh()))
    )


def test_a_budget_trades_products_for_memory():
    model, x = mlp(), leaf(ROWS, WIDTH)
    want = observe(model, (x,), grad=True)
    found = {}
    for budget in (1, 0.7, 0.4, 0):
        jitted = thunder.jit(model, memory_budget=budget)
        with thunder.record_graphs() as graphs:
            torch.testing.assert_close(observe(jitted, (x,), grad=True), want)
        assert_executors(graphs, in_torch=["mm", "addmm"])
        found[budget] = step_memory(jitted).saved_bytes
    assert all(size <= budget * found[1] for budget, size in found.items())
    assert found[1] > found[0.7] > found[0.4] > found[0] == 0


def test_a_budget_repeats_no_draw():
    def noisy(x):
        return F.dropout(x.sin(), 0.5).cos()

    jitted = thunder.jit(noisy, memory_budget=0)
    x = leaf(ROWS, WIDTH)
    with thunder.record_graphs() as graphs:
        got = observe(jitted, (x,), grad=True)
    assert_executors(graphs, in_torch=["thunder_rng::bernoulli_", "empty_strided"])
    torch.testing.assert_close(got, observe(noisy, (x,), grad=True))


def test_pytorchs_budget_is_the_default():
    jitted = thunder.jit(mlp())
    with torch._functorch.config.patch(activation_memory_budget=0):
        jitted(leaf(ROWS, WIDTH))
    assert step_memory(jitted).saved == ()


@pytest.mark.parametrize("budget", [-0.1, 2, "half", True])
def test_a_bad_budget_is_refused(budget):
    with pytest.raises(ValueError, match="memory_budget must be a number from 0 to 1"):
        thunder.jit(torch.sin, memory_budget=budget)


@pytest.mark.parametrize("keeps_products", [False, True])
def test_checkpoints_save_their_inputs_and_what_their_policy_names(keeps_products):
    def policy(ctx, op, *args, **kwargs):
        keeps = keeps_products and op is torch.ops.aten.mm.default
        return CheckpointPolicy.MUST_SAVE if keeps else CheckpointPolicy.PREFER_RECOMPUTE

    contexts = functools.partial(create_selective_checkpoint_contexts, policy)

    def block(x, w):
        return ((x @ w).sin() @ w.T).tanh()

    def blocks(x, *weights):
        for w in weights:
            x = checkpoint(block, x, w, use_reentrant=False, context_fn=contexts) + 1
        return x

    weights = [(normal(WIDTH, 16, seed=seed) / 8).requires_grad_() for seed in (1, 2)]
    graphs = check(blocks, leaf(32, WIDTH), *weights, grad=True, in_torch=["mm"])
    want = [(32, 16)] * 2 + [(32, WIDTH)] * 2 if keeps_products else [(32, WIDTH)]
    assert [shape for shape, _ in saved(graphs)] == want


def test_examine_lists_the_saved_tensors_with_their_lines(capsys):
    def step(x, w):
        hidden = x @ w
        return hidden.sin().sum()

    examine(step, normal(ROWS, WIDTH), leaf(WIDTH, 512))
    report = capsys.readouterr().out
    assert "Saved for backward: 2.1 MB in 1 tensor(s)" in report
    line = step.__code__.co_firstlineno + 1
    assert f"2.1 MB  1 x float32[1024, 512] at {__file__}:{line}: hidden = x @ w" in report


def test_the_counted_peak_is_the_measured_one():
    from thunder.benchmarks.measure import peak_bytes_of

    model, x = mlp(), normal(8 * ROWS, WIDTH)
    jitted = thunder.jit(lambda x: model(x).sum())

    def step():
        torch.autograd.grad(jitted(x), list(model.parameters()))

    step()
    assert step_memory(jitted).peak == pytest.approx(peak_bytes_of(step), rel=0.05)
    with pytest.raises(TypeError, match=r"needs a function from thunder\.jit"):
        step_memory(model)

"""Operators whose real results differ from what tracing records, and the state of generators."""

import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import thunder
from support import (
    callbacks,
    check,
    check_calls,
    compile_with_thunder,
    fusions,
    leaf,
    normal,
    torch_calls,
)

DRAWS = {"thunder_rng::bernoulli_", "bernoulli", "empty_strided", "empty_like", "rand"}
STATE = {"thunder_rng::get_state", "thunder_rng::swap_state"}


@pytest.mark.parametrize("executors", [None, []])
def test_dropout_backward_follows_a_transposed_gradient(executors):
    def fn(x, w):
        return functional.dropout(x @ w, 0.5).transpose(1, 2).contiguous().sin()

    in_torch = DRAWS | {"mm"}
    if executors is not None:
        in_torch |= {"native_dropout", "native_dropout_backward", "clone", "sin", "cos", "mul"}
    arguments = leaf(2, 3, 4), leaf(4, 5)
    check(fn, *arguments, grad=True, executors=executors, in_torch=in_torch, fused=None)


@pytest.mark.parametrize("executors", [None, []])
def test_norms_under_autocast_save_wider_statistics_than_recorded(executors):
    def fn(x, weight, mean, variance):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            batch = functional.batch_norm(x, mean, variance, weight, training=True)
            return functional.layer_norm(x, [4], weight.detach()), batch

    in_torch = set()
    if executors is not None:
        in_torch = {"native_layer_norm", "native_layer_norm_backward", "add"}
        in_torch |= {"_native_batch_norm_legit_functional", "native_batch_norm_backward"}
    arguments = leaf(6, 4, dtype=torch.bfloat16), leaf(4, seed=1), torch.zeros(4), torch.ones(4)
    check(fn, *arguments, grad=True, executors=executors, in_torch=in_torch | {"copy_"}, fused=None)


def test_lstm_makes_its_workspace():
    def fn(x, *weights):
        state = (x.new_zeros(1, 2, 3),) * 2
        return torch.lstm(x, state, weights, True, 1, 0.0, False, False, False)[0].exp()

    weights = leaf(12, 4), leaf(12, 3), leaf(12), leaf(12, seed=1)
    layers = {"mkldnn_rnn_layer", "mkldnn_rnn_layer_backward"}
    graphs = check(fn, normal(5, 2, 4), *weights, grad=True, in_torch=layers)
    assert set(torch_calls(graphs)) == layers


@torch.library.custom_op("thunder_test::unlike_its_fake", mutates_args=[])
def unlike_its_fake(x: torch.Tensor, how: str) -> torch.Tensor:
    return {"strides": x.t().contiguous().t(), "dtype": x.double(), "sizes": x[1:].clone()}[how]


unlike_its_fake.register_fake(lambda x, how: torch.empty_like(x))


@pytest.mark.parametrize("how", ["strides", "dtype", "sizes"])
def test_a_wrong_fake_ahead_of_a_kernel_and_a_subgraph(how):
    def fn(x):
        y = unlike_its_fake(x, how)
        return torch.cond(x.sum() > -99, torch.sin, torch.cos, (y,)) + y

    x, compiled = normal(3, 4), compile_with_thunder(fn)
    if how == "sizes":
        with pytest.raises(RuntimeError, match=r"has sizes \[2, 4\], but the program expects"):
            compiled(x)
    else:
        torch.testing.assert_close(compiled(x), x.sin() + x)


def test_a_checkpoint_draws_again_what_it_drew_and_leaves_the_generator_alone():
    def region(x):
        return functional.dropout(x.sin(), 0.5).cos() * torch.rand(x.shape)

    def fn(x):
        return checkpoint(region, functional.dropout(x, 0.25), use_reentrant=False) + torch.rand(1)

    graphs = check_calls(fn, [(leaf(64),)], grad=True, dynamic=True, in_torch=DRAWS | STATE)
    ours = torch.get_rng_state()
    assert callbacks(graphs) == []
    assert set(torch_calls(graphs)) >= STATE
    torch.manual_seed(0)
    fn(leaf(64))
    assert torch.equal(torch.get_rng_state(), ours)


def test_an_error_names_the_line_from_the_first_call_on():
    compiled = compile_with_thunder(lambda x: torch.multinomial(x, 1))
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"(?s)probability.*test_recorded_metadata.py:\d+"):
            compiled(-torch.ones(3))


@pytest.mark.parametrize("dynamic", [False, True])
def test_results_have_eagers_strides_where_tracing_records_others(dynamic):
    def fn(x, y, index):
        results = functional.logsigmoid(x), x.index_fill(0, index, 1), torch.xlogy(y[0], x)
        return *results, functional.interpolate(y.view(5, 2, 3).permute(2, 0, 1), scale_factor=2.0)

    x = normal(6, 9)[:, :5].t()
    check(fn, x, normal(5, 6), torch.tensor([1, 3]), dynamic=dynamic)


def test_a_scatter_into_overlapping_windows_shows_in_both_as_in_eager():
    def fn(x):
        windows = x.unfold(0, 4, 3)
        return windows.slice_scatter(windows[:, 1::2] + 9, 1, 1, None, 2) * 2

    check(fn, normal(8), in_torch=["slice_scatter"])


def test_a_write_in_place_keeps_the_layout():
    def fn(x, y):
        written = (x * 2).masked_fill_(y > 0, 3), (x * 3).tril_(), (x * 4).copysign_(y)
        return *written, x.masked_fill_(y < 0, 1).relu()

    check(fn, normal(3, 5).t(), normal(5, 3, seed=1))


@pytest.mark.parametrize("executors", [None, []])
@pytest.mark.parametrize("trains", [False, True])
@pytest.mark.parametrize("columns", [slice(None), slice(1, -1)])
def test_a_view_of_a_written_input_starts_where_eagers_does(executors, trains, columns):
    def fn(x):
        return x[: (x.size(0) + 1) // 2].mul_(2)

    def outcome(fn):
        whole = normal(6, 8).requires_grad_(trains) * 1
        view = fn(whole[1:-1, columns])
        return view, view.storage_offset(), whole

    compiled = torch.compile(fn, backend="thunder", dynamic=True, options={"executors": executors})
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(outcome(compiled), outcome(fn))
    assert bool(fusions(graphs)) == (executors is None)

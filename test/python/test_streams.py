"""Streams inside a compiled function, with streams of the CPU's that note what runs on them."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import thunder
from support import assert_executors, compile_with_thunder, fusions, leaf, normal

log = []


class Stream(torch.Stream):
    def __enter__(self):
        log.append("enter")

    def __exit__(self, *error):
        log.append("exit")

    def wait_stream(self, other):
        log.append("wait")


@torch.library.custom_op("test_streams::note", mutates_args=())
def note(x: torch.Tensor, word: str) -> torch.Tensor:
    log.append(word)
    return x.clone()


note.register_fake(lambda x, word: torch.empty_like(x))
note.register_autograd(lambda context, gradient: (gradient, None))


def forked(x, side, main, scale=0.5):
    y = note(x.sin() * scale, "before")
    side.wait_stream(main)
    with side:
        z = note(y.exp() * scale + x.size(0), "within")
    main.wait_stream(side)
    return note((z * y).sum(0), "after")


def observed(fn, x):
    streams = Stream("cpu"), Stream("cpu")
    fn(x.clone(), *streams)
    log.clear()
    result = fn(x.clone(), *streams)
    return list(log), result, torch.autograd.grad(result.sum(), x) if x.requires_grad else ()


def assert_like_eager(compiled, fn, x):
    (got_log, *got), (want_log, *want) = observed(compiled, x), observed(fn, x)
    assert got_log == want_log
    torch.testing.assert_close(got, want)


@pytest.mark.parametrize("dynamic", [False, True])
def test_each_part_is_compiled_and_runs_on_its_stream(dynamic):
    compiled = compile_with_thunder(forked, dynamic=dynamic)
    with thunder.record_graphs() as graphs:
        assert_like_eager(compiled, forked, leaf(5, 8))
        if dynamic:
            assert_like_eager(compiled, forked, leaf(7, 8))
    assert_executors(graphs, in_torch=["test_streams::note"])
    assert [graph.name for graph in graphs] == ["computation", "backward_fn"] * 3
    assert all(fusions([graph]) for graph in graphs)


def test_jit_honours_streams_too():
    jitted = thunder.jit(forked)
    assert_like_eager(jitted, forked, normal(5, 8))
    assert "Fusion" in str(thunder.last_traces(jitted)[-1])


def writes(x, side, main):
    with side:
        x.add_(note(x, "within"))
    return note(x * 2, "after")


def checkpoints(x, side, main):
    def region(x):
        with side:
            y = note(x.sin(), "within")
        return note(y, "after")

    return checkpoint(region, x, use_reentrant=False)


@pytest.mark.parametrize(("fn", "cause"), [(writes, "in place"), (checkpoints, "in a checkpoint")])
def test_a_graph_that_cannot_be_cut_runs_in_pytorch_on_its_streams(fn, cause):
    with thunder.record_graphs() as graphs, pytest.warns(UserWarning, match=f"streams.*{cause}"):
        assert_like_eager(compile_with_thunder(fn), fn, normal(5, 8))
    assert not graphs

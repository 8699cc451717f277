"""Random numbers in GPU kernels, on the emulator, against a host build of cuRAND."""

import copy
import functools
import warnings

import pytest
import torch
import torch.nn.functional as F
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.checkpoint import checkpoint

import thunder
import thunder.importer
from cuda_draws import CudaDraws, build_kernels, run_kernel
from support import assert_same, compile_with_thunder, leaf, normal, observe, torch_calls
from thunder import _C, prims
from thunder.backend import draws

# Of a GPU so small that a few thousand elements take several rounds.
THREADS = 1536
RESERVE = "thunder_rng::reserve"


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return build_kernels(tmp_path_factory.mktemp("curand")) or pytest.skip("cuRAND is missing")


@pytest.fixture(autouse=True)
def small_gpu(monkeypatch):
    class Module(_C.Module):
        def run(self, pipeline):
            super().run(f"thunder-gpu-target{{multiprocessors=1 threads={THREADS}}}")
            super().run(pipeline)

    monkeypatch.setattr(_C, "Module", Module)
    monkeypatch.setenv("THUNDER_EMULATE_GPU", "1")
    monkeypatch.setenv("THUNDER_DRAWS", "philox")


def check_draws(kernels, fn, *calls, in_torch=(), grad=False, dynamic=False, tolerance=0):
    compiled = compile_with_thunder(fn, dynamic=dynamic)
    with thunder.record_graphs() as graphs:
        for args in calls:
            eagers, ours = copy.deepcopy(args), copy.deepcopy(args)
            with CudaDraws(kernels, THREADS):
                want = observe(fn, eagers, grad=grad)
            state = torch.get_rng_state()
            assert_same(observe(compiled, ours, grad=grad), want, rtol=tolerance, atol=tolerance)
            assert torch.equal(torch.get_rng_state(), state)
    assert torch_calls(graphs).keys() == {RESERVE, *in_torch}
    return graphs


def kernel_count(graph):
    return sum(op.label.startswith("nvFusion") for op in graph.operations())


def dropout(x, p=0.3):
    """`F.dropout`, which is this operator on CUDA."""
    return torch.native_dropout(x, p, True)[0]


@pytest.mark.parametrize("width", [1, 2, 4, 8])
def test_the_prim_gives_curands_numbers(kernels, width):
    # The counter carries into its second word.
    count, seed, counter, threads = 8192, -(2**62) - 12345, 2**32 - 2, 768
    kernel = kernels.strided if width == 1 else kernels.vectorized
    want = run_kernel(kernel, count, seed, 4 * counter, threads, width)

    def fn(x):
        positions = torch.arange(count)
        return [prims.philox(at, seed, counter, threads, width) for at in (positions, x)]

    shuffled = torch.randperm(count)
    for run in (fn, compile_with_thunder(fn)):
        with thunder.record_graphs() as graphs:
            torch.testing.assert_close(run(shuffled), [want, want[shuffled]], rtol=0, atol=0)
    assert kernel_count(graphs[0]) > 0
    assert not torch_calls(graphs)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
def test_dropout_follows_layout_count_and_address(kernels, dtype):
    def fn(x):
        fresh = x * 2
        flat = fresh.flatten()
        layouts = [fresh, fresh.t(), fresh[:, 1::2], fresh[:1].expand(3, -1), fresh[:7, :5].t() * 2]
        counts = [flat[:-4], flat[:-2], flat[:-1]]
        addresses = [flat[4:-4], flat[2:-6], flat[1:-7]]
        return [dropout(each) for each in (*layouts, *counts, *addresses)], dropout(x, 0.0)

    x = normal(104, 256, dtype=dtype)
    x[0, :64] = torch.inf
    check_draws(kernels, fn, (x,))


def test_dropout_of_inputs_follows_each_calls_sizes_and_addresses(kernels):
    def fn(x, y):
        return dropout(x) * 2, dropout(y.t()), dropout(x[1:]), dropout(y[:, 1:])

    def tensor(rows, columns, offset):
        whole = normal(rows * columns + offset, dtype=torch.float16)
        return whole[offset:].view(rows, columns).detach().requires_grad_()

    cases = [(50, 512, 8), (50, 512, 4), (50, 512, 2), (50, 512, 3), (51, 260, 8), (33, 77, 8)]
    calls = [(tensor(*case), tensor(*case)) for case in cases]
    graphs = check_draws(kernels, fn, *calls, dynamic=True, grad=True)
    assert len(graphs) == 2


@pytest.mark.parametrize("dynamic", [False, True])
def test_fills_keep_their_order_among_other_draws(kernels, dynamic):
    def fn(x):
        return (
            torch.rand(x.shape) * x,
            torch.randn(3),
            torch.rand_like(x.t(), dtype=torch.bfloat16),
            torch.rand(()),
            torch.empty_like(x, dtype=torch.float16).uniform_(-0.7, 3.1),
            torch.randint(9, (3,)),
            torch.empty_like(x).uniform_(1e-3, 5.3),
            torch.empty_like(x, dtype=torch.bool).bernoulli_(0.8),
            torch.bernoulli(x.t()),
            torch.empty_like(x, dtype=torch.int32).bernoulli_(x[0].half()),
        )

    calls = [(torch.rand(40, 328),), (torch.rand(7, 13),)][: 1 + dynamic]
    in_torch = {"randn", "randint", "_assert_async"}
    check_draws(kernels, fn, *calls, in_torch=in_torch, dynamic=dynamic)


def test_dropout_fuses_into_a_norm(kernels):
    def fn(x, residual):
        return F.layer_norm(dropout(x) + residual, (768,))

    graphs = check_draws(kernels, fn, (leaf(20, 768), leaf(20, 768)), grad=True, tolerance=1e-4)
    assert [kernel_count(graph) for graph in graphs] == [1, 1]


def test_a_checkpoint_draws_the_same_again(kernels):
    def region(x):
        return dropout(x) * torch.rand_like(x) * x

    def fn(x):
        return dropout(checkpoint(region, dropout(x), use_reentrant=False))

    in_torch = {"thunder_rng::get_state", "thunder_rng::swap_state"}
    _, backward = check_draws(kernels, fn, (leaf(9, 64),), grad=True, in_torch=in_torch)
    assert RESERVE in torch_calls([backward])


def test_a_probability_out_of_range_raises():
    with pytest.raises(RuntimeError, match=r"probabilities to be in \[0, 1\]"):
        compile_with_thunder(lambda p: torch.bernoulli(p))(torch.tensor([0.5, 1.5]))


def test_a_size_that_outgrows_32_bits_raises():
    with pytest.raises(RuntimeError, match=r"\[1073741824\] has more than .* THUNDER_DRAWS=aten"):
        torch.ops.thunder_rng.reserve(torch.device("cpu"), "fill", [2**30], [1], 4, None, 0, 256)


def test_a_misspelt_setting_raises(monkeypatch):
    monkeypatch.setenv("THUNDER_DRAWS", "eager")
    with pytest.raises(Exception, match="THUNDER_DRAWS must be philox or aten, not 'eager'"):
        compile_with_thunder(dropout)(normal(8))


class TestTheTrialAtFirstUse:
    """The emulator stands in for the GPU, and `eager` for PyTorch's CUDA kernels."""

    @pytest.fixture
    def drawers(self, monkeypatch):
        option, trial = draws.with_option, draws._eager_trial
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(draws, "_resident_threads", lambda _: THREADS)
        monkeypatch.setattr(draws, "with_option", lambda to, text, _: option(to, text, ["cpu"]))
        uncached = draws._agrees_with_aten.__wrapped__
        monkeypatch.setattr(draws, "_agrees_with_aten", functools.cache(uncached))

        def compile_twice(eager):
            monkeypatch.setattr(draws, "_eager_trial", lambda x: eager(trial, x))
            state = torch.get_rng_state()
            imported = thunder.importer.import_graph(make_fx(lambda x: dropout(x))(normal(8)))
            torch.set_rng_state(state)
            executors = thunder.extend.resolve_executors(None)
            graphs = [thunder.CompiledGraph("graph", imported, executors) for _ in range(2)]
            assert torch.equal(torch.get_rng_state(), state)
            return torch_calls(graphs).keys()

        return compile_twice

    @staticmethod
    def like_cuda(kernels, threads, extra_draws=0):
        def eager(trial, x):
            with CudaDraws(kernels, threads):
                results = trial(x)
            torch.randn(extra_draws)
            return results

        return eager

    def test_equal_draws_go_to_kernels(self, kernels, drawers):
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Thunder leaves")
            assert drawers(self.like_cuda(kernels, THREADS)) == {RESERVE}

    @pytest.mark.parametrize(("threads", "extra_draws"), [(THREADS + 256, 0), (THREADS, 1)])
    def test_other_draws_warn_once_and_stay_atens(self, kernels, drawers, threads, extra_draws):
        with pytest.warns(UserWarning, match="leaves random numbers on cpu to PyTorch") as caught:
            calls = drawers(self.like_cuda(kernels, threads, extra_draws))
        assert sum("random numbers" in str(warning.message) for warning in caught) == 1
        assert calls == {"empty_strided", "thunder_rng::bernoulli_"}

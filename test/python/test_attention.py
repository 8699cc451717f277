"""Attention in the CPU's own kernel: `scaled_dot_product_attention` and `flex_attention`."""

import platform
import re

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import flex_attention as flex

import thunder
from support import callbacks, check, check_calls, fusions, leaf, normal, observe, torch_calls
from test_half_products import compile_for, terms  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")


def operands(batch, heads, queries, keys, depth, *, shared=None, make=normal, **options):
    rows = [(heads, queries), *[(shared or heads, keys)] * 2]
    return [make(batch, *each, depth, seed=seed, **options) for seed, each in enumerate(rows)]


def count_attention(graphs):
    return sum(graph.plans().count('style = "attention"') for graph in graphs)


SIZES = [(2, 3, 37, 37, 16), (1, 1, 300, 515, 40), (1, 2, 1, 70, 64), (3, 1, 9, 2, 3)]


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("cpu", ["", "x86-64-v3"])
def test_odd_sizes(monkeypatch, causal, cpu):
    if cpu and platform.machine() == "x86_64":
        compile_for(monkeypatch, cpu)

    def attend(groups):
        return [F.scaled_dot_product_attention(*each, is_causal=causal) for each in groups]

    assert count_attention(check(attend, [operands(*sizes) for sizes in SIZES])) == len(SIZES)


def test_sizes_may_change():
    def attend(q, k, v, mask):
        return F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)

    sizes = [(4, 6, 20, 33, 24), (3, 6, 700, 5, 8), (2, 6, 2, 400, 70)]
    calls = [(*operands(*each, shared=2), normal(*each[2:4], seed=9) > -1) for each in sizes]
    graphs = check_calls(attend, calls, dynamic=True)
    assert len(graphs) == count_attention(graphs) == 1


def test_a_cache_that_grows_keeps_the_kernel():
    def step(q, k, v, keys, values):
        return F.scaled_dot_product_attention(q, torch.cat([keys, k], 2), torch.cat([values, v], 2))

    calls = [(*operands(1, 2, 1, 1, 16), *operands(1, 2, 1, n, 16)[1:]) for n in (20, 21, 200)]
    assert count_attention(check_calls(step, calls)) == 2


def test_masks_and_queries_that_see_nothing():
    def attend(q, k, v, masks):
        return [F.scaled_dot_product_attention(q, k, v, mask, scale=0.3) for mask in masks]

    band = (torch.arange(50)[:, None] * 6 - torch.arange(300)).abs() < 20
    band[7] = band[16:32] = False
    padding = torch.arange(300) < torch.tensor([3, 200]).view(2, 1, 1, 1)
    masks = [band, padding, normal(2, 2, 300, 50, seed=5).mT, normal(1, 1, 50, 1, seed=6)]
    assert count_attention(check(attend, *operands(2, 2, 50, 300, 16), masks)) == len(masks)


def test_special_values_spread_as_in_eager():
    q, k, v = operands(1, 4, 20, 150, 16)
    q[0, 0, 3, 1], k[0, 1, 140, 0], v[0, 2, 9, 5] = torch.nan, torch.nan, torch.inf
    q[0, 3] *= 1e4
    assert count_attention(check(F.scaled_dot_product_attention, q, k, v, rtol=1e-3, atol=1e-3))


def test_masked_blocks_are_not_read():
    q, k, v = operands(1, 2, 3, 1024, 32)
    sees = (torch.arange(1024) < 100).expand(3, -1)
    want = F.scaled_dot_product_attention(q, k, v, sees)
    k[:, :, 512:] = v[:, :, 512:] = torch.nan
    torch.testing.assert_close(thunder.jit(F.scaled_dot_product_attention)(q, k, v, sees), want)


def test_one_query_over_a_cache_repeats_no_keys():
    def step(q, cache, mask):
        k, v = (each[:, :, None].expand(-1, -1, 3, -1, -1).flatten(1, 2) for each in cache)
        return F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).flatten(2)

    q, *cache = operands(1, 9, 1, 200, 64, shared=3)
    graphs = check(step, q, cache, (torch.arange(200) < 77)[None])
    assert len(fusions(graphs)) == count_attention(graphs) == 1
    assert "rows = 3" in graphs[0].plans()


def test_rotations_fuse_with_the_cache_write_and_with_attention():
    def step(x, projections, keys, values, position, cos, sin):
        def rotated(x):
            return x * cos + torch.cat([-x[..., 32:], x[..., :32]], -1) * sin

        q, k, v = (F.linear(x, each).view(1, -1, 1, 64) for each in projections)
        q, k = rotated(q), rotated(k)
        keys.index_copy_(2, position, k)
        values.index_copy_(2, position, v)
        sees = torch.arange(40)[None] <= position
        return F.scaled_dot_product_attention(q, keys, values, sees, enable_gqa=True)

    projections = [normal(64 * heads, 48, seed=seed) / 7 for seed, heads in enumerate((4, 2, 2))]
    _, *cache = operands(1, 2, 1, 40, 64)
    given = normal(1, 48), projections, *cache, torch.tensor([17]), *normal(2, 64, seed=5)
    plans = check(step, *given, rtol=1e-5, atol=1e-5)[0].plans().split("kernel ")
    styles = {re.search(r'style = "(\w+)"', plan)[1] for plan in plans if "neg(" in plan}
    assert styles == {"attention", "serial"}


def test_the_gradient_uses_our_statistics():
    def attend(q, k, v, mask):
        causal = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return causal, F.scaled_dot_product_attention(q, k, v, mask)

    mask = normal(70, 150, seed=4) > 0
    mask[5] = False
    given = operands(2, 2, 70, 150, 32, make=leaf)
    graphs = check(attend, *given, mask, grad=True, rtol=1e-5, atol=1e-5)
    assert count_attention(graphs) == 8


@pytest.mark.parametrize("dynamic", [False, True])
def test_gradients_of_grouped_heads_at_odd_sizes(dynamic):
    def attend(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True, scale=0.2)

    sizes = [(4, 6, 37, 300, 20), (3, 6, 290, 41, 28)]
    calls = [operands(*each, shared=2, make=leaf) for each in sizes]
    graphs = check_calls(attend, calls, grad=True, dynamic=dynamic, rtol=1e-5, atol=1e-5)
    assert count_attention(graphs) == (4 if dynamic else 8)


# One head is shared among the threads, and 203 queries meet the keys in two turns.
@pytest.mark.parametrize("sizes", [(1, 1, 421, 20), (2, 4, 203, 32), (3, 1, 2, 3)], ids=str)
def test_self_attention_gets_its_gradients_from_one_kernel(sizes):
    def attend(q, k, v, bias):
        causal = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return causal, F.scaled_dot_product_attention(q, k, v, bias)

    batch, heads, length, depth = sizes
    distance = torch.arange(length)[:, None] - torch.arange(length)
    hidden = (distance.abs() > 40) & (distance.abs() < 150)
    bias = normal(length, length, seed=4).masked_fill(hidden, -torch.inf)
    bias[1] = -torch.inf
    given = operands(batch, heads, length, length, depth, make=leaf)
    assert count_attention(check(attend, *given, bias, grad=True, rtol=1e-5, atol=1e-5)) == 4


def test_gradients_of_self_attention_at_changing_lengths():
    def attend(q, k, v):
        turned = torch.cat([-k[..., 12:], k[..., :12]], -1)
        return F.scaled_dot_product_attention(q + turned[:, :1], turned, v, enable_gqa=True)

    calls = [operands(2, 6, n, n, 24, shared=3, make=leaf) for n in (37, 4, 290)]
    graphs = check_calls(attend, calls, grad=True, dynamic=True, rtol=1e-5, atol=1e-5)
    assert count_attention(graphs) == 2


@pytest.mark.parametrize(("keys", "kernels"), [(150, 2), (151, 4)])
def test_gradients_of_bf16_err_no_more_than_eagers(terms, keys, kernels):  # noqa: F811
    def gradients(attend, given):
        return observe(lambda *each: attend(*each, is_causal=True), given, grad=True)["gradient"]

    given = operands(1, 3, 150, keys, 64, make=leaf, dtype=torch.bfloat16)
    sdpa = F.scaled_dot_product_attention
    with thunder.record_graphs() as graphs:
        got = gradients(
            thunder.jit(lambda *each, is_causal: sdpa(*each, is_causal=is_causal)), given
        )
    assert count_attention(graphs) == kernels
    exact = gradients(sdpa, [each.detach().double().requires_grad_() for each in given])
    for ours, eager, true in zip(got, gradients(sdpa, given), exact, strict=True):
        assert (ours - true).norm() <= 1.1 * (eager - true).norm()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_halves_err_no_more_than_eager(terms, dtype):  # noqa: F811
    def attend(groups):
        return [F.scaled_dot_product_attention(*each, is_causal=True) for each in groups]

    groups = [operands(*sizes, dtype=dtype) for sizes in SIZES]
    with thunder.record_graphs() as graphs:
        ours = torch.compile(attend, backend="thunder")(groups)
    exact = attend([[each.double() for each in group] for group in groups])
    for got, eager, want in zip(ours, attend(groups), exact, strict=True):
        assert got.dtype == dtype
        assert (got - want).norm() <= 1.25 * (eager - want).norm()
    assert count_attention(graphs) == len(SIZES)
    assert ("terms = 2" in graphs[0].plans()) == (terms == 2 and dtype == torch.bfloat16)


def test_what_pytorch_keeps():
    name = "_scaled_dot_product_flash_attention_for_cpu"
    for given, reason in [
        (operands(1, 2, 5, 5, 8, dtype=torch.float64), "only f32, f16 and bf16 attention"),
        (operands(1, 2, 5, 1, 8), "needs several keys"),
    ]:
        graphs = check(F.scaled_dot_product_attention, *given, in_torch=[name], fused=False)
        assert reason in torch_calls(graphs)[name]


class TestFlex:
    def test_a_window_with_slopes_and_documents(self):
        slopes, documents = normal(4, seed=3), torch.arange(300) // 70

        def within(b, h, i, j):
            return (i >= j) & (i - j < 50) & (documents[i] == documents[j])

        def attend(q, k, v, blocks):
            def sloped(score, b, h, i, j):
                return torch.tanh(score / 5) * 5 + slopes[h] * (j - i) / 16 + b

            return flex.flex_attention(q, k, v, sloped, blocks, enable_gqa=True) * 2

        blocks = flex.create_block_mask(within, None, None, 300, 300, device="cpu")
        graphs = check(attend, *operands(2, 4, 300, 300, 16, shared=2), blocks)
        assert not callbacks(graphs)
        assert len(fusions(graphs)) == count_attention(graphs) == 1

    def test_shared_batches_and_other_sizes_of_values(self):
        def attend(q, k, v, blocks):
            return flex.flex_attention(q, k, v, block_mask=blocks, scale=0.5)

        q, k, _ = operands(3, 2, 40, 150, 16)
        blocks = flex.create_block_mask(lambda b, h, i, j: j < 4 * i - 20, 3, 1, 40, 150, "cpu")
        graphs = check(attend, q, k[:1], normal(1, 2, 150, 32, seed=2), blocks)
        assert count_attention(graphs) == 1

    def test_scores_of_halves_are_f32(self, monkeypatch):
        if platform.machine() == "x86_64":
            compile_for(monkeypatch, "x86-64-v3")

        def attend(q, k, v):
            return flex.flex_attention(q, k, v, lambda score, *_: score + 4096 - 4096)

        given = operands(1, 2, 30, 30, 16, dtype=torch.bfloat16)
        assert count_attention(check(attend, *given, rtol=1.6e-2, atol=1e-2)) == 1

    def test_sizes_may_change(self):
        def attend(q, k, v, bias):
            return flex.flex_attention(q, k, v, lambda score, b, h, i, j: score + bias[i - j])

        calls = [(*operands(2, 3, n, n, 16), normal(2 * n, seed=4)) for n in (20, 150)]
        assert count_attention(check_calls(attend, calls, dynamic=True)) == 1

    def test_positions_are_i64_and_constants_are_numbers(self):
        table = normal(2, 20, seed=4)

        def hashed(score, b, h, i, j):
            kept = (i * 1000003 + j) * 7919 % 5 != 0
            return torch.where(kept, score + table[0, j], torch.tensor(-9.0))

        graphs = check(
            lambda *given: flex.flex_attention(*given, hashed), *operands(1, 1, 20, 20, 16)
        )
        assert count_attention(graphs) == 1

    def test_it_exports(self):
        class Attends(torch.nn.Module):
            def forward(self, q):
                return flex.flex_attention(q, q, q, lambda score, b, h, i, j: score + (i - j))

        q = normal(1, 2, 20, 16)
        torch.testing.assert_close(thunder.export(Attends(), (q,))(q), Attends()(q))

    def test_a_bad_index_raises(self):
        def attend(q, k, v, bias):
            return flex.flex_attention(q, k, v, lambda score, b, h, i, j: score + bias[j])

        with pytest.raises(IndexError, match="out of bounds for dimension 0 with size 19"):
            thunder.jit(attend)(*operands(1, 1, 20, 20, 16), normal(19))

    def test_without_a_kernel_it_warns_and_says_why(self):
        def attend(q, k, v):
            return flex.flex_attention(q, k, v, lambda score, *_: torch.digamma(score.abs() + 1))

        with pytest.warns(thunder.UncompiledWarning, match="flex_attention .* all its scores"):
            graphs = check(attend, *operands(1, 1, 20, 20, 16), in_torch=["sort"], fused=None)
        assert callbacks(graphs) == ["flex_attention"]
        assert "a function of it calls aten::digamma" in graphs[0].trace()

    def test_its_trace_runs(self):
        def attend(q, k, v, bias):
            return flex.flex_attention(q, k, v, lambda score, b, h, i, j: score * bias[h, j])

        given = [*operands(1, 2, 20, 20, 16), normal(2, 20, seed=4)]
        scope = {}
        exec(check(attend, *given)[0].trace("simplify"), scope)
        torch.testing.assert_close(scope["computation"](*given)[0], attend(*given))

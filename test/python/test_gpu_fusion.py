"""What only the GPU's executor fuses, run on the emulator."""

import math
import re

import pytest
import torch
import torch.nn.functional as F

import support
import thunder
from support import assert_executors, check, check_calls, fusions, leaf, normal, torch_calls
from thunder.front.transforms import int4


@pytest.fixture(autouse=True)
def emulated(monkeypatch):
    monkeypatch.setenv("THUNDER_EMULATE_GPU", "1")
    monkeypatch.setenv("THUNDER_EMULATE_ORDER", "random")
    monkeypatch.setattr(support, "FUSION", "nvFusion")


def whole(*shape, seed=0, dtype=torch.float32):
    """Small integers, whose sums are the same in any order."""
    return (2 * normal(*shape, seed=seed)).round().to(dtype)


def test_a_few_long_running_sums():
    mask, x = whole(2, 130) > 0, whole(3, 70, 2)
    x[1, 40] = math.inf
    check(lambda mask, x: (mask.cumsum(-1), x.cumsum(1)), mask, x, rtol=0, atol=0)


# Products


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_narrow_products(dtype):
    def products(one, three, weight, turned, bias, batch):
        return (
            F.linear(one, weight, bias).relu(),
            torch.addmm(bias, three, turned, alpha=2, beta=3),
            weight @ three.T,
            weight @ one[0],
            three[:, None] @ batch,
        )

    shapes = [(1, 72), (3, 72), (20, 72), (72, 20), (20,), (3, 72, 16)]
    check(products, *(whole(*shape, seed=i, dtype=dtype) for i, shape in enumerate(shapes)))


@pytest.mark.parametrize("rows", [1, 3])
def test_narrow_products_read_quantized_weights(rows):
    def products(x, packed, scales, offsets, integers):
        weight = int4.dequantized(packed, scales, offsets).to(x.dtype)
        return F.linear(x, weight), x @ integers.t().to(x.dtype)

    packed = torch.randint(256, (96, 64), dtype=torch.uint8)
    x, scales, offsets = (whole(*it, dtype=torch.bfloat16) for it in [(rows, 128), *[(96, 4)] * 2])
    graphs = check(products, x, packed, scales, offsets, whole(96, 128, dtype=torch.int8))
    assert not re.search(r"out\d: \w+\[(96|128), \d", graphs[0].plans())


def test_a_narrow_product_adds_in_f32():
    x, weight = torch.ones(1, 4096, dtype=torch.bfloat16), torch.ones(5, 4096, dtype=torch.bfloat16)
    check(F.linear, x, weight, rtol=0, atol=0)


@pytest.mark.parametrize("rows", [1, 2, 4])
def test_a_decoder_layer(rows):
    def layer(x, scale, query, key, gate, up, down):
        h = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * scale
        x = x + F.linear(h, query) * F.linear(h, key).repeat(1, 1, 4)
        h = F.layer_norm(x, (64,))
        return x + F.linear(F.silu(F.linear(h, gate)) * F.linear(h, up), down)

    shapes = [(rows, 1, 64), (64,), (64, 64), (16, 64), (96, 64), (96, 64), (64, 96)]
    graphs = check(layer, *(normal(*shape, seed=i) / 8 for i, shape in enumerate(shapes)))
    assert len(fusions(graphs)) <= (4 if rows == 1 else 6)


def test_narrow_products_of_dynamic_sizes():
    calls = [(whole(1, k), whole(n, k, seed=1)) for n, k in [(12, 40), (7, 33), (9, 300)]]
    check_calls(lambda x, weight: F.linear(x, weight).abs(), calls, dynamic=True)


def test_a_wider_product_stays_with_the_library():
    x, weight = (whole(n, 16, dtype=torch.bfloat16) for n in (5, 8))
    graphs = check(
        lambda x, w: F.linear(x, w).relu(), x, weight, in_torch=["mm"], executors=["nvvm"]
    )
    assert "cuBLAS is at least as fast" in torch_calls(graphs)["mm"]


# Pooling

POOLS = {
    "overlapping": lambda x: F.max_pool2d(x, 3, 2, 1),
    "rectified": lambda x: F.max_pool2d(x.relu(), 3, 2, 1),
    "apart": lambda x: F.max_pool2d(x, 2, 3, ceil_mode=True),
    "dilated": lambda x: F.max_pool2d(x, (3, 2), (1, 2), (1, 0), (2, 1)),
    "in_depth": lambda x: F.max_pool3d(x[:, None].contiguous(), 2, (1, 2, 2), 1),
    "with_indices": lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True),
    "average": lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
    "adaptive": lambda x: F.adaptive_avg_pool2d(x, (4, 13)),
}


def image(height, width):
    """With ties, NaNs and a window of nothing but -inf."""
    x = whole(2, 8, height, width)
    x[0, 0, :4, :4] = -math.inf
    x[1, 1, 2, 3:5] = math.nan
    return x


@pytest.mark.parametrize("name", POOLS)
def test_pooling_and_its_gradient(name):
    def both_layouts(x, y):
        return POOLS[name](x), POOLS[name](y)

    last = image(8, 12).contiguous(memory_format=torch.channels_last)
    check(both_layouts, image(9, 10).requires_grad_(), last.requires_grad_(), grad=True)


def test_pooling_of_dynamic_sizes():
    calls = [(image(*sizes).requires_grad_(),) for sizes in [(9, 10), (12, 7)]]
    check_calls(POOLS["rectified"], calls, grad=True, dynamic=True)


def bytes_saved(fn, *args):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.nbytes), lambda t: t):
        result = torch.compile(fn, backend="thunder")(*args)
    return sum(saved), result


def test_a_maximum_saves_a_byte_for_each_window():
    saved, pooled = bytes_saved(POOLS["rectified"], leaf(2, 8, 9, 10))
    assert saved == pooled.numel()


@pytest.mark.parametrize("rectified", [False, True])
def test_taps_mean_the_same_in_pytorch(rectified):
    windows = [3, 2], [2, 1], [1, 1], [1, 2]

    def round_trip(x):
        values, taps = torch.ops.thunder.max_pool_with_taps(x, *windows, False, rectified)
        ones = torch.ones_like(values)
        return values, taps, torch.ops.thunder.max_pool_from_taps(ones, taps, *windows, x.shape)

    check(round_trip, image(9, 10))


# Norms


@pytest.mark.parametrize(
    "fn",
    [
        lambda x, w: F.layer_norm(x, (16,)) * (1 + w[:, None]),
        lambda x, w: F.silu(F.group_norm(x, 2, w, w)),
    ],
    ids=["modulated", "activated"],
)
def test_the_result_of_a_norm_is_not_saved(fn):
    x, w = leaf(3, 8, 16), leaf(8, seed=1)
    check(fn, x, w, grad=True)
    torch.compiler.reset()
    assert x.nbytes <= bytes_saved(fn, x, w)[0] < 2 * x.nbytes


@pytest.mark.parametrize("dynamic", [False, True])
def test_the_gradient_of_a_modulated_norm_is_one_kernel(dynamic):
    def fn(x, scale, shift):
        return F.layer_norm(x, x.shape[-1:]) * (1 + scale[:, None]) + shift[:, None]

    sizes = [(3, 70, 40), (2, 5, 36)][: 1 + dynamic]
    calls = [(leaf(b, t, d), leaf(b, d, seed=1), leaf(b, d, seed=2)) for b, t, d in sizes]
    calls = [[x.detach().double().requires_grad_() for x in call] for call in calls]
    assert len(fusions(check_calls(fn, calls, grad=True, dynamic=dynamic))) == 2


# Embeddings


def embedding_gradient(rows, padding=-1, by_frequency=False):
    backward = torch.ops.aten.embedding_dense_backward
    return lambda grad, ids: backward(grad, ids, rows, padding, by_frequency)


def skewed_ids(*shape, rows):
    """Most are one of the first few, and some rows have none."""
    uniform = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    return (rows * uniform**12).long()


@pytest.mark.parametrize(
    ("shape", "rows", "width"), [((1,), 1, 1), ((7, 9), 300, 5), ((2, 4500), 200, 4)]
)
def test_the_gradient_of_an_embedding(shape, rows, width):
    grad, ids = whole(*shape, width), skewed_ids(*shape, rows=rows)
    check(embedding_gradient(rows, padding=1), grad, ids, rtol=0, atol=0)


def test_an_embedding_scaled_by_frequency():
    check(embedding_gradient(9, by_frequency=True), normal(100, 8), skewed_ids(100, rows=9))


def test_a_tied_embedding_is_added_in_the_same_kernel():
    def tied(grad, ids, other):
        return embedding_gradient(40)(grad, ids) + other

    calls = [(whole(n, 8), skewed_ids(n, rows=40), whole(40, 8, seed=1)) for n in (70, 3, 600)]
    assert len(fusions(check_calls(tied, calls, dynamic=True))) == 1


def test_an_embedding_adds_in_f32_and_repeats_exactly(monkeypatch):
    grad, ids = normal(2100, 8, dtype=torch.bfloat16) + 1, skewed_ids(2100, rows=6)
    compiled = torch.compile(embedding_gradient(6), backend="thunder")
    with thunder.record_graphs() as graphs:
        first = compiled(grad, ids)
    assert_executors(graphs)
    torch.testing.assert_close(first, embedding_gradient(6)(grad.double(), ids).bfloat16())
    monkeypatch.setenv("THUNDER_EMULATE_ORDER", "reverse")
    assert torch.equal(compiled(grad, ids), first)


# Optimizers

OPTIMIZERS = {
    "adamw": lambda params: torch.optim.AdamW(params, foreach=True),
    "adam": lambda params: torch.optim.Adam(params, foreach=False),
    "sgd": lambda params: torch.optim.SGD(params, lr=0.1, momentum=0.9),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_step_is_a_few_launches(name):
    def train(compile_step):
        shapes = [(70, 64), (5,), (4099,), (70, 64), (2, 2100), (8,)]
        params = [normal(*shape, seed=i) for i, shape in enumerate(shapes)]
        # One that is not aligned takes the whole launch to single elements.
        params[0] = normal(70 * 64 + 1)[name == "sgd" :][: 70 * 64].view(70, 64)
        optimizer = OPTIMIZERS[name](params)
        compiled = compile_step(optimizer.step)
        for seed, step in enumerate([optimizer.step, compiled, compiled]):
            for param in params:
                param.grad = normal(*param.shape, seed=seed + 1)
            step()
        return params

    with thunder.record_graphs() as graphs:
        got = train(lambda step: torch.compile(step, backend="thunder"))
    torch.testing.assert_close(got, train(lambda step: step))
    assert_executors(graphs)
    assert len(fusions(graphs)) <= 2


def test_clipping_many_gradients():
    def clip(*grads):
        norm = torch.nn.utils.get_total_norm(grads, foreach=True)
        torch._foreach_mul_(grads, (1 / norm).clamp(max=1))
        return norm

    sizes = [40000, 40000, 20000] + [4104, 24] * 33
    graphs = check(clip, *(normal(size, seed=i) for i, size in enumerate(sizes)))
    assert len(fusions(graphs)) <= 6

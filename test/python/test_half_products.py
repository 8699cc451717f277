"""Products of f16 and bf16, and prologues. Small integers make every order of summation exact."""

import platform
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

import thunder
from support import check, check_calls, fusions
from test_products import SIZES, laid_out, multiply_pairs, styles_of, whole
from thunder import _C
from thunder.backend import gpu

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")

EXACT = {"rtol": 0, "atol": 0}


def compile_for(monkeypatch, cpu):
    configure = gpu.configure
    monkeypatch.setattr(gpu, "configure", lambda *args: (configure(*args)[0], f"cpu={cpu}"))


def schedule_with(monkeypatch, options="", cpu="x86-64-v3"):
    """Schedules each graph for `cpu`, and gives a list that collects their plans."""
    plans = []

    class Module(_C.Module):
        def run(self, pipeline):
            super().run(f"thunder-pipeline{{executors=cpu,torch cpu={cpu} until=outline}}")
            super().run(f"func.func(thunder-cpu-schedule{{threads=2 {options}}})")
            plans.append(self.plans())
            super().run(pipeline)

    monkeypatch.setattr(_C, "Module", Module)
    monkeypatch.setenv("THUNDER_CACHE_DIR", "off")
    return plans


def skip_without_pairs():
    if not {"AuthenticAMD", "avx512_bf16"} <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip("this processor is not given the instruction for pairs")


@pytest.fixture
def avx2(monkeypatch):
    """With matrix instructions, a host would leave larger products to its library."""
    compile_for(monkeypatch, "x86-64-v3")


@pytest.fixture(params=["widening", "pairs spelled out", "pairs"])
def terms(request, monkeypatch):
    """Of bf16 panels."""
    if request.param == "pairs":
        skip_without_pairs()
        return 2
    compile_for(monkeypatch, "x86-64-v3")
    if request.param == "widening":
        return 1
    schedule_with(monkeypatch, "bf16-terms=2")
    return 2


def assert_terms(graphs, terms):
    assert any("terms = 2" in graph.mlir("schedule") for graph in graphs) == (terms == 2)


def operands_at_odd_sizes(layouts, dtype):
    return [
        laid_out(whole(*shape, seed=k).to(dtype), layout)
        for m, k, n in SIZES
        for shape, layout in zip(((m, k), (k, n)), layouts, strict=True)
    ]


def exactly(*operands):
    """Eager's own kernels may round a partial sum."""
    if torch.compiler.is_compiling():
        return multiply_pairs(*operands)
    return [x.to(operands[0].dtype) for x in multiply_pairs(*(x.float() for x in operands))]


@pytest.mark.parametrize("layouts", ["nn", "nt", "tn", "tt", "ss"])
def test_bf16_in_every_layout_at_odd_sizes(terms, layouts):
    graphs = check(exactly, *operands_at_odd_sizes(layouts, torch.bfloat16), **EXACT)
    assert_terms(graphs, terms)


def test_f16_takes_every_style(avx2):
    operands = [x for layouts in ("nn", "tt") for x in operands_at_odd_sizes(layouts, torch.half)]
    assert styles_of(check(exactly, *operands, **EXACT)) == {"panels", "streams", "dots"}


@pytest.mark.parametrize("layouts", ["nn", "nt", "tn"])
@pytest.mark.parametrize("first_rows", [3, 90])
def test_sizes_may_change_far_from_the_first_ones(terms, layouts, first_rows):
    sizes = [(first_rows, 200, 300), (2, 3, 5), (1700, 21, 33), (7, 701, 1100), (49, 258, 17)]
    calls = [
        (
            laid_out(whole(m, k).bfloat16(), layouts[0]),
            laid_out(whole(k, n, seed=1).bfloat16(), layouts[1]),
        )
        for m, k, n in sizes
    ]
    assert len(check_calls(exactly, calls, dynamic=True, **EXACT)) == 1


def test_the_missing_term_of_an_odd_depth_spreads_no_nan(terms):
    a, b = whole(40, 14).bfloat16(), whole(14, 50, seed=1).bfloat16()
    a[:, 13], b[13] = torch.nan, torch.inf
    a[6, 12], b[12, 18] = torch.inf, torch.nan
    check(exactly, a[:, :13], b[:13], laid_out(a, "t")[:, :13], laid_out(b, "t")[:13])


def test_a_layer_rounds_once_and_trains(terms):
    def layer(x, weight, bias, residual):
        return F.relu(F.linear(x, weight, bias)) + residual

    args = [whole(3, 20, 12), whole(100, 12, seed=1), whole(100), whole(3, 20, 100, seed=2)]
    graphs = check(layer, *(t.bfloat16().requires_grad_() for t in args), grad=True)
    assert len(fusions(graphs[:1])) == 1


def scaled_bytes(x, weight, scales):
    return F.linear(x, weight.to(x.dtype)) * scales


def scaled_groups(x, weight, scales):
    groups = (weight.unflatten(1, (scales.size(1), -1)) - 1).to(x.dtype)
    return F.linear(x, (groups * scales[..., None]).flatten(1))


@pytest.mark.parametrize("rows", [1, 3, 150])
@pytest.mark.parametrize("layout", ["n", "t"])
def test_a_cast_of_the_weights_never_reaches_memory(terms, rows, layout):
    x, weight = whole(rows, 45).sign().bfloat16(), laid_out(whole(301, 45).char(), layout)
    graphs = check(scaled_bytes, x, weight, whole(301).bfloat16(), **EXACT)
    assert len(fusions(graphs)) == 1


@pytest.mark.parametrize("rows", [1, 150])
@pytest.mark.parametrize(("groups", "length"), [(3, 32), (2, 16), (5, 7)])
def test_groups_of_weights_may_share_a_scale(terms, rows, groups, length):
    x, weight = whole(rows, groups * length).sign(), whole(70, groups * length, seed=1).sign()
    scales = whole(70, groups).sign()
    graphs = check(scaled_groups, x.bfloat16(), weight.char(), scales.bfloat16(), **EXACT)
    # A vector would have to gather the scales of groups that short.
    assert len(fusions(graphs)) == 1 or length == 7


def test_a_prologue_gives_nothing_past_the_depth(avx2):
    def shifted(x, weight):
        return F.linear(x, weight.float() + torch.inf)

    for rows in (1, 40):
        assert len(fusions(check(shifted, whole(rows, 37).abs() + 1, whole(90, 37).char()))) == 1


def test_autocast_rounds_weights_on_their_way_in(terms):
    def layer(x, weight):
        with torch.autocast("cpu", torch.bfloat16):
            return F.linear(x, weight)

    # A bf16 has no room for the added term.
    weight = whole(200, 60).sign() * (1 + 2**-10)
    assert len(fusions(check(layer, whole(2, 60).bfloat16(), weight, **EXACT))) == 1


def test_freezing_still_applies_a_mask_once():
    class Masked(torch.nn.Linear):
        def forward(self, x):
            return x * (self.weight * self.mask).sum(0)

    layer, x = Masked(8, 4), whole(8)
    layer.register_buffer("mask", whole(4, 8) > 0)
    with torch.no_grad(), thunder.record_graphs() as graphs:
        got = torch.compile(layer, backend="thunder", options={"freeze": True})(x)
    torch.testing.assert_close(got, layer(x))
    assert "thunder.invoke" in graphs[0].mlir()


def test_freezing_leaves_quantized_weights_small(avx2):
    class Layer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(whole(300, 64).char(), requires_grad=False)

        def forward(self, x):
            return F.linear(x, self.weight.to(x.dtype))

    layer, x = Layer(), whole(1, 64).sign().bfloat16()
    with torch.no_grad(), thunder.record_graphs() as graphs:
        got = torch.compile(layer, backend="thunder", options={"freeze": True})(x)
    torch.testing.assert_close(got, layer(x), **EXACT)
    assert len(fusions(graphs)) == 1
    assert "invoke" not in graphs[0].mlir()


def test_every_nan_survives_rounding():
    def scale(halves, singles):
        rows = singles.view(-1, 64)
        product = rows[:40] @ rows[40:80].T
        return halves * 3 - halves / halves, (singles * halves).bfloat16(), product.bfloat16()

    halves = torch.arange(-(2**15), 2**15).short().view(torch.bfloat16)
    # Rounding these as numbers would give a zero and an infinity.
    singles = torch.tensor([0x7FFFFFFF, 0x7F800001] * 2**15, dtype=torch.int32).view(torch.float32)
    assert fusions(check(scale, halves, singles, **EXACT))

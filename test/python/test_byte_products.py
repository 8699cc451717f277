"""Products of int8, which are exact."""

import platform
from pathlib import Path

import pytest
import torch

from support import check, check_calls, needs_torch
from test_half_products import compile_for, schedule_with
from test_products import SIZES, laid_out

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")


def integers(*shape, dtype=torch.int8, seed=0):
    limits, generator = torch.iinfo(dtype), torch.Generator().manual_seed(seed)
    return torch.randint(limits.min, limits.max + 1, shape, generator=generator).to(dtype)


@pytest.fixture(params=["widening", "pairs", "quads spelled out", "quads"])
def terms(request, monkeypatch):
    if request.param == "quads":
        flags = set(Path("/proc/cpuinfo").read_text().split())
        if "avx512_vnni" not in flags or {"GenuineIntel", "avx512_bf16"} <= flags:
            pytest.skip("this processor lacks VNNI, or may have matrix instructions")
        return 4
    compile_for(monkeypatch, "x86-64-v3")
    count = {"widening": 1, "pairs": 2, "quads spelled out": 4}[request.param]
    schedule_with(monkeypatch, f"int8-terms={count}")
    return count


def multiply(*operands):
    pairs = zip(operands[::2], operands[1::2], strict=True)
    if torch.compiler.is_compiling():
        return [torch._int_mm(a, b) for a, b in pairs]
    return [a.int() @ b.int() for a, b in pairs]


@pytest.mark.parametrize("layouts", ["nn", "nt", "tn"])
def test_every_layout_at_odd_sizes(terms, layouts):
    operands = [
        laid_out(integers(*shape, seed=k), layout)
        for m, k, n in [*SIZES[1:], (1, 132, 70)]
        for shape, layout in zip(((m, k), (k, n)), layouts, strict=True)
    ]
    plans = check(multiply, *operands)[0].plans()
    assert (f"terms = {terms}" in plans) == (terms > 1)


@needs_torch((2, 13), "`_int_mm` takes no unsigned factor")
def test_unsigned_activations_of_changing_sizes(terms):
    sizes = [(40, 64, 100), (2, 7, 5), (150, 1301, 70)]
    calls = [(integers(m, k, dtype=torch.uint8), integers(n, k, seed=1).t()) for m, k, n in sizes]
    check_calls(multiply, calls, dynamic=True)


def test_the_extremes_do_not_saturate(terms):
    a = torch.tensor([-128, 127], dtype=torch.int8).repeat(10)[:, None].repeat(1, 512)
    check(multiply, a, a.t(), a[:1], a.t())

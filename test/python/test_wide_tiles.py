"""The schedules of Intel cores with AVX-512, compiled for AVX2 so that any host runs them."""

import platform

import pytest
import torch
import torch.nn.functional as F

from support import check, check_calls
from test_half_products import EXACT, compile_for, schedule_with
from test_products import laid_out, whole

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")


@pytest.fixture(autouse=True)
def schedules(monkeypatch):
    compile_for(monkeypatch, "x86-64-v3")
    plans = schedule_with(monkeypatch, cpu="icelake-server")
    yield
    chosen = "\n".join(plans).splitlines()
    assert any("lanes = 64" in each and "spread = 1" in each for each in chosen)


@pytest.mark.parametrize("layouts", ["nn", "nt", "tn", "tt"])
@pytest.mark.parametrize("dynamic", [False, True])
def test_every_layout_at_odd_sizes(layouts, dynamic):
    sizes = [(251, 700, 445), (2, 3, 5), (1000, 9, 70), (49, 258, 17)][: 4 if dynamic else 1]
    calls = [
        (laid_out(whole(m, k), layouts[0]), laid_out(whole(k, n, seed=1), layouts[1]), whole(n))
        for m, k, n in sizes
    ]

    def layer(a, b, c):
        return (a @ b + c).relu(), (a @ b).bfloat16().mT.contiguous()

    check_calls(layer, calls, dynamic=dynamic, **EXACT)


def test_a_convolution_and_its_gradients():
    given = (whole(3, 64, 11, 9), whole(128, 64, 3, 3, seed=1))
    given = [each.to(memory_format=torch.channels_last).requires_grad_() for each in given]
    check(lambda x, w: F.conv2d(x, w, padding=1), *given, grad=True, rtol=1e-5, atol=1e-3)

"""The tools and the module paths that Lightning Thunder's scripts use, and those that we lack."""

import importlib
import io
import re
import runpy
import time
from pathlib import Path

import pytest
import torch

import thunder
from support import assert_executors, leaf, normal
from thunder import _missing
from thunder.dev_utils.benchmark import benchmark, benchmark_n
from thunder.dynamo import report, thunder_optimize, thunder_profile

PAGE = (Path(__file__).parents[2] / "docs/using/lightning-thunder.md").read_text()


@pytest.mark.parametrize("path", _missing.ADVICE)
def test_a_name_that_we_lack_raises_with_its_advice(path):
    holder, _, name = f"thunder.{path}".rpartition(".")
    advice = re.escape(_missing.ADVICE[path])
    module = importlib.import_module(holder)
    assert not hasattr(module, name)
    with pytest.raises(AttributeError, match=advice):
        getattr(module, name)
    with pytest.raises(ImportError, match=advice):
        exec(f"from {holder} import {name}")
    if hasattr(module, "__path__"):
        with pytest.raises(ModuleNotFoundError, match=advice):
            importlib.import_module(f"{holder}.{name}")
    assert f"`{path}`" in PAGE


def test_the_paths_of_recipes_and_transforms():
    from thunder.recipes.base import BaseRecipe
    from thunder.recipes.hf_transformers import HFTransformers
    from thunder.transforms.prune_prologue_checks import PrunePrologueChecks
    from thunder.transforms.qlora import LORATransform

    assert (BaseRecipe, HFTransformers) == (
        thunder.recipes.BaseRecipe,
        thunder.recipes.HFTransformers,
    )
    assert {PrunePrologueChecks, LORATransform} <= set(
        map(vars(thunder.transforms).get, thunder.transforms.__all__[:-3])
    )
    assert {"ddp", "fsdp", "fp8"} <= set(thunder.plugins.get_plugin_names())
    listed = ["custom_op", "triton", "fa3", "cudnn_layernorm", "transformer_engine", "cpu"]
    with thunder.record_graphs() as graphs:
        thunder.jit(torch.exp, executors=listed)(normal(3))
    assert_executors(graphs)


def test_benchmark_gives_the_mean_after_as_many_warm_ups(monkeypatch):
    now, calls = [0.0], []

    def tick(x, *, seconds):
        calls.append(x)
        now[0] += seconds

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    assert benchmark_n(3, tick, "x", seconds=0.5, device="cpu") == 500
    assert benchmark(tick, "y", seconds=0.25) == 250
    assert calls == ["x"] * 6 + ["y"] * 20
    with pytest.raises(ValueError, match="at least 1"):
        benchmark_n(0, tick)


def test_only_the_graphs_that_ran_often_are_optimized():
    def fn(x, is_rare):
        return x.cos() + 1 if is_rare else x.sin() + 1

    profiled, x = thunder_profile(fn), leaf(4)
    with thunder.record_graphs() as graphs:
        for is_rare in (False, True, False):
            profiled(x, is_rare)
        assert not graphs
        optimized = thunder_optimize(profiled)
        for is_rare in (False, True):
            torch.testing.assert_close(optimized(x, is_rare), fn(x, is_rare))
        assert [graph.name for graph in graphs] == ["computation", "backward_fn"]
        torch.testing.assert_close(optimized(leaf(9), False), fn(leaf(9), False))
    assert "sin" in graphs[0].trace()
    assert_executors(graphs)
    with pytest.raises(AssertionError, match="used up"):
        profiled(x, False)


def test_a_benchmark_report_saves_what_differs_and_what_fails(tmp_path, monkeypatch):
    from thunder.tools.reports import benchmark_report

    # Inductor would take seconds to start.
    peer = thunder.dynamo.benchmark_utils.TorchEagerSpecification
    monkeypatch.setattr(benchmark_report, "TorchInductorSpecification", peer)

    def saved(folder, **settings):
        text = io.StringIO()
        report.thunderfx_benchmark_report(torch.sin, tmp_path / folder, stream=text, **settings)(
            normal(3)
        )
        return text.getvalue(), sorted(
            str(x.relative_to(tmp_path / folder)) for x in (tmp_path / folder).rglob("*.py")
        )

    text, scripts = saved("close", time_atol=1e6)
    assert re.search(r"graph0_thunder_0 forward by \w+: Thunder [\d.]+ ms", text)
    assert scripts == []
    _, scripts = saved("apart", time_rtol=0.0)
    stem = "graph0/graph0_thunder_0_{}_WallTimeWithMemoryUsage_benchmark.py"
    assert scripts == [stem.format("thunder"), stem.format("torcheager")]
    runpy.run_path(str(tmp_path / "apart" / scripts[0]))
    _, scripts = saved("failing", torch_compile_backend="none", executors=["torchcompile"])
    assert scripts == ["failed/graph0_thunder_0_thunder_repro.py"]

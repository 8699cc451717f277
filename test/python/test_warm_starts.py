"""A warm start skips Dynamo, and never at the price of a stale result.

A new `thunder.jit` after `torch.compiler.reset()` knows only what is on the disk.
"""

import copy
import dataclasses
import gc
import logging
import os
import runpy
import subprocess
import sys
import weakref

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn
from torch.autograd import forward_ad
from torch.testing import assert_close

import thunder
from support import assert_executors, assert_same, fusions, leaf, needs_torch, normal, observe
from thunder.backend import ledger

pytestmark = needs_torch((2, 16), "no frame is stored")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("THUNDER_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(ledger, "_said", set())


def started(fn, *args, grad=False, **settings):
    """A new compilation of `fn`, once it has given what eager gives from our kernels."""
    torch.compiler.reset()
    compiled = thunder.jit(fn, **settings)
    with thunder.record_graphs() as graphs:
        got, want = (observe(it, copy.deepcopy(args), grad=grad) for it in (compiled, fn))
    assert_same(got, want)
    assert_executors(graphs)
    return compiled


def was_traced(compiled):
    return thunder.compile_stats(compiled).seconds["dynamo"] > 0


def traces(fn, *args, **settings):
    return was_traced(started(fn, *args, **settings))


def layer(x, weight):
    return F.layer_norm(x * weight, (8,)).tanh()


@pytest.mark.parametrize("cache", ["constant values", "symbolic values", "no caching"])
def test_a_training_step_starts_warm_in_each_cache_mode(cache):
    cold, warm = (started(layer, leaf(4, 8), leaf(8), grad=True, cache=cache) for _ in range(2))
    assert all(thunder.compile_stats(cold).seconds.values())
    stats = thunder.compile_stats(warm)
    assert {phase for phase, took in stats.seconds.items() if took} == {"codegen", "cache"}
    assert not stats.uncached
    for read in (thunder.last_traces, thunder.last_backward_traces):
        assert str(read(warm)[0]) == str(read(cold)[0])
    assert "check_tensor" in str(thunder.last_prologue_traces(warm)[0])
    assert "guard(" in str(thunder.last_prologue_traces(warm)[0])
    warm(leaf(4, 8), leaf(8))
    assert (stats.calls, stats.cache_misses) == (2, 2 if cache == "no caching" else 1)


def test_a_warm_function_saves_a_reproducer_and_dies_with_its_programs(tmp_path):
    cold, warm = (started(layer, normal(4, 8), normal(8)) for _ in range(2))
    assert not was_traced(warm)
    [one], [other] = (it.save_reproducer_to_folder(tmp_path / str(id(it))) for it in (cold, warm))
    assert one.read_text() == other.read_text()
    graph = weakref.ref(thunder.compile_stats(warm).last_call.subgraphs.popitem()[0].forward)
    del warm
    gc.collect()
    gc.collect()
    assert graph() is None


SCALE = 2.0


def helper(x):
    return x.sin()


class Model(nn.Module):
    offset = 1.0

    def __init__(self):
        super().__init__()
        self.norm, self.power, self.steps = nn.LayerNorm(4), 2, {"a": 3.0, "b": 5.0}
        self.first = self.second = Step()

    @property
    def shift(self):
        return 0.5

    def forward(self, x):
        x = F.silu(helper(self.norm(x))) * SCALE + self.offset + self.shift
        for step in self.steps.values():
            x = x.cos() * step
        return self.first.take(x) ** self.power + (self.first is self.second)


class Step:
    def take(self, x, by=1.0):
        return x + by


def doubled(_module, _args, result):
    return result * 2


CHANGES = {
    "a global": lambda patch, model: patch.setitem(globals(), "SCALE", 3.0),
    "a function": lambda patch, model: patch.setitem(globals(), "helper", lambda x: x.tanh()),
    "an attribute": lambda patch, model: patch.setattr(model, "power", 1),
    "a class's attribute": lambda patch, model: patch.setattr(Model, "offset", 4.0),
    "a property": lambda patch, model: patch.setattr(Model, "shift", property(lambda _: 2.5)),
    "a method": lambda patch, model: patch.setattr(Step, "take", lambda _, x: x - 3),
    "a default": lambda patch, model: patch.setattr(Step.take, "__defaults__", (7.0,)),
    "an identity": lambda patch, model: patch.setattr(model, "second", Step()),
    "the order of keys": lambda patch, model: patch.setattr(model, "steps", {"b": 5.0, "a": 3.0}),
    "a hook": lambda patch, model: model.norm.register_forward_hook(doubled),
    "a layer of PyTorch's": lambda patch, model: patch.setattr(nn.LayerNorm, "forward", Step.take),
    "a function of PyTorch's": lambda patch, model: patch.setattr(F, "silu", torch.tanh),
    "a method of tensors": lambda patch, model: patch.setattr(
        torch.Tensor, "cos", lambda x: x.sin(), raising=False
    ),
}


@pytest.mark.parametrize("change", CHANGES)
@torch.no_grad()
def test_a_change_between_starts_is_traced(change, monkeypatch):
    x, model = normal(3, 4), Model()
    assert [traces(Model(), x) for _ in range(2)] == [True, False]
    CHANGES[change](monkeypatch, model)
    assert traces(model, x)


@torch.no_grad()
def test_the_guards_of_a_warm_function_watch_later_calls():
    x, model = normal(3, 4), Model()
    started(Model(), x)
    compiled = started(model, x)
    assert not was_traced(compiled)
    model.power = 1
    assert_close(compiled(x), model(x))
    with nn.modules.module.register_module_forward_hook(lambda it, _, y: y + (it is model.norm)):
        assert_close(compiled(x), model(x))
    assert thunder.cache_misses(compiled) == 3


def test_sizes_dtypes_settings_and_options_are_told_apart():
    def first_six(x):
        return x[:6].sum(0) * 2

    symbolic = {"cache": "symbolic values"}
    assert [traces(first_six, normal(n, 3), **symbolic) for n in (9, 8, 4)] == [True, False, True]
    assert traces(first_six, normal(9, 3).double(), **symbolic)
    assert traces(first_six, normal(3, 9).t(), **symbolic)
    assert traces(first_six, normal(9, 3), fullgraph=True, **symbolic)
    assert traces(first_six, normal(9, 3), executors=["cpu"], **symbolic)
    with torch.autocast("cpu"):
        assert traces(first_six, normal(9, 3), **symbolic)


def test_a_write_is_stored_and_an_overlap_does_not_find_it():
    def update(a, b):
        return a.add_(1) * b

    assert [traces(update, normal(8), normal(8)) for _ in range(2)] == [True, False]
    for start, is_traced in [(2, True), (2, False), (1, True)]:
        torch.compiler.reset()
        got, want, compiled = normal(10), normal(10), thunder.jit(update)
        assert_close(
            *(fn(x[:8], x[start : start + 8]) for fn, x in [(compiled, got), (update, want)])
        )
        assert_close(got, want)
        assert was_traced(compiled) == is_traced


TEACHER = nn.Linear(4, 4)


@torch.no_grad()
def test_a_global_that_was_an_argument_too_is_told_from_one_that_is_not():
    def distil(student, x):
        return (student(x) - TEACHER(x)).exp()

    for student, is_traced in [(TEACHER, True), (TEACHER, False), (nn.Linear(4, 4), True)]:
        torch.compiler.reset()
        compiled = thunder.jit(distil)
        with thunder.record_graphs() as graphs:
            assert_close(compiled(student, normal(3, 4)), distil(student, normal(3, 4)))
        assert fusions(graphs)
        assert was_traced(compiled) == is_traced


@pytest.mark.filterwarnings("ignore::thunder.UncompiledWarning")
@torch.no_grad()
def test_a_module_may_be_built_in_compiled_code():
    class Scaling(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.ones(4))

    started(lambda x: (x.sin() * Scaling().weight).cos(), normal(4))


def test_a_package_that_the_function_imports_first_is_named(tmp_path, monkeypatch):
    def late(x):
        import imported_late

        return x.sin() * imported_late.GAIN

    (tmp_path / "imported_late.py").write_text("GAIN = 2.0")
    monkeypatch.syspath_prepend(tmp_path)
    [reason] = thunder.compile_stats(started(late, normal(4))).uncached
    assert "the first to import imported_late" in reason
    assert [traces(late, normal(4)) for _ in range(2)] == [True, False]


def test_a_warm_function_still_sees_tangents():
    warm = [started(helper, normal(4)) for _ in range(2)][1]
    assert not was_traced(warm)
    with forward_ad.dual_level():
        with pytest.warns(match="forward-mode"):
            result = warm(forward_ad.make_dual(normal(4), torch.ones(4)))
        assert_close(forward_ad.unpack_dual(result).tangent, normal(4).cos())


@torch.compiler.assume_constant_result
def scale():
    return float(os.environ["SCALE"])


def test_a_result_that_is_assumed_constant_is_computed_again(monkeypatch):
    for value, is_traced in (("2", True), ("2", False), ("3", True)):
        monkeypatch.setenv("SCALE", value)
        assert traces(lambda x: x.sin() * scale(), normal(4)) == is_traced


def test_graph_breaks_start_warm_and_a_later_part_is_traced_alone(monkeypatch):
    shift = 0.5

    def broken(x):
        with torch.no_grad():
            y = x.sin()
            torch._dynamo.graph_break()
            y = y.cos() * SCALE
            torch._dynamo.graph_break()
            y = y + x
        return (x * y + shift).tanh()

    assert [traces(broken, leaf(4), grad=True) for _ in range(2)] == [True, False]
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert [traces(broken, leaf(4), grad=True) for _ in range(2)] == [True, False]


opaque = torch.compiler.allow_in_graph(lambda x: x.sin())
NAMES = {"a", "b"}


@dataclasses.dataclass
class Settings:
    gain: float = 2.0


@torch.compiler.assume_constant_result
def settings():
    return Settings()


REFUSED = {
    "it goes through a set": lambda x: x.sin() * len([ord(name) for name in NAMES]),
    "settings has a constant result": lambda x: x.sin() * settings().gain,
    "it calls hash": lambda x: x.sin() + hash("a") % 7,
    "whose code the cache cannot watch": lambda x: opaque(x) + 1,
    "it keeps the id of an object": lambda x: x.sin() + id(Step),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_is_not_cached_is_said_once_and_only_with_the_cache_on(reason, caplog, monkeypatch):
    with caplog.at_level(logging.WARNING, "thunder.cache"):
        for _ in range(2):
            compiled = started(REFUSED[reason], normal(4))
            assert was_traced(compiled)
            assert any(reason in each for each in thunder.compile_stats(compiled).uncached)
    assert caplog.text.count(reason) == 1
    monkeypatch.setenv("THUNDER_CACHE_DIR", "off")
    assert not thunder.compile_stats(started(REFUSED[reason], normal(4))).uncached


@pytest.mark.parametrize("plugins", [None, "quantize-int4"])
def test_generation_starts_warm_with_tied_weights(plugins):
    config = transformers.LlamaConfig(
        hidden_size=32,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        vocab_size=64,
        tie_word_embeddings=True,
    )
    ids, settings = torch.arange(5)[None], {"max_new_tokens": 3, "min_new_tokens": 3}
    for is_traced in (True, False):
        torch.compiler.reset()
        model = transformers.LlamaForCausalLM(config).eval()
        compiled = thunder.compile(model, plugins=plugins)
        with thunder.record_graphs() as graphs:
            assert torch.equal(compiled.generate(ids, **settings), model.generate(ids, **settings))
        assert len(graphs) == 2
        assert all(fusions([graph]) for graph in graphs)
        assert (was_traced(compiled), thunder.compile_stats(compiled).uncached) == (is_traced, [])


SCRIPT = """
import thunder, torch

class Model(torch.nn.Module):
    def forward(self, x):
        return x.sin() * 2

compiled, x = thunder.jit(Model()), torch.randn(4)
with thunder.record_graphs() as graphs:
    torch.testing.assert_close(compiled(x), Model()(x))
assert any(op.executor == "cpu" for op in graphs[0].operations())
print(thunder.compile_stats(compiled).seconds["dynamo"] > 0)
"""


def test_another_process_starts_warm(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    runs = (subprocess.check_output([sys.executable, script], text=True) for _ in range(2))
    assert [run.strip() for run in runs] == ["True", "False"]


def test_an_edited_file_is_traced_again(tmp_path, capsys):
    script = tmp_path / "script.py"
    for factor in "223":
        script.write_text(SCRIPT.replace("* 2", f"* {factor}"))
        runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.split() == ["True", "False", "True"]

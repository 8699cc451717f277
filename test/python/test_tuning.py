"""`mode="max-autotune"`. The clocks are made up, so no test depends on the machine's load."""

import dataclasses
import itertools
import json
import os
import runpy
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F

import thunder
from support import EMULATED, FUSION, assert_executors, leaf, normal
from thunder.backend.cache.store import current_store
from thunder.backend.tuning import clocks, search, tuner, winners
from thunder.backend.tuning.kernels import Kernel
from thunder.dynamo import thunderfx
from thunder.plugins import MaxAutotune
from thunder.transforms import CUDAGraphTransform

pytestmark = pytest.mark.skipif(EMULATED, reason="the emulator times nothing")


class Bench:
    """Gives each kernel its first two candidates, and says how long a schedule takes."""

    def __init__(self, monkeypatch):
        self.kernels = []
        self.readings = 0
        self.seconds = self.second_is_fastest
        self.cold_seconds = lambda program: 1.0
        compile, start = Kernel.compile, search.Search.__init__

        def tagged(kernel, schedule):
            program = compile(kernel, schedule)
            program.number = [kernel.schedule, *kernel.candidates].index(schedule)
            return program

        def shortened(own, kernel, tuning):
            self.kernels.append(kernel)
            start(own, dataclasses.replace(kernel, candidates=kernel.candidates[:2]), tuning)
            own._untried = lambda best: []

        def warm(run, prepare):
            self.readings += 1
            prepare()
            run()
            return self.seconds(*run.args)

        def cold(run, prepare):
            return self.cold_seconds(*run.args)

        monkeypatch.setattr(Kernel, "compile", tagged)
        monkeypatch.setattr(search.Search, "__init__", shortened)
        monkeypatch.setattr(clocks, "clocks_for", lambda device: [warm, cold])

    @staticmethod
    def second_is_fastest(program):
        return {0: 1.0, 1: 0.8, 2: 0.5}[program.number]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("THUNDER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def bench(monkeypatch):
    return Bench(monkeypatch)


def centered(x):
    return x - x.mean(1, keepdim=True)


def tuned(fn=centered, args=None, **options):
    """The graph of a new compilation, whose result is eager's."""
    torch.compiler.reset()
    args = args or (normal(8, 300),)
    compiled = torch.compile(fn, backend="thunder", options={"mode": "max-autotune", **options})
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(compiled(*args), fn(*args))
    assert_executors(graphs)
    return graphs[0]


def test_the_winner_is_what_runs_and_what_every_view_shows(bench):
    graph = tuned()
    [tuning], [kernel] = graph.tuning, bench.kernels
    assert (tuning.schedule, tuning.speedup, tuning.timed) == (kernel.candidates[1], 2, 2)
    assert f"schedule {tuning.schedule}" in graph.plans("cpuFusion0")
    assert f"# Tuned cpuFusion0: {tuning.schedule}, 2.00x" in graph.trace()
    assert "Tuned" not in graph.trace("fuse")
    opt = os.path.join(os.path.dirname(thunder._C.__file__), "../../bin/thunder-opt")
    command = [opt, "--run-reproducer"]
    rerun = subprocess.run(command, input=graph.reproducer(), capture_output=True, text=True)
    assert f"schedule {tuning.schedule}" in thunder._C.Module(rerun.stdout).plans()


def test_a_script_keeps_the_winners_without_the_cache(bench, tmp_path, monkeypatch):
    compiled = thunder.jit(centered, max_autotune=True)
    compiled(normal(8, 300))
    [script], readings = compiled.save_reproducer_to_folder(tmp_path), bench.readings
    monkeypatch.setenv("THUNDER_CACHE_DIR", "off")
    monkeypatch.setattr(sys, "argv", [str(script)])
    with thunder.record_graphs() as graphs:
        runpy.run_path(str(script), run_name="__main__")
    assert f"schedule {bench.kernels[0].candidates[1]}" in graphs[0].plans()
    assert bench.readings == readings


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ('{style = "rows", lane = 4}', "unknown key 'lane'"),
        ('{style = "elementwise"}', "the style has no reductions"),
        ("{}} until=fuse {{}", "schedules must map kernels' keys to text"),
    ],
)
def test_a_bad_given_schedule_raises(schedule, message):
    with thunder.record_graphs() as graphs:
        thunder.jit(centered, schedules={"no kernel's": "{}"})(normal(8, 300))
    with pytest.raises((thunder.CompileError, ValueError), match=message):
        thunder.jit(centered, schedules={graphs[0].tuning[0].key: schedule})(normal(8, 300))


def test_noise_does_not_replace_the_default(bench):
    # Faster in the median, and in every first glance.
    times = itertools.cycle([0.5, 0.5, 1.1])
    bench.seconds = lambda program: next(times) if program.number else 1.0
    [tuning] = tuned().tuning
    assert (tuning.schedule, tuning.timed) == (tuning.default, 2)


@pytest.mark.parametrize(("warm", "cold"), [(0.99, 1.0), (0.5, 1.2)])
def test_a_winner_gains_clearly_and_loses_nothing_on_cold_inputs(bench, warm, cold):
    bench.seconds = lambda program: warm if program.number else 1.0
    bench.cold_seconds = lambda program: cold if program.number else 1.0
    [tuning] = tuned().tuning
    assert (tuning.schedule, tuning.timed) == (tuning.default, 2)


def test_a_candidate_with_other_results_is_never_timed(bench, monkeypatch):
    compile = Kernel.compile

    def miscompiled(kernel, schedule):
        if schedule == kernel.candidates[1]:
            kernel = dataclasses.replace(kernel, mlir=kernel.mlir.replace("prims.sub", "prims.add"))
        return compile(kernel, schedule)

    monkeypatch.setattr(Kernel, "compile", miscompiled)
    [tuning], [kernel] = tuned().tuning, bench.kernels
    assert tuning.rejected == {kernel.candidates[1]: "its results differ from the default's"}
    assert (tuning.schedule, tuning.timed) == (kernel.candidates[0], 1)


def test_every_candidate_for_attention_and_products_gives_the_defaults_results(monkeypatch):
    def layer(x, weight):
        return F.scaled_dot_product_attention(x @ weight, x, x.flip(2), is_causal=True)

    monkeypatch.setenv("THUNDER_AUTOTUNE_SECONDS", "1000")
    monkeypatch.setattr(clocks, "clocks_for", lambda device: [lambda run, prepare: 1.0])
    compiled = torch.compile(layer, backend="thunder", mode="max-autotune")
    with thunder.record_graphs() as graphs:
        compiled(leaf(1, 1, 203, 24), normal(24, 24, seed=1) / 5).sum().backward()
    assert_executors(graphs)
    tunings = [tuning for graph in graphs for tuning in graph.tuning]
    assert sum(tuning.timed for tuning in tunings) > 12
    assert not any(tuning.rejected for tuning in tunings)


def test_written_inputs_and_the_generator_are_left_as_they_were(bench):
    def step(table, ids, state):
        state.mul_(0.5).add_(table[ids])
        return torch.rand(3)

    table, ids, state = normal(5, 300), torch.tensor([4, 0, 2]), normal(3, 300, seed=1)
    expected_state = state.clone()
    torch.manual_seed(0)
    expected = step(table, ids, expected_state)
    torch.manual_seed(0)
    with thunder.record_graphs() as graphs:
        drawn = thunder.jit(step, mode="max-autotune")(table, ids, state)
    torch.testing.assert_close((drawn, state), (expected, expected_state))
    assert {tuning.timed for tuning in graphs[0].tuning} == {2}
    inputs = [each for kernel in bench.kernels for each in kernel.inputs]
    assert [each["sizes"] for each in inputs if each["is_written"]] == [[3, 300]]
    assert [each["integers"] for each in inputs if "integers" in each] == [[0, 4]]


def test_backward_is_tuned_and_dynamic_sizes_at_their_hints(bench):
    compiled = torch.compile(torch.tanh, backend="thunder", mode="max-autotune", dynamic=True)
    with thunder.record_graphs() as graphs:
        for x in (leaf(777), leaf(31)):
            gradients = [torch.autograd.grad(fn(x).sum(), x) for fn in (compiled, torch.tanh)]
            torch.testing.assert_close(*gradients)
    assert [graph.tuning[0].speedup for graph in graphs] == [2, 2]
    assert [kernel.inputs[0]["sizes"] for kernel in bench.kernels] == [[777], [777]]


def test_a_second_process_times_nothing():
    with thunder.record_graphs() as graphs:
        thunder.jit(torch.neg, mode="max-autotune")(normal(100))
    [first] = graphs[0].tuning
    assert first.timed > 0
    script = """if True:
        import torch, thunder
        from thunder.backend.tuning import clocks, kernels
        clocks.clocks_for = kernels.Kernel.compile = None
        with thunder.record_graphs() as graphs:
            thunder.jit(torch.neg, mode="max-autotune")(torch.ones(100))
        [tuning] = graphs[0].tuning
        print(tuning.is_cached, tuning.timed, tuning.schedule)
    """
    second = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert second.stdout == f"True 0 {first.schedule}\n", second.stderr


def test_winners_serve_other_graphs_and_exports(bench, tmp_path):
    [first], readings = tuned().tuning, bench.readings
    [second] = tuned(lambda y: centered(y).T).tuning
    assert (second.schedule, second.is_cached) == (first.schedule, True)
    x = normal(8, 300)
    thunder.export(centered, (x,), mode="max-autotune").save(tmp_path / "tuned")
    program = thunder.load(tmp_path / "tuned")
    torch.testing.assert_close(program(x), centered(x))
    assert f"# Tuned cpuFusion0: {first.schedule}" in program.trace()
    assert bench.readings == readings
    with pytest.raises(ValueError, match="times kernels on this machine"):
        thunder.export(centered, (x,), mode="max-autotune", gpu="sm_90")


def test_a_damaged_entry_is_searched_again(bench, cache):
    [first], [kernel] = tuned().tuning, bench.kernels
    key = winners._key(kernel)
    [entry] = (cache / "entries" / key).iterdir()
    entry.write_bytes(entry.read_bytes()[:-5])
    unfit = {"schedule": '{style = "dots"}', "speedup": 9, "budget": 1e9}
    for content in (b"\xff", b"[]", b"{}", json.dumps(unfit).encode()):
        current_store().put(key, content)
    [second] = tuned().tuning
    assert (second.schedule, second.is_cached, second.timed) == (first.schedule, False, 2)


def test_a_search_that_is_cut_short_says_so_and_resumes_with_a_larger_budget(bench, monkeypatch):
    monkeypatch.setenv("THUNDER_AUTOTUNE_SECONDS", "0")
    for is_cached in (False, True):
        with pytest.warns(UserWarning, match="budget of 0 s cut the search short for 1 kernel"):
            [tuning] = tuned().tuning
        assert (tuning.is_cut_short, tuning.is_cached, tuning.timed) == (True, is_cached, 0)
    [tuning] = tuned(autotune_seconds=600).tuning
    assert (tuning.is_cut_short, tuning.speedup) == (False, 2)


def test_a_slow_kernel_leaves_time_for_the_others(bench, monkeypatch):
    # Two readings of this clock are a second.
    monkeypatch.setattr(search, "time", SimpleNamespace(monotonic=lambda: bench.readings / 2))
    monkeypatch.setattr(tuner, "time", search.time)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0})
    bench.seconds = lambda program: 1.0
    with pytest.warns(UserWarning, match="budget of 3 s cut the search short for 2 kernels"):
        graph = tuned(lambda x, y: (-x, -y), (normal(999), normal(998)), autotune_seconds=3)
    assert [tuning.timed for tuning in graph.tuning] == [1, 1]


@pytest.mark.parametrize("seconds", [-1, "soon", float("nan"), True])
def test_a_bad_budget_is_refused(seconds):
    with pytest.raises(ValueError, match="autotune_seconds must be a number of seconds"):
        thunder.jit(torch.neg, max_autotune=True, autotune_seconds=seconds)(normal(4))


def test_nothing_is_timed_during_a_capture(bench, monkeypatch):
    monkeypatch.setattr(tuner, "_is_capturing", lambda: True)
    with pytest.warns(UserWarning, match="does not tune cpuFusion0 .* being captured"):
        tuned()
    assert not bench.kernels


def test_deterministic_mode_keeps_the_order_of_sums(bench):
    torch.use_deterministic_algorithms(True)
    try:
        with pytest.warns(UserWarning, match="in deterministic mode"):
            assert tuned().tuning[0].timed == 0
        assert tuned(F.silu).tuning[0].timed == 2
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(
    ("compile", "replays"),
    [
        (lambda fn: torch.compile(fn, backend="thunder", mode="max-autotune-no-cudagraphs"), False),
        (lambda fn: torch.compile(fn, backend="thunder", options={"max_autotune": True}), False),
        (lambda fn: thunderfx(fn, mode="max-autotune"), True),
        (lambda fn: thunder.compile(fn, plugins="max-autotune"), True),
        (lambda fn: thunder.compile(fn, plugins=MaxAutotune(seconds=99, cudagraphs=False)), False),
    ],
)
def test_every_front_end_tunes(bench, compile, replays):
    with thunder.record_graphs() as graphs:
        compile(centered)(normal(8, 300))
    assert graphs[0].tuning[0].speedup == 2
    assert [type(each) for each in graphs[0].options.transforms] == [CUDAGraphTransform] * replays
    assert graphs[0].tuning[0].labels == [f"{FUSION}0"]


def test_a_gpu_is_timed_between_events_with_a_cold_cache(monkeypatch):
    log = []
    stream = SimpleNamespace(synchronize=lambda: log.append("wait"))

    class Event:
        def __init__(self, enable_timing):
            assert enable_timing

        def record(self, on):
            assert on is stream
            log.append("event")

        def elapsed_time(self, end):
            assert log[-1] == "wait"
            return 2.0

    def empty(size, **_):
        assert size > 50 << 20
        return SimpleNamespace(zero_=lambda: log.append("clear"))

    card = SimpleNamespace(L2_cache_size=50 << 20)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: card)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: stream)
    monkeypatch.setattr(torch.cuda, "Event", Event)
    monkeypatch.setattr(torch, "empty", empty)
    [clock] = clocks.clocks_for(torch.device("cuda:0"))
    assert clock(lambda: log.append("run"), lambda: log.append("reset")) == 0.002
    assert log == ["reset", "clear", "event", "run", "event"] * 3 + ["wait"]

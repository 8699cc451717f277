"""The disk cache. `torch.compiler.reset()` forgets all that a new process would."""

import functools
import os
import pty
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import thunder
from support import (
    assert_executors,
    check,
    check_calls,
    compile_with_thunder,
    fusions,
    leaf,
    normal,
    observe,
    wrappers_entered,
)
from thunder.backend import compiler as backend
from thunder.backend import graphs, progress
from thunder.backend.cache.store import Store, current_store, digest


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("THUNDER_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def work(monkeypatch):
    """Gives, and forgets, the names of the graphs that were imported and that were compiled."""
    imported, compiled = [], []
    import_graph, callbacks = backend.import_graph, graphs.region_callbacks

    def counted_import(module, name, *args):
        imported.append(name)
        return import_graph(module, name, *args)

    def counted_compile(executors, module):
        compiled.append(module)
        return callbacks(executors, module)

    def done():
        counts = len(imported), len(compiled)
        imported.clear()
        compiled.clear()
        return counts

    monkeypatch.setattr(backend, "import_graph", counted_import)
    monkeypatch.setattr(graphs, "region_callbacks", counted_compile)
    return done


def entries(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def layer(x, weight):
    return F.layer_norm(x * weight, (8,)).tanh()


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_second_compile_neither_traces_nor_compiles(work, dynamic):
    first = check(layer, leaf(4, 8), leaf(8), grad=True, dynamic=dynamic)
    assert work() == (2, 2)
    second = check(layer, leaf(4, 8, seed=1), leaf(8), grad=True, dynamic=dynamic)
    assert work() == (0, 0)
    assert [graph.trace("import") for graph in second] == [graph.trace("import") for graph in first]


def test_an_earlier_vmap_leaves_the_cache_on(work):
    torch.vmap(torch.sin)(normal(2, 3))
    for counts in [(1, 1), (0, 0)]:
        check(layer, normal(4, 8), normal(8))
        assert work() == counts


@pytest.mark.parametrize("grad", [False, True])
def test_a_graph_from_the_cache_is_called_directly(work, grad):
    args = [(leaf if grad else normal)(*shape) for shape in [(4, 8), (8,)]]
    check(layer, *args, grad=grad)
    work()
    torch.compiler.reset()
    step = functools.partial(observe, compile_with_thunder(layer), args, grad=grad)
    step()
    assert not wrappers_entered(step)
    assert work() == (0, 0)


def test_other_sizes_executors_and_threads_do_not_hit(work, monkeypatch):
    check(layer, normal(4, 8), normal(8))
    check(layer, normal(5, 8), normal(8))
    assert work() == (2, 2)
    everything = {"mul", "native_layer_norm", "tanh"}
    check(layer, normal(4, 8), normal(8), executors=["torch"], in_torch=everything, fused=False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 37)
    check(layer, normal(4, 8), normal(8))
    assert work()[1] == 2


def test_the_dtype_of_autocast_is_part_of_the_key():
    for dtype in (torch.bfloat16, torch.float16):
        with torch.autocast("cpu", dtype):
            check(lambda x: (x @ x).relu(), normal(8, 8), in_torch={"mm"})


def test_a_hit_restores_the_guards_that_tracing_made():
    def first_six(x):
        return x[:6].sum(0) * 2

    for _ in range(2):
        check_calls(first_six, [(normal(n, 3),) for n in (9, 4, 7, 2)], dynamic=True)


def test_a_float_that_tracing_bakes_in_is_not_taken_from_the_cache():
    def bounded(x, bound):
        return x.clamp(max=bound) + 1

    for bounds in ((0.5, -0.25), (0.125, 0.5)):
        check_calls(bounded, [(normal(9), bound) for bound in bounds], dynamic=True)


def test_inputs_that_overlap_do_not_hit_the_entry_of_separate_ones():
    def update(a, b):
        a.add_(1)
        return a * b

    base = normal(10)
    for _ in range(2):
        check_calls(
            update,
            [(normal(8), normal(8)), (base[:8], base[2:]), (base[2:], base[:8])],
            in_torch={"as_strided_scatter"},
            fused=None,
        )


def test_a_float_that_may_change_and_a_shared_storage_are_cached(work):
    def scaled(a, b, factor):
        return a * b * factor

    for factor, counts in [(0.5, (1, 1)), (0.25, (0, 0))]:
        torch.compiler.reset()
        base, compiled = normal(10), compile_with_thunder(scaled, dynamic=True)
        with thunder.record_graphs() as compiled_graphs:
            got = compiled(base[:8], base[2:], factor)
        torch.testing.assert_close(got, scaled(base[:8], base[2:], factor))
        assert_executors(compiled_graphs)
        assert work() == counts


@pytest.mark.parametrize("compile_", [compile_with_thunder, thunder.jit])
def test_a_graph_with_a_check_of_linalg_compiles_a_second_time(compile_):
    def inverse(x):
        return torch.linalg.inv(x).sin()

    for _ in range(2):
        torch.compiler.reset()
        with thunder.record_graphs() as compiled_graphs:
            torch.testing.assert_close(compile_(inverse)(normal(3, 3)), inverse(normal(3, 3)))
        assert fusions(compiled_graphs)


def test_a_users_operator_is_traced_with_todays_gradient():
    @torch.library.custom_op("cache_test::scale", mutates_args=())
    def scale(x: torch.Tensor) -> torch.Tensor:
        return x * 2

    def function(x):
        return torch.ops.cache_test.scale(x).sin()

    scale.register_fake(torch.empty_like)
    for factor in (2, 3):
        scale.register_autograd(lambda ctx, grad, factor=factor: grad * factor)
        check(function, leaf(5), grad=True, in_torch={"cache_test::scale"})


GAIN = [2.0]


@torch.compiler.allow_in_graph
def gained(x):
    return x.sin() * GAIN[0]


@torch._dynamo.nonstrict_trace
def gained_nonstrictly(x):
    return x.sin() * GAIN[0]


@torch.compiler.allow_in_graph
@functools.wraps(F.silu)
def posing_as_silu(x):
    return x.sin() * GAIN[0]


@torch.compiler.assume_constant_result
def gains():
    return torch.full((6,), GAIN[0])


class GainsInBackward(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x.cos())
    backward = staticmethod(lambda ctx, seed: gained(seed))


def recomputed(function):
    return lambda x: checkpoint(lambda y: function(y) + 1, x, use_reentrant=False)


def hooked(x):
    y = x * 2
    y.register_hook(lambda grad: gained(grad))
    return y.cos()


LIBRARY = torch.library.Library("cache_test", "FRAGMENT")
LIBRARY.define("composite(Tensor x) -> Tensor")
LIBRARY.impl("composite", gained, "CompositeImplicitAutograd")
region = torch.compiler.nested_compile_region(lambda x: gained(x) + 1)

HIDING_PLACES = {
    "checkpoint": recomputed(gained),
    "nested checkpoints": recomputed(recomputed(gained)),
    "nonstrict_trace": recomputed(gained_nonstrictly),
    "a name of PyTorch's": recomputed(posing_as_silu),
    "a composite operator": recomputed(torch.ops.cache_test.composite),
    "a constant": lambda x: x * gains(),
    "a function's backward": lambda x: GainsInBackward.apply(x) + 1,
    "a nested region": lambda x: region(x) * 2,
    "a hook": hooked,
}


@pytest.mark.parametrize("place", HIDING_PLACES)
def test_a_helper_that_was_edited_is_traced_again(place):
    # PyTorch's cache leaves such functions out unless it is asked.
    with torch._functorch.config.patch(autograd_cache_allow_custom_autograd_functions=True):
        for GAIN[0] in (2.0, 5.0):
            check(HIDING_PLACES[place], leaf(6), grad=True)


def test_a_helper_in_a_branch_is_traced_again():
    def branch(x):
        return torch.cond(x.sum() > -99, lambda y: gained(y), lambda y: y * 3, (x,))

    for GAIN[0] in (2.0, 5.0):
        check(branch, normal(6), fused=None)


def test_a_kernel_that_a_user_gave_an_operator_of_pytorchs_is_traced():
    def function(x):
        return torch.fix(x) + 1

    check(function, normal(6))
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl("fix", torch.cos, "CompositeImplicitAutograd")
        check(function, normal(6))


def test_a_view_of_a_batched_product_is_a_view_from_the_cache_too(work):
    def function(x, w):
        y = x @ w
        return y, y[:, :2]

    def written(fn):
        w = leaf(3, 5, seed=1)
        whole, part = fn(normal(4, 6, 3), w)
        part.mul_(2)
        return whole, part, torch.autograd.grad(whole.sum(), w)

    for expected in ((2, 2), (0, 0)):
        torch.compiler.reset()
        compiled = torch.compile(function, backend="thunder", fullgraph=True)
        torch.testing.assert_close(written(compiled), written(function))
        assert work() == expected


def test_subgraphs_of_pytorchs_own_operators_are_cached(work):
    for expected in ((2, 2), (0, 0)):
        check(recomputed(F.gelu), leaf(6), grad=True)
        assert work() == expected


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:-9] + b"x" + data[-8:]]
)
def test_damaged_entries_are_made_again(folder, work, damage):
    check(layer, normal(4, 8), normal(8))
    for path in entries(folder):
        path.write_bytes(damage(path.read_bytes()))
    work()
    for expected in ((1, 1), (0, 0)):
        check(layer, normal(4, 8), normal(8))
        assert work() == expected


def test_a_folder_that_cannot_be_made_only_costs_time(tmp_path, monkeypatch, work):
    (tmp_path / "file").write_text("mine")
    monkeypatch.setenv("THUNDER_CACHE_DIR", str(tmp_path / "file"))
    for _ in range(2):
        check(layer, normal(4, 8), normal(8))
    assert work() == (2, 2)
    assert (tmp_path / "file").read_text() == "mine"


def test_a_full_disk_leaves_no_part_of_an_entry(folder):
    script = (
        "import resource, runpy, signal, sys, pathlib\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
        "store = runpy.run_path(sys.argv[1])\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        "store['Store'](pathlib.Path(sys.argv[2]), 1 << 20).put(store['digest'](), bytes(5000))"
    )
    subprocess.run(
        [sys.executable, "-c", script, thunder.backend.cache.store.__file__, folder], check=True
    )
    assert folder.exists()
    assert not entries(folder)


def test_entries_are_private_and_others_are_not_trusted(folder, tmp_path, monkeypatch):
    store, key = current_store(), digest("key")
    store.put(key, b"code")
    [path] = entries(folder)
    assert [each.stat().st_mode & 0o077 for each in (path, *path.parents[:2])] == [0, 0, 0]
    path.chmod(0o666)
    assert not list(store.entries(key))

    (tmp_path / "shared" / "entries").mkdir(parents=True)
    (tmp_path / "shared" / "entries").chmod(0o777)
    monkeypatch.setenv("THUNDER_CACHE_DIR", str(tmp_path / "shared"))
    with pytest.warns(UserWarning, match="other users can write"):
        assert current_store() is None


def test_the_oldest_entries_go_and_other_files_stay(folder):
    store, keys = Store(folder, 10_000), [digest(str(n)) for n in range(30)]
    (folder / keys[0]).mkdir(parents=True)
    (folder / keys[0] / "notes.txt").write_text("")
    for number, key in enumerate(keys):
        store.put(key, bytes(900))
        for path in (folder / key).iterdir():
            os.utime(path, (number, number))
        assert list(store.entries(keys[0]))
        assert sum(path.stat().st_size for path in entries(folder)) <= 10_000
    assert [bool(list(store.entries(keys[n]))) for n in (1, 29)] == [False, True]
    assert (folder / keys[0] / "notes.txt").exists()


def test_writers_and_readers_at_once_see_whole_entries(folder):
    def use(number):
        store, key, content = Store(folder, 400_000), digest(str(number % 7)), bytes(90_000)
        store.put(key, content)
        return all(entry == content for entry in store.entries(key))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(use, range(200)))


def test_a_bad_size_is_named(monkeypatch):
    monkeypatch.setenv("THUNDER_CACHE_MEGABYTES", "1G")
    with pytest.raises(ValueError, match="THUNDER_CACHE_MEGABYTES must be a whole number"):
        current_store()


def test_progress_shows_only_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.showing_progress("tracing"):
        time.sleep(0.05)
    assert not capsys.readouterr().err
    screen, terminal = pty.openpty()
    with open(terminal, "w") as stream, open(screen, "rb", buffering=0) as shown:
        monkeypatch.setattr(sys, "stderr", stream)
        with progress.showing_progress("tracing"):
            assert b"Thunder is tracing" in shown.read(100)
        assert shown.read(100).endswith(b"\r\x1b[K")

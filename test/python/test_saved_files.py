"""What a saved program's file holds, and what may happen to it."""

import concurrent.futures
import copy
import os
import pickle
import resource
import shutil
import signal
from pathlib import Path

import pytest
import torch
from torch.export import Dim

import thunder
from exporting import assert_like_eager, call_fused, module_of, reloaded
from support import normal

X = normal(4, 64)


def accumulate(self, x):
    return self.total.add_(self.layer(x).tanh().sum(0)) * 2


def new_model():
    return module_of(accumulate, layer=torch.nn.Linear(64, 64), total=torch.zeros(64))


@pytest.fixture(scope="module")
def original():
    model = new_model()
    return model, thunder.export(model, (X,))


@pytest.fixture
def saved(original, tmp_path):
    """A copy of the model, and its file."""
    original[1].save(path := tmp_path / "model.thunder")
    return copy.deepcopy(original[0]), path


def test_a_loaded_program_does_not_depend_on_its_file(saved):
    model, path = saved
    program = thunder.load(path, check_weights=False)
    for content in (bytes(path.stat().st_size), b""):
        path.write_bytes(content)
        torch.testing.assert_close(call_fused(program, X), model(X))


def test_weights_are_mapped_on_request(saved):
    model, path = saved
    stored, program = path.read_bytes(), thunder.load(path, mmap=True)
    assert str(path) in Path("/proc/self/maps").read_text()
    assert_like_eager(program, model, [(X,)])
    assert path.read_bytes() == stored
    program.save(path)
    assert_like_eager(program, model, [(X,)])


def test_a_save_that_is_killed_leaves_only_the_old_file(saved):
    path = saved[1]
    stored, program = path.read_bytes(), thunder.load(path)
    for target in (path, path.with_name("new")):
        if not (child := os.fork()):
            try:
                # The signal ends the process halfway through the file.
                signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
                resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
                resource.setrlimit(resource.RLIMIT_FSIZE, (len(stored) // 2,) * 2)
                program.save(target)
            finally:
                os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGXFSZ
        assert list(path.parent.iterdir()) == [path]
        assert path.read_bytes() == stored


def test_the_next_save_removes_what_a_killed_one_had_named(saved):
    path = saved[1]
    shutil.copy(path, path.with_name(f".{path.name}.thunder-tmp"))
    thunder.load(path).save(path)
    assert list(path.parent.iterdir()) == [path]


def test_many_threads_save_to_one_path(saved):
    path = saved[1]
    stored, program = path.read_bytes(), thunder.load(path)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(program.save, [path] * 16))
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == stored


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda it: pickle.loads(pickle.dumps(it))])
def test_a_copy_goes_on_from_the_present_state_on_its_own(saved, duplicate):
    model, program = saved[0], thunder.load(saved[1])
    assert_like_eager(program, model, [(X,)])
    assert_like_eager(duplicate(program), copy.deepcopy(model), [(X,), (-X,)])
    assert_like_eager(copy.copy(program), model, [(X,)])
    assert_like_eager(program, model, [(X,)])


def test_a_view_of_a_large_tensor_is_saved_without_the_rest(tmp_path):
    table = normal(1000, 64)
    model = module_of(lambda self, x: x * self.row, row=table[500])
    assert_like_eager(reloaded(thunder.export(model, (X,)), tmp_path), model, [(X,)])
    stored = (tmp_path / "program.thunder").read_bytes()
    assert table[500].numpy().tobytes() in stored
    assert table[0].numpy().tobytes() not in stored


def test_slices_with_gaps_store_only_their_elements(tmp_path):
    table = normal(500, 64)
    model = module_of(
        lambda self, x: x[:, :2] * self.a.sum() + self.b, a=table[:, 3], b=table[::125, 2:4]
    )
    program = reloaded(thunder.export(model, (X,)), tmp_path)
    stored = (tmp_path / "program.thunder").read_bytes()
    assert stored[8] == 2
    assert table[:, 3].numpy().tobytes() in stored
    assert table[250, 4:].numpy().tobytes() not in stored
    assert_like_eager(reloaded(program, tmp_path), model, [(X,)])
    assert (tmp_path / "program.thunder").read_bytes() == stored


def test_gaps_that_a_model_reads_are_stored(tmp_path):
    model = module_of(lambda self, x: x * self.a.as_strided([64], [1], 70), a=normal(500, 64)[:, 0])
    assert_like_eager(reloaded(thunder.export(model, (X,)), tmp_path), model, [(X,)])


class Confidential(torch.nn.Module):
    def forward(self, x, rows):
        secret_choice = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return secret_choice[rows] * x[1]


@pytest.mark.parametrize("gpu", [None, "sm_90"])
def test_sources_are_left_out_on_request(tmp_path, gpu):
    def stored(**options):
        examples = (normal(4), torch.tensor([0, 2]))
        shapes = ({0: Dim("length", min=1)}, None)
        program = thunder.export(Confidential(), examples, dynamic_shapes=shapes, **options)
        program.save(tmp_path / "file")
        return (tmp_path / "file").read_bytes()

    sources = [Path(__file__).name, str(Path(__file__).parent), "secret_choice"]
    if not gpu:
        kept = stored()
        assert all(source.encode() in kept for source in sources)
    stripped = stored(keep_sources=False, gpu=gpu)
    assert b"\x7fELF" in stripped
    installed = (str(Path(package.__file__).parent) for package in (torch, thunder))
    for source in (*sources, *installed, '.py"', ".py:"):
        assert source.encode() not in stripped

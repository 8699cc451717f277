"""`thunder.export`, `thunder.load`, and their files."""

import collections
import copy
import errno
import os
import platform
import resource
import struct
import subprocess

import numpy
import pytest
import torch
import transformers
from torch.export import Dim

import thunder
from exporting import call_fused, reloaded
from support import normal
from thunder import _C
from thunder.extend import OperatorExecutor
from thunder.front.saved import structure

Pair = collections.namedtuple("Pair", "first second")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")


class Stateful(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)
        self.register_buffer("calls", torch.zeros(1))
        self.turned = self.linear.weight.detach().t()

    def forward(self, x, state, shift, *, scale=1.0):
        self.calls += 1
        state["doubled"].mul_(2)
        if x.shape[0] % 3 == 0:
            x = x + self.calls
        halves = state["doubled"].view(2, -1) * scale
        return {"y": self.linear(x) @ self.turned, "rest": Pair(halves, [None, len(x.T) + shift])}


@pytest.fixture(scope="module")
def stateful(tmp_path_factory):
    model = Stateful()
    shapes = {
        "x": {0: Dim.AUTO},
        "state": {"doubled": {0: 2 * Dim("half", max=50)}},
        "shift": Dim.DYNAMIC,
        "scale": None,
    }
    examples = (normal(6, 4), {"doubled": normal(10)}, 7)
    path = tmp_path_factory.mktemp("saved") / 'a "quoted" é.thunder'
    thunder.export(model, examples, {"scale": 2.5}, dynamic_shapes=shapes).save(path)
    return model, path


def test_a_loaded_program_is_called_like_its_model(stateful, monkeypatch):
    model, path = copy.deepcopy(stateful[0]), stateful[1]
    stored = path.read_bytes()
    monkeypatch.setattr(_C, "Module", None)
    program = thunder.load(path)
    assert list(program.inputs) == ["x", "state['doubled']", "shift"]
    assert "cpuFusion0(" in program.trace()
    for rows, length in ((3, 4), (9, 100)):
        x, ours, theirs = normal(4, rows).t(), normal(length), normal(length)
        got = call_fused(program, x, scale=2.5, shift=rows, state={"doubled": ours})
        want = model(x, {"doubled": theirs}, rows, scale=2.5)
        torch.testing.assert_close(got, want)
        assert got["rest"].second == [None, 4 + rows]
        assert torch.equal(ours, theirs)
        assert ours._version == 1
    assert path.read_bytes() == stored


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": normal(3, 4).double()}, r"'x' has the wrong dtype: it is float64\[3, 4\]"),
        ({"x": normal(3, 4).to("meta")}, "'x' has the wrong device: .* on meta"),
        ({"x": normal(3, 5)}, "'x' has the wrong shape.* size 4 in dimension 1"),
        ({"x": normal(12)}, "'x' has the wrong shape"),
        ({"x": normal(4, 4)}, r"needs \(x.size\(0\) % 3\) == 0, but x.size\(0\) is 4"),
        ({"x": normal(3, 4).to_sparse()}, "'x' must be a plain strided tensor"),
        ({"x": 3}, "'x' must be float32"),
        ({"state": {"doubled": normal(102)}}, "<= 50"),
        ({"state": {"doubled": normal(7)}}, "size 6 in dimension 0"),
        ({"state": {"other": normal(4)}}, r"but got .*state\['other'\]"),
        ({"x": (both := normal(3, 4)), "state": {"doubled": both[1]}}, "not share memory with 'x'"),
        ({"scale": 2}, "exported for scale=2.5, not 2"),
    ],
)
def test_a_wrong_input_is_named(stateful, change, message):
    arguments = {"x": normal(3, 4), "state": {"doubled": normal(4)}, "shift": 1, "scale": 2.5}
    with pytest.raises((TypeError, ValueError), match=message):
        thunder.load(stateful[1])(**arguments | change)


def test_gpt2_gives_eagers_logits_at_any_length_with_and_without_python(tmp_path):
    config = transformers.GPT2Config(n_layer=1, n_embd=32, n_head=2, use_cache=False)
    model = transformers.GPT2LMHeadModel(config).eval().requires_grad_(False)
    shapes = ({1: Dim("length", min=1, max=1024)},)
    exported = thunder.export(model, (torch.randint(500, (1, 8)),), dynamic_shapes=shapes)
    program = reloaded(exported, tmp_path)
    for length in (1, 33):
        ids = torch.randint(500, (1, length))
        torch.testing.assert_close(call_fused(program, input_ids=ids).logits, model(ids).logits)

    path = tmp_path / "program.thunder"
    assert path.stat().st_size < 1.1 * sum(weight.nbytes for weight in model.parameters())
    numpy.save(tmp_path / "ids.npy", ids.numpy())
    subprocess.run(["thunder-run", path, tmp_path / "ids.npy", "-o", tmp_path], check=True)
    logits = torch.from_numpy(numpy.load(tmp_path / "output0.npy"))
    torch.testing.assert_close(logits, model(ids).logits)


def test_what_a_call_could_get_wrong_silently_is_refused():
    def function(parts):
        return parts["b"].add_(1), torch.cat(list(parts.values()))

    program = thunder.export(function, ({"b": normal(2), "a": normal(2)},))
    parts = {"b": normal(2), "a": normal(2, seed=1)}
    assert call_fused(program, parts)[0] is parts["b"]
    with pytest.raises(ValueError, match="keys in the order"):
        program(dict(reversed(parts.items())))
    with pytest.raises(ValueError, match="no gradients, so it cannot write to"):
        program({**parts, "b": normal(2).requires_grad_() * 2})


def test_branches_and_sizes_that_depend_on_data_are_saved(tmp_path):
    def function(x):
        chosen = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return chosen[chosen > 0] * 2

    program = reloaded(thunder.export(function, (normal(9),)), tmp_path)
    for x in (normal(9) + 1, normal(9) - 1):
        torch.testing.assert_close(call_fused(program, x), function(x))


def test_a_result_of_a_class_that_is_not_imported_keeps_its_fields():
    node = {"children": [None], "keys": ["logits"]}
    node["treespec"] = '[1, {"type": "absent.Output", "context": "null", "children_spec": []}]'
    assert structure.builder(node)(iter([3])).logits == 3


def patched(data, at, new):
    return data[:at] + new + data[at + len(new) :]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: data[:20], "cut short within its header"),
        (lambda data: data[:-1], r"cut short: it has \d+ of \d+ bytes"),
        (lambda data: data + b"\0", "longer than its header says"),
        (lambda data: b"PK\3\4" + data, "not a saved Thunder program"),
        (lambda data: patched(data, 8, struct.pack("<Q", 3)), "format version 3, which is newer"),
        (lambda data: patched(data, 24, b"\xff" * 8), "header is malformed"),
        (lambda data: patched(data, 500, b"damage"), "its checksum does not match"),
        (lambda data: data[:-3] + b"bad", "checksum of its weights does not match"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(stateful, tmp_path, damage, message):
    path = tmp_path / "bad.thunder"
    path.write_bytes(damage(stateful[1].read_bytes()))
    with pytest.raises(RuntimeError, match=f"bad.thunder.*{message}"):
        thunder.load(path)


def test_a_save_that_fails_leaves_the_old_file(stateful, tmp_path):
    program, path = thunder.load(stateful[1]), tmp_path / "kept"
    path.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
            program.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(FileNotFoundError, match="absent"):
        program.save(tmp_path / "absent" / "file")
    with pytest.raises(IsADirectoryError):
        thunder.load(tmp_path)


def test_a_loaded_program_can_be_saved_over_its_own_file(stateful, tmp_path):
    program = reloaded(thunder.load(stateful[1]), tmp_path)
    results = [
        call_fused(each, normal(3, 4), {"doubled": normal(4)}, 1, scale=2.5)
        for each in (reloaded(program, tmp_path), program)
    ]
    torch.testing.assert_close(*results, rtol=0, atol=0)


def swish(x):
    return x * x.sigmoid()


@on_x86
def test_a_program_for_another_cpu_runs_only_where_that_is_safe(tmp_path):
    x = normal(100)
    baseline = reloaded(thunder.export(swish, (x,), cpu="x86-64"), tmp_path)
    torch.testing.assert_close(call_fused(baseline, x), swish(x))
    # No processor since has its XOP instructions.
    with pytest.raises(RuntimeError, match=r"for the CPU bdver2, and this one lacks .*xop"):
        reloaded(thunder.export(swish, (x,), cpu="bdver2"), tmp_path)


def test_a_program_for_a_gpu_is_built_without_one(tmp_path):
    exported = thunder.export(swish, (normal(100),), gpu="sm_120")
    assert "nvFusion0(" in exported.trace()
    if not torch.cuda.is_available():
        with pytest.raises(RuntimeError, match=r"for the GPU cuda:0 \(sm_120\).* finds 0 GPUs"):
            reloaded(exported, tmp_path)
        assert b".target sm_120" in (tmp_path / "program.thunder").read_bytes()


def test_python_callbacks_are_refused_by_name():
    def scanned(x):
        return torch._higher_order_ops.scan(lambda c, row: (c + row, c * row), x[0].clone(), x)

    with pytest.raises(thunder.CompileError, match=r"calls back into Python: 'scan0'"):
        thunder.export(scanned, (normal(3, 4),))
    with pytest.raises(thunder.CompileError, match="the executor 'mine'"):
        thunder.export(swish, (normal(3),), executors=[OperatorExecutor("mine")])

"""What earlier releases stored. A change that fails here needs a migration, not a new fixture."""

import platform
import runpy
from pathlib import Path

import pytest
import torch

import thunder
from decoding import greedy
from thunder import _C

FIXTURES = Path(__file__).parents[1] / "Formats" / "Inputs"
VERSION_1 = runpy.run_path(str(FIXTURES / "version1.py"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds x86 code")
def test_a_saved_program_of_version_1_runs():
    program, model = thunder.load(FIXTURES / "version1.thunder"), VERSION_1["Model"]()
    assert "cpuFusion0(" in program.trace()
    for length in (1, 3, 20):
        args = VERSION_1["inputs"](length)
        torch.testing.assert_close(program(*args, scale=0.5), model(*args, scale=0.5))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it holds x86 code")
def test_a_decoder_of_version_2_runs():
    assert (FIXTURES / "version2.thunder").read_bytes()[8] == 2
    decoder = thunder.load_decoder(FIXTURES / "version2.thunder")
    model = runpy.run_path(str(FIXTURES / "version2.py"))["model"]()
    assert (decoder.context_length, decoder.vocabulary_size, decoder.stop_tokens) == (32, 64, [2])
    assert "cpuFusion0(" in decoder.trace()
    tokens = decoder.session().generate([5, 6, 7], max_tokens=8)
    assert list(tokens) == greedy(model, [5, 6, 7], 8)


@pytest.mark.parametrize("name", ["version1.mlir", "version1-outlined.mlir"])
def test_ir_of_version_1_compiles_and_runs(name):
    module = _C.Module((FIXTURES / name).read_text())
    module.run("thunder-pipeline")
    assert "cpuFusion0" in {op.label for op in module.operations()}
    model, args = VERSION_1["Model"](), VERSION_1["inputs"](3)
    got = _C.load(module.program())([3, model.table.detach(), model.calls.clone(), *args])
    torch.testing.assert_close(got, list(model(*args, scale=0.5).values()))

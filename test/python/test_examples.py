"""The examples in examples/python, each of which checks its own results."""

import runpy
from pathlib import Path

import pytest

EXAMPLES = sorted((Path(__file__).parents[2] / "examples/python").glob("*.py"))
# test_distributed.py runs those that need several processes.
ALONE = [path for path in EXAMPLES if "torchrun" not in path.read_text()]


@pytest.mark.filterwarnings("error::thunder.UncompiledWarning")
@pytest.mark.parametrize("path", ALONE, ids=lambda path: path.stem)
def test_it_runs(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "assert" in path.read_text()
    runpy.run_path(str(path), run_name="__main__")

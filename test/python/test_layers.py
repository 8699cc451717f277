"""The check of the layers' imports, and the paths that are forwarded to the layers."""

import importlib
import importlib.util
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import thunder
from thunder import _paths

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RELEASED = {
    module: names
    for entry in re.split(r"\n(?! )", (HERE / "released_names.txt").read_text().strip())[1:]
    for module, *names in [entry.split()]
}
# Undocumented steps of the compiler, whose arguments nothing can make any more.
GONE = {
    "thunder.capture.direct": ["with_direct_calls"],
    "thunder.saved.variants": ["unit_size_examples"],
}


def python(*args, **settings):
    return subprocess.run([sys.executable, *args], capture_output=True, text=True, **settings)


@pytest.mark.parametrize("package", sorted({module.split(".")[:2][-1] for module in RELEASED}))
def test_every_released_name_can_be_imported(package):
    for path, names in RELEASED.items():
        if path.split(".")[:2][-1] != package:
            continue
        if path.endswith(".__main__"):
            # As `python -m` does.
            assert importlib.util.find_spec(path).loader.get_code(path)
            continue
        module = importlib.import_module(path)
        assert module is sys.modules[_paths.real_path(path)]
        assert path == "thunder.core" or module.__spec__.name == _paths.real_path(path)
        assert [name for name in names if not hasattr(module, name)] == GONE.get(path, []), path


def test_a_pickle_finds_a_class_by_its_released_path():
    from thunder.front.recipes.setup import PluginPolicy

    assert pickle.loads(b"cthunder.core.recipe\nPluginPolicy\n(I2\ntR.") is PluginPolicy.POST


def test_what_never_existed_is_not_forwarded():
    for path in ("thunder.core.nothing", "thunder.dynamo.nothing", "thunder.nothing"):
        with pytest.raises(ModuleNotFoundError, match=path):
            importlib.import_module(path)
    assert not hasattr(thunder.core, "nothing")
    assert not hasattr(thunder.dynamo, "nothing")


def test_users_read_the_documented_path():
    shown = repr(thunder.transforms.CUDAGraphTransform())
    assert shown.startswith("thunder.transforms.cudagraph.CUDAGraphTransform(")


def test_in_a_new_process_paths_work_in_any_order_and_load_only_on_use():
    code = """if True:
        import runpy, sys, thunder
        ours = sorted(name for name in sys.modules if name.startswith("thunder."))
        assert ours == ["thunder._missing", "thunder._paths"], ours
        assert thunder.core.proxies.TensorProxy is thunder.TensorProxy
        from thunder.repro import replay, script
        assert script.load is thunder.tools.repro.loading.load
        runpy.run_module("thunder.demo", run_name="__main__", alter_sys=True)
    """
    result = python("-c", code, "--help")
    assert "usage: python -m thunder.demo" in result.stdout, result.stderr


def test_type_checkers_see_the_forwarded_paths(tmp_path):
    shutil.copytree(ROOT / "python/thunder", tmp_path / "site/thunder")
    python(ROOT / "python/write_stubs.py", tmp_path / "site/thunder", check=True)
    (tmp_path / "user.py").write_text(
        "import thunder.torch\n"
        "from thunder.core.recipe import Lookaside\n"
        "from thunder.extend import get_executor\n"
        "thunder.torch.gelu, Lookaside(print, 1), get_executor(2)\n"
    )
    # Without the environment's packages, since reading PyTorch takes a minute.
    flags = ["--strict", "--no-site-packages", "--follow-imports=silent", "user.py"]
    result = python("-m", "mypy", *flags, cwd=tmp_path, env=os.environ | {"MYPYPATH": "site"})
    assert re.findall(r'error: (.*?)"(\w+)"', result.stdout) == [
        ("Argument 2 to ", "Lookaside"),
        ("Argument 1 to ", "get_executor"),
    ], result.stdout


PLANTED = {
    "upward": ("backend/progress.py", "import thunder.front.modes", "not allowed to import"),
    "upward in a function": (
        "importer/syntax.py",
        "def f():\n    from thunder.backend import progress",
        "thunder.importer is not allowed to import thunder.backend",
    ),
    "a cycle for type checkers": (
        "backend/transform.py",
        "if TYPE_CHECKING:\n    from thunder.backend.graphs import CompiledGraph",
        "a cycle: ",
    ),
    "a cycle through a package": (
        "backend/extend/executor.py",
        "from thunder.backend.extend import get_executor",
        "a cycle: ",
    ),
    "a forwarded path": (
        "backend/progress.py",
        "from thunder import dynamo",
        "thunder.dynamo from",
    ),
    "the top level": ("backend/progress.py", "import thunder", "import thunder from"),
    "outside the layers": ("heap.py", "", "thunder.heap"),
}


@pytest.mark.parametrize(("file", "code", "complaint"), PLANTED.values(), ids=PLANTED)
def test_the_check_of_layers_fails(file, code, complaint, tmp_path):
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "python/thunder", tmp_path / "thunder", ignore=ignored)
    with open(tmp_path / "thunder" / file, "a") as source:
        print(code, file=source)
    result = python(ROOT / "tools/layers.py", tmp_path)
    assert result.returncode == 1
    assert complaint in " ".join(result.stdout.split()), result.stdout + result.stderr

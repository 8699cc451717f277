"""Writes a stub at each path that `thunder/_paths.py` forwards, since type checkers import nothing.

usage: write_stubs.py PACKAGE_DIRECTORY
"""

import ast
import importlib
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

SOURCES = Path(__file__).with_name("thunder")


def files_of(path: str, real: str) -> Iterator[tuple[Path, Path]]:
    """The stub and the source of a module, or of everything in a package."""
    stub, source = Path(*path.split(".")), SOURCES.joinpath(*real.split("."))
    if not source.is_dir():
        yield stub.with_suffix(".pyi"), source.with_suffix(".py")
    for file in source.rglob("*.py"):
        yield stub / file.relative_to(source).with_suffix(".pyi"), file


def stub_of(source: Path) -> str:
    parts = source.relative_to(SOURCES.parent).with_suffix("").parts
    module = ".".join(parts).removesuffix(".__init__")
    # A star leaves these out, though `__getattr__` and a function of Lightning Thunder's matter.
    hidden = [
        f"{node.name} as {node.name}"
        for node in ast.parse(source.read_text()).body
        if isinstance(node, ast.FunctionDef) and node.name.startswith("_")
    ]
    return "".join(f"from {module} import {names}\n" for names in ("*", *hidden))


def _forwarded() -> dict[str, str]:
    """The package cannot be imported before it is built, so its two tables are loaded alone."""
    sys.modules["thunder"] = package = ModuleType("thunder")
    package.__path__ = [str(SOURCES)]
    return dict(importlib.import_module("thunder._paths").MODULES)


def main() -> None:
    stubs = {Path("core/__init__.pyi"): ""}
    for path, real in _forwarded().items():
        stubs |= {stub: stub_of(source) for stub, source in files_of(path, real)}
    for stub in [each for each in stubs if any(x.parent == each.with_suffix("") for x in stubs)]:
        stubs[stub.with_suffix("") / "__init__.pyi"] = stubs.pop(stub)
    for stub, text in stubs.items():
        file = Path(sys.argv[1]) / stub
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


if __name__ == "__main__":
    main()

"""Packs what a GPU host with no MLIR and no network needs to run `python -m thunder.gpu_check`."""

import argparse
import importlib.metadata
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
NAME = "thunder-gpu-bundle"
MOST_BYTES = 55_000_000

SOURCES = (
    "cmake/Torch.cmake",
    "cmake/TorchLibraries.cmake",
    "include/thunder/CAPI",
    "include/thunder/Runtime",
    "lib/Runtime",
    "pyproject.toml",
    "python",
    # For the operator database and the helpers that it imports.
    "test/python",
)
# PyTorch's operator database imports it, though PyTorch does not install it.
PACKAGES = ("expecttest",)
# Every host with g++ has these, and they must be its own.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def needed_libraries(library: Path) -> dict[str, Path]:
    found = re.findall(r"(\S+) => (/.*) \(0x", output_of("ldd", library))
    return {name: Path(path) for name, path in found if not SYSTEM_LIBRARIES.match(name)}


def header_folder(build: Path, library: str) -> Path:
    cache = (build / "CMakeCache.txt").read_text()
    [folder] = re.findall(rf"^{library}_INCLUDE_DIR:PATH=(.*)$", cache, re.MULTILINE)
    return Path(folder)


def package_files(name: str) -> dict[str, Path]:
    """Of an installed package, with its licence."""
    files = importlib.metadata.files(name) or []
    return {f"packages/{file}": Path(file.locate()) for file in files if file.suffix != ".pyc"}


def contents(build: Path, compiler: Path) -> dict[str, Path]:
    """Each file or folder by its place in the bundle."""
    listed = output_of("git", "ls-files", "--cached", "--others", "--exclude-standard", *SOURCES)
    generated = build.glob("include/thunder/Runtime/*_generated.h")
    return {
        "run": HERE / "run",
        "CMakeLists.txt": HERE / "CMakeLists.txt",
        **{name: ROOT / name for name in listed.splitlines() if (ROOT / name).exists()},
        **{str(path.relative_to(build)): path for path in generated},
        # The generated headers accept only the version that generated them.
        "include/flatbuffers": header_folder(build, "FLATBUFFERS") / "flatbuffers",
        "include/xxhash.h": header_folder(build, "XXHASH") / "xxhash.h",
        **{place: path for name in PACKAGES for place, path in package_files(name).items()},
        f"prebuilt/{compiler.name}": compiler,
        **{f"prebuilt/{name}": path for name, path in needed_libraries(compiler).items()},
    }


def pack(build: Path, output: Path) -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        tarfile.open(output, "w:gz", compresslevel=6, dereference=True) as archive,
    ):
        compiler = Path(scratch) / "libThunderCompiler.so"
        output_of("strip", "-o", compiler, build / "lib" / compiler.name)
        for name, path in contents(build, compiler).items():
            archive.add(path, f"{NAME}/{name}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev gpu-bundle", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("-o", "--output", type=Path, help=f"default: build/{NAME}.tar.gz")
    options = parser.parse_args()
    output = options.output or options.build / f"{NAME}.tar.gz"
    try:
        pack(options.build, output)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"gpu-bundle: {error}")
    size = output.stat().st_size
    if size > MOST_BYTES:
        sys.exit(f"gpu-bundle: {output} has {size} bytes, and may have {MOST_BYTES}")
    print(f"{output} ({size / 1e6:.1f} MB). On the GPU host: tar xf {output.name} && {NAME}/run")


if __name__ == "__main__":
    main()

"""Installs Thunder as users do, into new virtual environments, and runs it there."""

import argparse
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from old_libraries import GLIBC, create_conda_prefix, old_libraries

from thunder_mlir.installation import TORCH_RELEASES, runtime_for

ROOT = Path(__file__).resolve().parents[2]
UV = "uv" if not (local := Path(sys.executable).with_name("uv")).exists() else local
PYTHON = f"python={sys.version_info.major}.{sys.version_info.minor}"
OLDEST = TORCH_RELEASES[0]
UNSUPPORTED = "2.12.0"
IN_CONDA = "2.13.0"
# Lightning Thunder cannot be imported with PyTorch 2.13 or later.
WITH_LIGHTNING = "2.11.0"
GRAPH = ROOT / "test/Runtime/run.mlir"
IMPORTING = ["python", "-c", "import thunder"]

TRAINING_STEP = """
import copy, importlib.util, os, torch

if importlib.util.find_spec("triton"):
    import triton._C.libtriton

model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.GELU(), torch.nn.LayerNorm(64))
reference, x = copy.deepcopy(model), torch.randn(16, 32)
compiled = torch.compile(model, backend="thunder")
with torch.profiler.profile() as profile:
    for each in (compiled, reference):
        each(x).sin().sum().backward()
        torch.optim.SGD(each.parameters(), lr=0.01).step()
torch.testing.assert_close(model.state_dict(), reference.state_dict())
kernels = [event for event in profile.events() if event.name.startswith("cpuFusion")]
assert len(kernels) >= 2, "forward and backward have a kernel each"

import thunder
assert thunder.__file__.startswith(os.getcwd()), thunder.__file__
thunder.export(model, (x,)).save("model.thunder")
"""

NOTHING_OF_THE_SYSTEM = """
mapped = {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
assert not (ours := [name for name in mapped if name.startswith(("/lib", "/usr/lib"))]), ours
assert len([name for name in mapped if "libstdc++" in name]) == 1
print(os.confstr("CS_GNU_LIBC_VERSION"))
"""


def install(environment, *requirements):
    python = environment / "bin" / "python"
    subprocess.run([UV, "pip", "install", "-q", "--python", python, *requirements], check=True)


def new_environment(folder, *requirements):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install(folder, *requirements)
    return folder


def run_alone(environment, *command, path=None, **variables):
    """With nothing but the environment on PATH, and so no compiler."""
    variables |= {"PATH": path or str(environment / "bin"), "HOME": str(environment)}
    return subprocess.run(command, env=variables, cwd=environment, capture_output=True, text=True)


def expect(environment, command, text="", status=0, **settings):
    result = run_alone(environment, *command, **settings)
    if result.returncode != status or text not in result.stdout + result.stderr:
        sys.exit(f"{command[0]} gave {result.returncode}:\n{result.stdout}{result.stderr}")


def check_use(environment):
    expect(environment, ["python", "-c", TRAINING_STEP])
    expect(environment, ["thunder-run", "model.thunder", "--random-inputs"], "float32[16, 64]")
    expect(environment, ["thunder-run", GRAPH, "--random-inputs", "--time"], "cpuFusion0")
    expect(environment, ["thunder-opt", GRAPH, "--thunder-pipeline=until=outline"], "cpuFusion0")
    expect(environment, ["thunder-translate", GRAPH, "--to-trace"], "def computation")


def torch_files(environment):
    """Changes if any installer writes PyTorch anew, even the same release."""
    [record] = environment.glob("lib/python3.??/site-packages/torch-*-info")
    files = [record, *record.iterdir(), *record.with_name("torch").glob("lib/*")]
    return {path: (path.lstat().st_ino, path.lstat().st_ctime_ns) for path in files}


def add_with_pip(environment, *words):
    """With all dependencies, as a user would."""
    before = torch_files(environment)
    pip = [environment / "bin" / "python", "-m", "pip", "install", "-q", "--no-compile"]
    subprocess.run([*pip, *words], check=True)
    if torch_files(environment) != before:
        sys.exit("installing Thunder has changed the installed PyTorch")


def newest_wheel():
    wheel = max(ROOT.glob("dist/*.whl"), key=os.path.getmtime, default=None)
    return wheel or sys.exit("dist/ has no wheel; run ./dev wheel")


def package_in(environment):
    [package] = environment.glob("lib/python3.??/site-packages/thunder")
    return package


def check_embedding(environment):
    """The package as the prefix of a C++ project, which has to get this release's runtime."""
    build, prefix = environment / "run_ir", f"-DCMAKE_PREFIX_PATH={package_in(environment)}"
    for words in (["-S", ROOT / "examples/run_ir", "-B", build, prefix], ["--build", build]):
        subprocess.run(["cmake", *words], check=True, stdout=subprocess.DEVNULL)
    expect(environment, [build / "run-ir"])


def check_lightning(environment):
    install(environment, "lightning-thunder")
    # Installed over us, it is whole, and only our entry point is left to refuse.
    entering = ["python", "-c", "import thunder.front.entry_point"]
    expect(environment, entering, "pip uninstall lightning-thunder", status=1)
    install(environment, "--no-deps", "--reinstall", newest_wheel())
    expect(environment, IMPORTING, "pip uninstall lightning-thunder", status=1)
    expect(environment, ["pip", "uninstall", "-y", "lightning-thunder", "thunder-mlir"])
    install(environment, "--no-deps", newest_wheel())
    expect(environment, IMPORTING)


def check_old_glibc(environment, release, old):
    """The old loader runs conda-forge's Python, since this system's needs this system's glibc."""
    create_conda_prefix(conda := environment / "conda", "--no-pyc", PYTHON)
    package = package_in(environment)
    [loader] = old.glob("*/sysroot/lib64/ld-linux-*")
    folders = f"{loader.parent}:{old / 'lib'}:{conda / 'lib'}"
    start = [loader, "--inhibit-cache", "--library-path", folders]
    # Python's own search path would find conda-forge's new ones first.
    preloaded = f"{old / 'lib/libstdc++.so.6'} {old / 'lib/libgcc_s.so.1'}"
    python = [*start, conda / "bin/python", "-c", TRAINING_STEP + NOTHING_OF_THE_SYSTEM]
    # Without the cache, which would spare the compiler its work.
    variables = {"PYTHONPATH": str(package.parent), "THUNDER_CACHE_DIR": "off"}
    expect(environment, python, f"glibc {GLIBC}", LD_PRELOAD=preloaded, **variables)
    run = [*start, runtime_for(release, package) / "bin/thunder-run"]
    # Every symbol is looked up at once, and not only those that get called.
    expect_bound = functools.partial(expect, environment, LD_BIND_NOW="1")
    expect_bound([*run, "model.thunder", "--random-inputs"], "float32[16, 64]")
    expect_bound([*run, GRAPH, "--random-inputs", "--time"], "cpuFusion0")
    expect_bound([*run, "missing.thunder"], "No such file", status=1)
    expect_bound([*start, package / "bin/thunder-opt", GRAPH, "--thunder-pipeline"], "cpuFusion0")
    expect_bound([*start, package / "bin/thunder-translate", GRAPH, "--to-trace"], "computation")


def check_release(release, folder):
    environment = new_environment(folder, f"torch=={release}")
    add_with_pip(environment, newest_wheel())
    check_use(environment)
    direct = [package_in(environment) / "bin/thunder-run", "model.thunder", "--random-inputs"]
    expect(environment, direct, "float32[16, 64]", path=os.defpath)
    libraries = package_in(environment).with_name("torch") / "lib"
    shutil.copytree(package_in(environment), apart := environment / "apart" / "thunder")
    direct[0] = apart / "bin/thunder-run"
    expect(environment, direct, "float32[16, 64]", path=os.defpath, LD_LIBRARY_PATH=str(libraries))
    check_embedding(environment)
    if old := old_libraries():
        check_old_glibc(environment, release, old)
        print(f"ok: {release} on glibc {GLIBC}", flush=True)
    else:
        print(f"skipped: {release} on glibc {GLIBC}, which needs micromamba", flush=True)
    if release == WITH_LIGHTNING:
        check_lightning(environment)


def check_unsupported(folder):
    environment = new_environment(folder, f"torch=={UNSUPPORTED}")
    add_with_pip(environment, newest_wheel())
    refusal = f"cannot run with PyTorch {UNSUPPORTED}"
    expect(environment, IMPORTING, refusal, status=1)
    compiling = "import torch; torch.compile(abs, backend='thunder')(torch.ones(1))"
    expect(environment, ["python", "-c", compiling], refusal, status=1)
    expect(environment, ["thunder-run", "model.thunder"], refusal, status=1)
    direct = [package_in(environment) / "bin/thunder-run"]
    expect(environment, direct, "was built for PyTorch", status=1, path=os.defpath)


def check_conda(folder):
    """conda-forge's PyTorch has no CUDA, comes from another compiler, and lies elsewhere."""
    environment = folder / "conda"
    create_conda_prefix(environment, "--no-pyc", PYTHON, "pip", f"pytorch={IN_CONDA}=cpu_generic*")
    add_with_pip(environment, newest_wheel())
    check_use(environment)


def check_git(folder, *, isolated):
    """It installs the last commit, for another PyTorch than an isolated build would fetch."""
    environment = new_environment(folder, f"torch=={OLDEST}", "scikit-build-core")
    options = [] if isolated else ["--no-build-isolation"]
    add_with_pip(environment, *options, f"git+{ROOT.as_uri()}")
    check_use(environment)


def main():
    # pip would take the build's package for an installed one.
    del os.environ["PYTHONPATH"]
    of_wheel = {release: functools.partial(check_release, release) for release in TORCH_RELEASES}
    of_wheel |= {"unsupported": check_unsupported, "conda": check_conda}
    checks = of_wheel | {
        "git": functools.partial(check_git, isolated=False),
        "git-isolated": functools.partial(check_git, isolated=True),
    }
    parser = argparse.ArgumentParser(prog="./dev check-installs", description=__doc__)
    choices = f"some of {', '.join(checks)}; or `wheel`, for all that do not use git"
    parser.add_argument("only", nargs="*", help=choices)
    names = parser.parse_args().only or list(checks)
    if "wheel" in names:
        names = [*of_wheel, *(name for name in names if name != "wheel")]
    if unknown := [name for name in names if name not in checks]:
        parser.error(f"there is no check {unknown[0]!r}; name {choices}")
    for name in dict.fromkeys(names):
        if name == "conda" and not shutil.which("micromamba"):
            print(f"skipped: {name}, which needs micromamba", flush=True)
            continue
        with tempfile.TemporaryDirectory(prefix="thunder-install-") as folder:
            checks[name](Path(folder))
        print(f"ok: {name}", flush=True)


if __name__ == "__main__":
    main()

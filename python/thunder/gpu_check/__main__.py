"""Checks every GPU schedule against eager PyTorch, and then times the fusion workloads.

With THUNDER_EMULATE_GPU=1 the checks run on the emulator at small sizes, and nothing is timed.
"""

import argparse
import fnmatch
import functools
import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch

from thunder import CompileError, gpu
from thunder.benchmarks.workloads import WORKLOADS
from thunder.gpu_check.checks import CHECKS, DTYPES, WORKLOAD_DTYPES, Outcome, attempt
from thunder.gpu_check.compare import CheckSkipped
from thunder.gpu_check.ptx import workload_kernels
from thunder.gpu_check.timing import Times, copy_bandwidth, time_workload

# No timing starts after this, so that a run ends within eight minutes.
_LAST_START_SECONDS = 420
_TIMING_HEADINGS = ("eager ms", "inductor ms", "thunder ms", "GB/s", "% of copy", "x inductor")


def _print_row(name: str, cells: Sequence[str], notes: Sequence[str] = ()) -> None:
    print(f"{name:28}{''.join(f'{cell:>12}' for cell in cells)}  {'; '.join(notes)}".rstrip())
    sys.stdout.flush()


def _run_checks(names: Sequence[str], dtypes: Sequence[str], device: str) -> list[Outcome]:
    _print_row("check", dtypes)
    outcomes: list[Outcome] = []
    for name in names:
        row = {
            dtype: attempt(functools.partial(CHECKS[name].run, device, DTYPES[dtype]))
            for dtype in dtypes
            if dtype in CHECKS[name].dtypes
        }
        notes = [f"{dtype}: {outcome.reason}" for dtype, outcome in row.items() if outcome.reason]
        _print_row(name, [row[dtype].verdict if dtype in row else "-" for dtype in dtypes], notes)
        outcomes += row.values()
    return outcomes


def _timing_cells(times: Times, copy_rate: float) -> list[str]:
    rate = times.bytes_moved / times.thunder
    return [
        *(f"{1000 * seconds:.3f}" for seconds in (times.eager, times.inductor, times.thunder)),
        f"{rate / 1e9:.0f}",
        f"{100 * rate / copy_rate:.0f}",
        f"{times.inductor / times.thunder:.2f}",
    ]


def _run_timings(workloads: Sequence[tuple[str, str]], last_start: float) -> list[Outcome]:
    print()
    _print_row("workload", _TIMING_HEADINGS)
    # Measured within an attempt, since a check that failed may have left the GPU unusable.
    copy_rate = functools.cache(copy_bandwidth)
    speedups = []

    def measure(name: str, dtype: str) -> None:
        if time.monotonic() > last_start:
            raise CheckSkipped("out of time; name it to run it alone")
        times = time_workload(WORKLOADS[name], DTYPES[dtype])
        _print_row(f"{name} {dtype}", _timing_cells(times, copy_rate()))
        speedups.append(times.inductor / times.thunder)

    outcomes = []
    for name, dtype in workloads:
        outcomes.append(outcome := attempt(functools.partial(measure, name, dtype)))
        if outcome.reason:
            _print_row(f"{name} {dtype}", [outcome.verdict], [outcome.reason])
    if speedups:
        _print_row("device copy", ["", "", "", f"{copy_rate() / 1e9:.0f}", "100"])
        _print_row("geometric mean", [*[""] * 5, f"{statistics.geometric_mean(speedups):.2f}"])
    return outcomes


def _write_ptx(workloads: Sequence[tuple[str, str]], arch: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    count = 0
    for name, dtype in workloads:
        for kernel, text in workload_kernels(WORKLOADS[name], DTYPES[dtype], arch):
            (folder / f"{name}_{dtype}_{kernel}.ptx").write_text(text)
            count += 1
    print(f"Wrote {count} kernels for {arch} to {folder}. None was run.")


def _make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m thunder.gpu_check", description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="NAME", help="only these; * is a wildcard")
    parser.add_argument("--dtype", choices=list(DTYPES), help="only this one")
    parser.add_argument(
        "--compile-only", action="store_true", help="write the workloads' PTX; needs no GPU"
    )
    parser.add_argument("--arch", default="sm_90", help="for --compile-only (default: sm_90)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="for --compile-only")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    started = time.monotonic()
    parser = _make_parser()
    options = parser.parse_args(argv)
    known = list(WORKLOADS if options.compile_only else CHECKS)
    names = [] if options.patterns else known
    for pattern in options.patterns:
        if not (matching := fnmatch.filter(known, pattern)):
            parser.error(f"{pattern!r} matches none of {', '.join(known)}")
        names += [name for name in matching if name not in names]
    dtypes = [options.dtype] if options.dtype else list(DTYPES)
    workload_dtypes = [options.dtype] if options.dtype else WORKLOAD_DTYPES
    workloads = [(name, dtype) for name in names if name in WORKLOADS for dtype in workload_dtypes]

    if options.compile_only:
        if not options.out or not re.fullmatch(r"sm_\w+", options.arch):
            parser.error("--compile-only needs --out DIR, and an --arch such as sm_90")
        if gpu.is_emulated():
            parser.error("--compile-only is for a real GPU; unset THUNDER_EMULATE_GPU")
        try:
            _write_ptx(workloads, options.arch, options.out)
        except (CompileError, OSError) as error:
            parser.exit(1, f"{parser.prog}: {error}\n")
        return 0

    if gpu.is_emulated():
        print("On the emulator, at small sizes. No GPU is used, and nothing is timed.")
        outcomes = _run_checks(names, dtypes, "cpu")
    elif torch.cuda.is_available():
        print(f"On {torch.cuda.get_device_name()}, with PyTorch {torch.__version__}.")
        outcomes = _run_checks(names, dtypes, "cuda")
        if workloads:
            outcomes += _run_timings(workloads, started + _LAST_START_SECONDS)
    else:
        parser.error("PyTorch finds no GPU; use --compile-only, or set THUNDER_EMULATE_GPU=1")
    counts = Counter(outcome.verdict for outcome in outcomes)
    summary = ", ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "nothing ran"
    print(f"\n{summary} in {time.monotonic() - started:.0f} s")
    return int(any(outcome.failed for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())

"""Times the fusion workloads on the CPU in f32, beside eager PyTorch and Inductor."""

import argparse
import functools
import statistics
import sys

import torch
from torch._inductor.cpu_vec_isa import pick_vec_isa

from thunder.benchmarks.clock import median_seconds
from thunder.benchmarks.workloads import WORKLOADS, Workload
from thunder.gpu_check.compare import expect_like_eager, make_seed, run_step

_ROWS = 1024
_CALLS_PER_ROUND = 8


def _time(workload: Workload) -> list[float]:
    """Seconds per call in eager, Inductor and Thunder."""
    torch.compiler.reset()
    torch.manual_seed(0)
    function, args = workload.example(_ROWS, "cpu", torch.float32)
    seed = make_seed(function, args)
    peer, ours = (torch.compile(function, backend=name) for name in ("inductor", "thunder"))
    expect_like_eager(run_step(ours, args, seed), function, args, seed)
    run_step(peer, args, seed)
    steps = [functools.partial(run_step, version, args, seed) for version in (function, peer, ours)]
    return median_seconds(steps, _CALLS_PER_ROUND)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m thunder.benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(WORKLOADS)}; all by default")
    names = parser.parse_args().names or list(WORKLOADS)
    if unknown := [name for name in names if name not in WORKLOADS]:
        parser.error(f"no workload is called {unknown[0]}; there are {', '.join(WORKLOADS)}")
    if not pick_vec_isa():
        sys.exit("Inductor has fallen back to scalar code here, so a comparison would flatter us")

    print("| Workload | Eager, ms | Inductor, ms | Thunder, ms | Over Inductor |")
    print("|---" * 5 + "|")
    ratios = []
    for name in names:
        times = _time(WORKLOADS[name])
        ratios.append(times[1] / times[2])
        cells = " | ".join(f"{1000 * time:.2f}" for time in times)
        print(f"| `{name}` | {cells} | {ratios[-1]:.2f}x |", flush=True)
    print(f"| Geometric mean | | | | {statistics.geometric_mean(ratios):.2f}x |")


if __name__ == "__main__":
    main()

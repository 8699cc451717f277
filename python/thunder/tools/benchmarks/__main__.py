"""Times workloads on the CPU in f32, beside eager PyTorch and Inductor."""

import argparse
import contextlib
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from thunder._torch.inductor import pick_vec_isa
from thunder.tools.benchmarks import drawn, models  # noqa: F401 - they register their workloads
from thunder.tools.benchmarks.chart import bar_chart
from thunder.tools.benchmarks.limits import Limits, measure_limits
from thunder.tools.benchmarks.measure import CONTENDERS, Result, empty_caches, measure
from thunder.tools.benchmarks.workloads import BASE_ROWS, GROUPS


def _print_row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _cells(result: Result, subject: str, peer: str, limits: Limits) -> list[str]:
    ours = result.seconds[subject]
    shares = {
        "FMA": result.flops / ours / limits.flops,
        "memory": result.least_bytes / ours / limits.bytes_read,
    }
    bound = max(shares, key=shares.__getitem__)
    return [
        *(f"{1000 * time:.3g}" for time in result.seconds.values()),
        f"{result.seconds[peer] / ours:.2f}x",
        f"{shares[bound]:.0%} {bound}",
        " / ".join(f"{time:.1f}" for time in result.first_call.values()),
        " / ".join(f"{result.peak_bytes[name] / 1e6:.1f}" for name in result.first_call),
        " / ".join(f"{result.saved_bytes[name] / 1e6:.3f}" for name in result.first_call),
    ]


def _parse() -> tuple[argparse.Namespace, dict[str, list[str]]]:
    parser = argparse.ArgumentParser(prog="python -m thunder.benchmarks", description=__doc__)
    names_help = f"workloads, or the groups {', '.join(GROUPS)}; `fusion` by default"
    parser.add_argument("names", nargs="*", default=["fusion"], help=names_help)
    parser.add_argument(
        "--peers",
        nargs="*",
        choices=[name for name in CONTENDERS if name not in ("thunder", "autotuned")],
        help="`tuned` is Inductor with freezing and max-autotune; `nothing` computes nothing",
    )
    autotune_help = "measure mode='max-autotune' against our default, and by default no other peer"
    parser.add_argument("--autotune", action="store_true", help=autotune_help)
    parser.add_argument("--rows", type=int, default=BASE_ROWS, help="scales the inputs")
    parser.add_argument("--dynamic", action="store_true", help="compile with symbolic sizes")
    parser.add_argument("--keep-caches", action="store_true", help="use the usual disk caches")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="also draw the ratios")
    options = parser.parse_args()
    if options.peers is None:
        options.peers = [] if options.autotune else ["inductor"]
    known = [name for group in GROUPS.values() for name in group]
    if unknown := [name for name in options.names if name not in (*GROUPS, *known)]:
        parser.error(f"no workload is called {unknown[0]}; there are {', '.join(known)}")
    if options.rows < 32:
        parser.error("--rows must be at least 32")
    if options.chart and (options.autotune or options.peers[:1] != ["inductor"]):
        parser.error("--chart needs `inductor` as the first of --peers, and no --autotune")
    chosen = {
        group: [name for name in workloads if {group, name} & set(options.names)]
        for group, workloads in GROUPS.items()
    }
    return options, {group: names for group, names in chosen.items() if names}


def _run(options: argparse.Namespace, chosen: dict[str, list[str]]) -> None:
    if {"inductor", "tuned"} & set(options.peers) and not pick_vec_isa():
        sys.exit("Inductor has fallen back to scalar code here, so a comparison would flatter us")
    limits = measure_limits()
    print(f"Limits: {limits.flops / 1e9:.0f} GFLOP/s, {limits.bytes_read / 1e9:.1f} GB/s read.\n")
    contenders = [*dict.fromkeys(options.peers), "thunder"]
    peer = [*options.peers, "eager"][0]
    if options.autotune:
        contenders, peer = [*contenders, "autotuned"], "thunder"
    subject = contenders[-1]
    headings = ["Workload", *(f"{name}, ms" for name in ("eager", *contenders)), f"Over {peer}"]
    headings += ["Of the limit", "First call, s", "Peak, MB", "Saved, MB"]
    _print_row(headings)
    print("|---" * len(headings) + "|")
    ratios: dict[str, dict[str, float]] = {}
    for group, names in chosen.items():
        ratios[group] = {}
        for name in names:
            result = measure(GROUPS[group][name], options.rows, contenders, dynamic=options.dynamic)
            ratios[group][name] = result.seconds[peer] / result.seconds[subject]
            _print_row([f"`{name}`", *_cells(result, subject, peer, limits)])
        mean = f"**{statistics.geometric_mean(ratios[group].values()):.2f}x**"
        _print_row([f"**{group}**", *[""] * (len(contenders) + 1), mean, "", "", "", ""])
    if options.chart:
        options.chart.write_text(bar_chart("Thunder's speed as a multiple of Inductor's", ratios))


def main() -> None:
    options, chosen = _parse()
    try:
        with contextlib.nullcontext() if options.keep_caches else empty_caches():
            _run(options, chosen)
    except (ArithmeticError, ImportError, OSError) as error:
        sys.exit(f"thunder.benchmarks: {error}")


if __name__ == "__main__":
    main()

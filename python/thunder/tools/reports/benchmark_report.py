"""Times each of a function's graphs against Inductor, and saves scripts where the two differ."""

import functools
import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from thunder.front.api import last_backward_traces, last_traces
from thunder.front.repro import files
from thunder.front.repro.files import Folder
from thunder.tools.dev_utils.utils import _benchmark_fusion_region_with_nvfuser_and_torch_compile
from thunder.tools.examine import get_fusion_symbols
from thunder.tools.reports.benchmark_utils import (
    KernelTime,
    ThunderCompileSpecification,
    TorchEagerSpecification,
    TorchInductorSpecification,
    WallTimeWithMemoryUsage,
)
from thunder.tools.reports.report import (
    ThunderFusionReport,
    ThunderFXGraphReport,
    ThunderSplitGraphReport,
    failure_of,
    get_thunder_fxgraph_reports,
)
from thunder.tools.repro import replay


@dataclass(frozen=True)
class _Comparison:
    root: Path
    times_are_close: Callable[[float, float], bool]
    peaks_are_close: Callable[[float, float], bool]
    say: Callable[[str], None]

    def compare(self, part: ThunderSplitGraphReport, folder: Path) -> bool:
        """Gives whether both compilers could run it."""
        specs = ThunderCompileSpecification(), TorchInductorSpecification()
        if [spec for spec in specs if not self.runs(part, spec)]:
            return False
        for timer in (
            (WallTimeWithMemoryUsage, KernelTime)
            if part.record.uses_cuda
            else (WallTimeWithMemoryUsage,)
        ):
            ours, theirs = (part.run_benchmark(spec, timer)[1:] for spec in specs)
            for step, *pair in zip(("forward", "backward"), ours, theirs, strict=True):
                if None in pair:
                    continue
                times = [each.median for each in pair]  # type: ignore[union-attr]
                peaks = [getattr(each, "max_allocated_memory", None) or 0 for each in pair]
                note = self._times(f"{part.graph_name} {step} by {timer.__name__}", *times)
                gaps = {folder: note} if not self.times_are_close(*times) else {}
                if not self.peaks_are_close(*peaks):
                    gaps[folder / "memory_issue"] = f"Peaks of {peaks[0]} and {peaks[1]} bytes"
                for where, text in gaps.items():
                    for spec in specs:
                        path = part.write_benchmark(where, spec, timer, extra_comment_str=text)
                        self.say(f"  saved {path}")
        return True

    def runs(self, part: ThunderSplitGraphReport, spec: Any) -> bool:
        if failure := failure_of(functools.partial(part.run_repro, spec)):
            path = part.write_repro(self.root / "failed", spec, extra_comment_str=failure)
            self.say(f"{part.graph_name} fails under {spec.name}; see {path}")
        return not failure

    def compare_fusions(self, part: ThunderSplitGraphReport, folder: Path) -> None:
        jitted, graph = part.compile(ThunderCompileSpecification(nv_store_fusion_inputs=True))
        replay.run_forward_backward(functools.partial(graph.call, jitted), *graph.make_inputs())
        for side, traces in (
            ("forward", last_traces(jitted)),
            ("backward", last_backward_traces(jitted)),
        ):
            for bsym in get_fusion_symbols(traces[-1]) if traces else ():
                found = _benchmark_fusion_region_with_nvfuser_and_torch_compile(bsym)
                times = found.nvfuser_walltime.median, found.torch_compile_walltime.median
                self._times(name := f"{part.graph_name}_{bsym.sym.name}_{side}", *times)
                if not self.times_are_close(*times):
                    path = ThunderFusionReport(name, bsym.sym.name, traces[-1]).write_repro(folder)
                    self.say(f"  saved {path}")

    def _times(self, what: str, ours: float, theirs: float) -> str:
        self.say(text := f"{what}: Thunder {1000 * ours:.3f} ms, Inductor {1000 * theirs:.3f} ms")
        return text


def thunderfx_benchmark_report_from_splits(
    thunder_fxgraph_reports: Iterable[ThunderFXGraphReport],
    folder_path: Folder,
    compare_fusion: bool = False,
    time_rtol: float = 0.5,
    time_atol: float = 0.0,
    memory_usage_rtol: float = 0.5,
    memory_usage_atol: float = 0.0,
    stream: TextIO | None = None,
    check_torch_runnablility: bool = False,
) -> None:
    """The tolerances are those of `math.isclose`, for seconds and for bytes on a GPU."""
    with files.writing_to(folder_path) as root:
        comparison = _Comparison(
            root,
            functools.partial(math.isclose, rel_tol=time_rtol, abs_tol=time_atol),
            functools.partial(math.isclose, rel_tol=memory_usage_rtol, abs_tol=memory_usage_atol),
            functools.partial(print, file=stream or sys.stdout),
        )
    for report in thunder_fxgraph_reports:
        for part in report.subgraph_reports:
            if check_torch_runnablility and not comparison.runs(part, TorchEagerSpecification()):
                continue
            if comparison.compare(part, root / report.graph_name) and compare_fusion:
                comparison.compare_fusions(part, root / report.graph_name / "fusion_reports")


def thunderfx_benchmark_report(
    fn: Callable[..., Any],
    folder_path: Folder,
    check_torch_runnablility: bool = True,
    time_rtol: float = 0.5,
    time_atol: float = 0.0,
    memory_usage_rtol: float = 0.5,
    memory_usage_atol: float = 0.0,
    compare_fusion: bool = False,
    stream: TextIO | None = None,
    **options: Any,
) -> Callable[..., None]:
    """A function that takes the arguments of `fn`. `options` are those of `thunderfx`."""
    capture = get_thunder_fxgraph_reports(fn, stream, **options)
    tolerances = time_rtol, time_atol, memory_usage_rtol, memory_usage_atol

    def report(*args: Any, **kwargs: Any) -> None:
        thunderfx_benchmark_report_from_splits(
            capture(*args, **kwargs),
            folder_path,
            compare_fusion,
            *tolerances,
            stream,
            check_torch_runnablility,
        )

    return report

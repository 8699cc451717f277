"""Reports on the graphs of a function, and scripts for all of them or for those that fail."""

import dataclasses
import functools
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import torch
from torch.fx import GraphModule

from thunder.backend.traces.trace import TraceCtx
from thunder.front.api import compile_data, last_backward_traces, last_traces
from thunder.front.dynamo.entry import split_keywords
from thunder.front.dynamo.splitter import THUNDER_PREFIX, split
from thunder.front.dynamo.utils import SplitReason
from thunder.front.jit.options import parse_settings
from thunder.front.repro import files
from thunder.front.repro.files import Folder
from thunder.front.repro.record import GraphRecord, settings_of
from thunder.tools.examine import get_fusion_symbols
from thunder.tools.reports.benchmark_utils import (
    CompileSpecificationInterface,
    ThunderCompileSpecification,
)
from thunder.tools.reports.graph_report import FXGraphReport
from thunder.tools.repro import loading
from thunder.tools.repro.capturing import run_graphs
from thunder.tools.repro.comparison import run_forward_backward as run_forward_backward


@dataclass(frozen=True)
class FXReport:
    fx_graph_reports: list[FXGraphReport]
    dynamo_break_reasons: list[Any]

    def __str__(self) -> str:
        lines = [f"Dynamo Graph Count: {len(self.fx_graph_reports)}", "Dynamo Break Reasons:"]
        for number, cause in enumerate(self.dynamo_break_reasons, 1):
            lines.append(f"  Break Reason {number}: {cause.reason.splitlines()[0]}")
            lines += [f"    at {frame.filename}:{frame.lineno}" for frame in cause.user_stack]
        return "\n".join([*lines, "Graph information:", *(f"  {r}" for r in self.fx_graph_reports)])


def fx_report(fn: Callable[..., Any], /, **torch_options: Any) -> Callable[..., FXReport]:
    """A function that runs `fn` in eager, and reports the graphs that `torch.compile` captures."""
    if compile_data(fn) is not None:
        raise ValueError("fx_report needs the original function or module, not one from jit")

    def report(*args: Any, **kwargs: Any) -> FXReport:
        found = FXReport([], [])

        def note(module: GraphModule, inputs: Sequence[Any]) -> Any:
            name = f"graph{len(found.fx_graph_reports)}"
            record = GraphRecord(module, inputs, {})
            found.fx_graph_reports.append(FXGraphReport(module, name, record))
            cause = getattr(module, "compile_subgraph_reason", None)
            if cause and cause.graph_break:
                found.dynamo_break_reasons.append(cause)
            return module.forward(*inputs)

        run_graphs(fn, args, kwargs, note, torch_options)
        return found

    return report


@dataclass(frozen=True)
class ThunderFusionReport:
    name: str
    label: str
    trace: TraceCtx

    def write_repro(self, folder: Folder) -> Path:
        """What `thunder-translate --to-repro` prints for this region."""
        text = self.trace.graph.stage("fuse").module.repro(self.label)
        return _write_text(folder, f"{self.name}_repro", text)


class ThunderSplitGraphReport(FXGraphReport):
    """A submodule that Thunder compiles. `create_fusion_reports` fills in its traces."""

    fwd_trc: TraceCtx | None = None
    bwd_trc: TraceCtx | None = None
    fusion_reports: Sequence[ThunderFusionReport] = ()

    def create_fusion_reports(self) -> None:
        jitted, graph = self.compile(ThunderCompileSpecification())
        graph.call(jitted, *graph.make_inputs())
        self.fwd_trc = next(reversed(last_traces(jitted)), None)
        self.bwd_trc = next(reversed(last_backward_traces(jitted)), None)
        self.fusion_reports = [
            ThunderFusionReport(f"{self.graph_name}_{bsym.sym.name}_{side}", bsym.sym.name, trace)
            for side, trace in (("forward", self.fwd_trc), ("backward", self.bwd_trc))
            if trace
            for bsym in get_fusion_symbols(trace)
        ]


class ThunderFXGraphReport(FXGraphReport):
    split_reason: Sequence[SplitReason] = ()
    subgraph_reports: Sequence[ThunderSplitGraphReport] = ()

    def __str__(self) -> str:
        reasons = (f"  Split Reason {i}: {each.info}" for i, each in enumerate(self.split_reason))
        return "\n".join([super().__str__(), *reasons, *(f"  {r}" for r in self.subgraph_reports)])


def analyze_thunder_splits(report: FXGraphReport, **jit_options: Any) -> ThunderFXGraphReport:
    """Splits the graph as `ThunderCompiler` would, and compiles nothing."""
    data = parse_settings(report.graph, **jit_options)
    whole = report.record.with_settings(settings_of(data.executors_list, data.new_options()))
    if data.disable_torch_autograd and whole.modes.grad == "enable_grad":
        whole.modes = dataclasses.replace(whole.modes, grad="no_grad")
    result = ThunderFXGraphReport(report.graph, report.graph_name, whole)
    parts, result.split_reason = split(report.graph)
    records = {f"{THUNDER_PREFIX}0": whole}
    if result.split_reason:
        records = _records_of_parts(parts, whole)
    result.subgraph_reports = [
        ThunderSplitGraphReport(getattr(parts, name), f"{report.graph_name}_{name}", record)
        for name, record in records.items()
    ]
    return result


def _records_of_parts(parts: GraphModule, whole: GraphRecord) -> dict[str, GraphRecord]:
    """Runs the split graph in eager, to see what each part gets."""
    records = {}

    class Observer(torch.fx.Interpreter):
        def call_module(self, target: Any, args: Any, kwargs: Any) -> Any:
            if target.startswith(THUNDER_PREFIX):
                records[target] = GraphRecord(self.fetch_attr(target), args, whole.settings)
            return super().call_module(target, args, kwargs)

    graph = loading.load(whole, real_inputs=True)
    graph.call(Observer(parts).run, *whole.with_measures(graph.make_inputs()))
    return records


def get_thunder_fxgraph_reports(
    fn: Callable[..., Any], /, stream: TextIO | None = None, **options: Any
) -> Callable[..., list[ThunderFXGraphReport]]:
    """`options` are those of `thunderfx`. Summaries go to `stream`, by default standard output."""
    for_torch, ours = split_keywords(options)
    # These two reach a backend through `torch.compile`, and the capture has no use for them.
    ours |= for_torch.pop("options", None) or {}
    ours |= {"mode": mode} if (mode := for_torch.pop("mode", None)) else {}
    capture = fx_report(fn, **for_torch)

    def report(*args: Any, **kwargs: Any) -> list[ThunderFXGraphReport]:
        captured = capture(*args, **kwargs)
        reports = [analyze_thunder_splits(each, **ours) for each in captured.fx_graph_reports]
        print(captured, "Thunder's submodules:", *reports, sep="\n", file=stream or sys.stdout)
        return reports

    return report


def failure_of(attempt: Callable[[], object]) -> str | None:
    try:
        attempt()
    except Exception as error:
        return f"It fails with:\n{type(error).__name__}: {error}"
    return None


def save_failing_repros(
    reports: Iterable[FXGraphReport],
    compile_fn: CompileSpecificationInterface,
    repros_folder: Folder,
    *,
    check_consistency: bool = False,
) -> list[Path]:
    """Saves the graphs that raise, or with `check_consistency` differ from eager."""
    with files.writing_to(repros_folder) as folder:
        pass
    return [
        report.write_repro(
            folder, compile_fn, check_consistency=check_consistency, extra_comment_str=failure
        )
        for report in reports
        if (failure := failure_of(lambda: report.run_repro(compile_fn, check_consistency)))  # noqa: B023
    ]


def _write_text(folder: Folder, stem: str, text: str) -> Path:
    return files.write_files(folder, stem, lambda free: {f"{free}.py": text}, replace=True)[0]


def _save_traces(report: ThunderSplitGraphReport, folder: Path) -> None:
    for side, trace in (("fwd", report.fwd_trc), ("bwd", report.bwd_trc)):
        if trace:
            _write_text(folder, f"{report.graph_name}_{side}_trace", str(trace))


def save_thunderfx_repros(
    fn: Callable[..., Any],
    folder_path: Folder,
    /,
    *,
    use_benchmark: bool = False,
    check_runnability: bool = False,
    save_fusion: bool = False,
    save_trace: bool = False,
    stream: TextIO | None = None,
    force_overwrite: bool = False,
    **options: Any,
) -> Callable[..., list[ThunderFXGraphReport]]:
    """A function that runs `fn`, and saves scripts for each graph in a folder `graph<i>`.

    The folder must be new or empty. `force_overwrite` removes only the files that Thunder wrote.
    """
    capture = get_thunder_fxgraph_reports(fn, stream, **options)
    thunder = ThunderCompileSpecification()

    def save_part(part: ThunderSplitGraphReport, folder: Path) -> None:
        part.write_thunder_repro(folder, use_benchmark)
        part.write_inductor_repro(folder, use_benchmark)
        failure = (
            failure_of(functools.partial(part.run_repro, thunder)) if check_runnability else None
        )
        if (save_fusion or save_trace) and not failure:
            failure = failure_of(part.create_fusion_reports)
        if failure:
            name = f"failed_{part.graph_name}"
            path = part.write_repro(folder, thunder, file_name=name, extra_comment_str=failure)
            print(f"{part.graph_name} fails; see {path}", file=stream or sys.stdout)
        if save_trace:
            _save_traces(part, folder)
        for fusion in part.fusion_reports if save_fusion else ():
            fusion.write_repro(folder / "fusion_reports")

    def save(*args: Any, **kwargs: Any) -> list[ThunderFXGraphReport]:
        with files.writing_to(folder_path) as root:
            if any(root.iterdir()) and not force_overwrite:
                raise RuntimeError(f"{str(root)!r} already exists; pass force_overwrite=True")
        reports = capture(*args, **kwargs)
        with files.writing_to(root):
            files.remove_our_files(root)
        for report in reports:
            for part in report.subgraph_reports:
                save_part(part, root / report.graph_name)
        return reports

    return save

"""Checks one operator in one variant."""

import collections
import functools
import time
from dataclasses import dataclass

import torch

import thunder
from conformance import samples
from conformance.batch import Batch
from conformance.compare import Difference, Rules, compare
from like_cuda import like_target
from support import torch_calls
from sweeps.recording import emulation
from sweeps.tensors import describe_exception
from sweeps.workers import quietly
from thunder.importer.operators import decomposed_targets

BATCH_SIZE = 24


@dataclass(frozen=True)
class Variant:
    samples: int  # For each dtype, unless the user says.
    grad: bool = False
    dynamic: bool = False
    recorded: bool = False
    emulated: bool = False


VARIANTS = {
    "static": Variant(1),
    "gradient": Variant(1, grad=True),
    "dynamic": Variant(1, grad=True, dynamic=True),
    "recorded": Variant(4, grad=True, recorded=True),
    "extremes": Variant(3, grad=True, recorded=True),
    "emulator": Variant(2, grad=True, recorded=True, emulated=True),
}


@dataclass(frozen=True)
class Task:
    operator: str
    variant: str
    samples: int | None  # None is all.
    dtypes: tuple[str, ...] = tuple(samples.DTYPES)
    device: str = "cpu"
    seed: int = 0

    @property
    def key(self):
        choice = f"{self.samples or 'all'} of {','.join(self.dtypes)} by {self.seed}"
        return f"{self.operator} {self.variant} {self.device} {choice}"


def decomposed_among(aten_ops):
    """If this changes, so has the way that an operator is compiled."""
    return sorted(name for name in aten_ops if f"aten::{name}" in decomposed_targets())


def _attempt(run, count):
    """A list with an observation for each sample, or else with the exception."""
    try:
        return run()
    except Exception as error:
        return [error] * count


def _is_wrong(difference):
    return difference is not None and difference.kind != "rounding"


class _Checker:
    def __init__(self, task):
        self.op, self.variant = samples.operators()[task.operator], VARIANTS[task.variant]
        self.rules = Rules(
            values=not getattr(self.op, "has_nondeterministic_output", False)
            and "empty" not in self.op.name,
            by_element=type(self.op).__name__ in ("UnaryUfuncInfo", "BinaryUfuncInfo"),
        )
        self.counts = collections.Counter()
        self.notes = []
        self.torch_calls, self.aten_ops, self.kernels = {}, set(), 0

    def check(self, chosen):
        batch, count = Batch(self.op, chosen, grad=self.variant.grad), len(chosen)
        with emulation(self.variant.emulated), like_target():
            want = _attempt(batch.eager, count)
        if isinstance(want[0], Exception):
            return self._split(chosen, "eager raises", want[0])
        if self.variant.recorded:
            try:
                traced, ours = batch.recorded()
            except Exception as error:
                return self._split(chosen, "untraceable", error)
            peer = lambda: traced  # noqa: E731
        else:
            ours = functools.partial(batch.compiled, "thunder", dynamic=self.variant.dynamic)
            peer = functools.partial(batch.compiled, "aot_eager", dynamic=self.variant.dynamic)
        with thunder.record_graphs() as graphs, emulation(self.variant.emulated):
            got = _attempt(ours, count)
        if isinstance(got[0], Exception):
            is_dynamo_limit = isinstance(got[0], torch._dynamo.exc.Unsupported) and not graphs
            if count > 1 or is_dynamo_limit:
                return self._split(chosen, "untraceable", got[0])
        else:
            with emulation(self.variant.emulated):
                self._note_executors(graphs)
        in_f64 = functools.cache(batch.in_f64)
        theirs = functools.cache(lambda: _attempt(peer, count))
        for at, sample in enumerate(chosen):
            exact = lambda at=at: in_f64() and in_f64()[at]  # noqa: E731
            difference = self._compare(got[at], want[at], exact)
            if not _is_wrong(difference):
                self._count("right" if difference is None else "rounding", sample, difference)
            elif difference.kind == "strides" and not self.variant.recorded:
                # These are as traced. Whether we keep to the trace shows in the recorded variants.
                self._count("strides", sample, difference)
            elif count > 1 and isinstance(theirs()[at], Exception):
                self.check([sample])
            else:
                other = self._compare(theirs()[at], want[at], exact)
                is_shared = _is_wrong(other) and self._is_same_fault(got[at], theirs()[at], exact)
                self._count("upstream" if is_shared else "failing", sample, difference)
        return None

    def without_samples(self):
        """For an operator that the variant is not about. A failure still counts."""
        if "failing" not in self.counts:
            self.counts, self.notes = {}, []
        return self

    def _is_same_fault(self, ours, theirs, exact):
        """PyTorch's own graph excuses an error by failing, and a result only by giving it too."""
        if isinstance(ours, Exception) or isinstance(theirs, Exception):
            return isinstance(ours, Exception)
        return not _is_wrong(self._compare(ours, theirs, exact))

    def _compare(self, got, want, exact):
        if isinstance(got, Exception):
            return Difference("raises", describe_exception(got))
        return compare(got, want, exact, self.rules)

    def _split(self, chosen, outcome, error):
        if len(chosen) == 1:
            self._count(outcome, chosen[0], Difference("raises", describe_exception(error)))
            return
        step = 1 if len(chosen) < 8 else len(chosen) // 4
        for start in range(0, len(chosen), step):
            self.check(chosen[start : start + step])

    def _count(self, outcome, sample, difference):
        self.counts[outcome] += 1
        if difference:
            note = {"outcome": outcome, "kind": difference.kind, "detail": difference.detail}
            self.notes.append(note | {"sample": f"{sample.name} {sample}"})

    def _note_executors(self, graphs):
        for graph in graphs:
            for op in graph.operations("import"):
                if op.target.startswith("aten::"):
                    self.aten_ops.add(op.target.removeprefix("aten::"))
            fused = _Fused(graph.operations("fuse"))
            self.torch_calls |= torch_calls([fused])
            self.kernels += sum(bool(op.label) for op in fused.operations())


@dataclass
class _Fused:
    """A graph's ops once it is settled who runs them, which spares compiling it to the end."""

    listed: list

    def operations(self):
        return self.listed


def _chosen_samples(task):
    supported = samples.operators()[task.operator].supported_dtypes(task.device)
    options = {"device": task.device, "seed": task.seed}
    chosen = [
        sample
        for name in task.dtypes
        if samples.DTYPES[name] in supported
        for sample in samples.choose(task.operator, name, task.variant, task.samples, **options)
    ]
    if task.variant == "gradient":
        return [s for s in chosen if any(t.requires_grad for t in s.tensors)]
    if task.variant == "extremes":
        return [s for s in chosen if any(t.is_floating_point() for t in s.tensors)]
    return chosen


def _check(task):
    checker, chosen = _Checker(task), _chosen_samples(task)
    if task.variant == "extremes":
        # LAPACK and the like may hang or crash on them, and are not ours to test.
        if chosen:
            checker.check(chosen[:2])
        if checker.torch_calls or not checker.kernels:
            return checker.without_samples()
        checker, chosen = _Checker(task), [samples.with_extremes(s, task.seed) for s in chosen]
    for start in range(0, len(chosen), BATCH_SIZE):
        checker.check(chosen[start : start + BATCH_SIZE])
    return (
        checker.without_samples() if checker.variant.emulated and not checker.kernels else checker
    )


def check(task):
    """The record of this task."""
    began = time.process_time()
    with quietly():
        checker = _check(task)
    return {
        "counts": dict(checker.counts),
        "notes": checker.notes,
        "kernels": checker.kernels,
        "torch_calls": checker.torch_calls,
        "aten_ops": sorted(checker.aten_ops),
        "decomposed": decomposed_among(checker.aten_ops),
        "cpu_seconds": round(time.process_time() - began, 2),
    }

"""Runs PyTorch's profiler over some lines of a trace."""

import re
from typing import Any

import torch

from thunder.backend.extend import TemporaryExecutor
from thunder.backend.traces.trace import TraceCtx, TraceTag
from thunder.backend.transform import Transform


class _Window:
    """Starts the profiler and stops it, in the runs of one graph that count."""

    def __init__(self, transform: "ProfileTransform") -> None:
        self._transform = transform
        self._runs = 0

    def _counts(self) -> bool:
        return 0 < self._runs - self._transform.warmup_runs <= self._transform.number_runs

    def open(self) -> None:
        self._runs += 1
        if self._counts():
            self._transform._profile = self._transform._profile or torch.profiler.profile(
                acc_events=True
            )
            self._transform._profile.start()

    def close(self) -> None:
        if self._counts() and self._transform._profile:
            self._transform._profile.stop()


class ProfileTransform(Transform):
    """Profiles the lines from `start_idx` to before `end_idx`, in the runs after `warmup_runs`.

    With `input_match`, a regular expression, the two count only the lines that read a variable
    whose name it is found in.
    """

    def __init__(
        self,
        *,
        warmup_runs: int = 3,
        number_runs: int = 1,
        start_idx: int = 0,
        end_idx: int | None = None,
        input_match: str | None = None,
        backward: bool = False,
    ) -> None:
        if warmup_runs < 0 or number_runs < 1:
            raise ValueError("warmup_runs must be at least 0, and number_runs at least 1")
        self.warmup_runs, self.number_runs = warmup_runs, number_runs
        self.start_idx, self.end_idx = start_idx, end_idx
        self.input_match, self.backward = input_match, backward
        self._pattern = None if input_match is None else re.compile(input_match)
        self._profile: torch.profiler.profile | None = None
        self._has_lines = False

    def get_profile(self) -> torch.profiler.profile:
        if self._profile is None:
            cause = "no compiled trace has those lines"
            if self._has_lines:
                cause = f"the first {self.warmup_runs} runs only warm up"
            raise RuntimeError(f"nothing has been profiled yet: {cause}")
        return self._profile

    def _span(self, trace: TraceCtx) -> tuple[int, int] | None:
        lines = trace.bound_symbols[:-1]
        places = [
            at
            for at, bsym in enumerate(lines)
            if self._pattern is None
            or (
                bsym.sym.name != "python_del"
                and any(self._pattern.search(x.name) for x in bsym.flat_proxy_args)
            )
        ]
        if not (chosen := places[self.start_idx : self.end_idx]):
            return None
        following = places[places.index(chosen[-1]) + 1 :]
        return max(chosen[0], len(trace.args)), max(
            following[0] if following else len(lines), len(trace.args)
        )

    def transform_trace_post_optimization(self, computation_trace: Any, **kwargs: Any) -> Any:
        is_wanted = (TraceTag.BACKWARD in computation_trace.tags) == self.backward
        if is_wanted and (span := self._span(computation_trace)):
            self._has_lines = True
            window, executor = _Window(self), TemporaryExecutor()
            for at, name, action in (
                (span[1], "stop", window.close),
                (span[0], "start", window.open),
            ):
                operator = executor.register_operator(
                    f"{name}_profile", meta=lambda: None, fn=action
                )
                computation_trace.bound_symbols.insert(at, operator.bind(output=None))
        return computation_trace

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_profile": None}

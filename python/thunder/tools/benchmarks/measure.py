"""One workload beside its peers: time, first call, peak memory, and the work that it has to do."""

import contextlib
import copy
import functools
import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.fx import GraphModule
from torch.utils.flop_counter import FlopCounterMode

from thunder._torch.aot import aot_autograd, donate_no_buffers, traced_metadata
from thunder._torch.boxing import mark_as_boxed
from thunder._torch.trees import tree_leaves
from thunder.backend.measuring.comparer import difference_from_exact
from thunder.backend.measuring.timer import median_seconds, seconds
from thunder.tools.benchmarks.workloads import BASE_ROWS, Workload

Step = Callable[[], list[Tensor]]

_ROUND_SECONDS = 0.03


def _compile_to_nothing(module: GraphModule, _inputs: Sequence[Any]) -> Callable[..., Any]:
    """Gives the first call's results for ever, so what remains is Dynamo's and AOTAutograd's."""
    results: list[Any] = []
    if metadata := traced_metadata():
        donate_no_buffers(metadata)

    def run(inputs: list[Any]) -> list[Any]:
        if not results:
            results.extend(module(*inputs))
        return results[:]

    mark_as_boxed(run)
    return run


# The keywords of `torch.compile` for each contender.
CONTENDERS: dict[str, dict[str, Any]] = {
    "thunder": {"backend": "thunder"},
    "autotuned": {"backend": "thunder", "mode": "max-autotune"},
    "inductor": {"backend": "inductor"},
    "tuned": {"backend": "inductor", "options": {"freezing": True, "max_autotune": True}},
    "nothing": {"backend": aot_autograd(fw_compiler=_compile_to_nothing)},
}


@dataclass(frozen=True)
class Result:
    """The dictionaries are by contender. `eager` has no first call."""

    seconds: dict[str, float]
    first_call: dict[str, float]
    peak_bytes: dict[str, int]
    flops: int
    least_bytes: int
    saved_bytes: dict[str, int] = field(default_factory=dict)


def leaves_of(function: Any, args: Sequence[Tensor]) -> list[Tensor]:
    return [*args, *(function.parameters() if isinstance(function, nn.Module) else ())]


def make_step(
    call: Any, args: Sequence[Tensor], leaves: Sequence[Tensor], seed: Tensor | None
) -> Step:
    wanted = [leaf for leaf in leaves if leaf.requires_grad]

    def run() -> list[Tensor]:
        with torch.set_grad_enabled(seed is not None):
            results: list[Tensor] = tree_leaves(call(*args))
        if seed is not None:
            results += torch.autograd.grad(results[0], wanted, seed.to(results[0].dtype))
        return results

    return run


def _check(
    ours: Step, eager: Step, function: Any, args: Sequence[Tensor], seed: Tensor | None
) -> None:
    """Against f64, each result may err 4 times as much as eager's, plus 1e-5 of its size."""
    wide = copy.deepcopy(function).double() if isinstance(function, nn.Module) else function
    args = [
        arg.detach().double().requires_grad_(arg.requires_grad) if arg.is_floating_point() else arg
        for arg in args
    ]
    results = []
    for step in (ours, eager, make_step(wide, args, leaves_of(wide, args), seed)):
        torch.manual_seed(0)
        results.append([result.detach() for result in step()])
    for got, plain, exact in zip(*results, strict=True):
        if why := difference_from_exact(got, plain, exact, worst=False):
            raise ArithmeticError(f"Thunder {why}")


def peak_bytes_of(step: Step) -> int:
    """The most that the tensors which a call allocates hold at once."""
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        step()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        profile.export_chrome_trace(str(path))
        events = json.loads(path.read_text())["traceEvents"]
    held = peak = 0
    for event in sorted((e for e in events if e["name"] == "[memory]"), key=lambda e: e["ts"]):
        held += event["args"]["Bytes"]
        peak = max(peak, held)
    return peak


def saved_bytes_of(step: Step, leaves: Sequence[Tensor]) -> int:
    """Of the storages that autograd holds for backward, besides those of `leaves`."""
    sizes: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        sizes[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        step()
    given = {leaf.untyped_storage().data_ptr() for leaf in leaves}
    return sum(size for address, size in sizes.items() if address not in given)


@contextlib.contextmanager
def empty_caches() -> Iterator[None]:
    variables = ("THUNDER_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
    before = dict(os.environ)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update({name: os.path.join(folder, name) for name in variables})
        try:
            yield
        finally:
            os.environ.clear()
            os.environ.update(before)


def _example(workload: Workload, rows: int) -> tuple[Any, Sequence[Tensor], Tensor | None]:
    """The function, its arguments, and for training a gradient of its result."""
    torch.manual_seed(0)
    function, args = workload.example(rows, "cpu", torch.float32)
    return function, args, torch.randn_like(function(*args)) if workload.train else None


def first_call_seconds(workload: Workload, contender: str) -> float:
    function, args, seed = _example(workload, BASE_ROWS)

    def compile_and_call() -> None:
        compiled = torch.compile(function, **CONTENDERS[contender])
        make_step(compiled, args, leaves_of(function, args), seed)()

    return seconds(compile_and_call)


def measure(workload: Workload, rows: int, contenders: Sequence[str], *, dynamic: bool) -> Result:
    torch.compiler.reset()
    function, args, seed = _example(workload, rows)
    step_of = functools.partial(make_step, args=args, leaves=leaves_of(function, args), seed=seed)
    steps = {"eager": step_of(function)}
    first_call = {}
    for name in contenders:
        # Freezing would otherwise take the parameters away from the others.
        own = copy.deepcopy(function) if name == "tuned" else function
        compiled = torch.compile(own, dynamic=dynamic, **CONTENDERS[name])
        steps[name] = make_step(compiled, args, leaves_of(own, args), seed)
        first_call[name] = seconds(steps[name])
    for name in steps.keys() & {"thunder", "autotuned"}:
        _check(steps[name], steps["eager"], function, args, seed)

    # The counter's hooks on a module's arguments cannot take leaves.
    counted = step_of(lambda *given: function(*(arg.view_as(arg) for arg in given)))
    with FlopCounterMode(display=False) as counter:
        moved = [*leaves_of(function, args), *counted()]
    repeats = max(1, round(_ROUND_SECONDS / seconds(steps["eager"], 2)))
    # Whoever follows eager finds the caches cold, which is more than tuning usually changes.
    pair = ["thunder", "autotuned"] if "autotuned" in steps else []
    medians: dict[str, float] = {}
    for names in filter(None, ([name for name in steps if name not in pair], pair)):
        medians |= zip(names, median_seconds([steps[name] for name in names], repeats), strict=True)
    return Result(
        medians,
        first_call,
        {name: peak_bytes_of(step) for name, step in steps.items()},
        counter.get_total_flops(),
        sum(tensor.nbytes for tensor in moved),
        {name: saved_bytes_of(step, leaves_of(function, args)) for name, step in steps.items()},
    )

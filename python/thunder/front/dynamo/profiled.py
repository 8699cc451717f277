"""Counts which graphs a program runs, so that only those that matter are compiled."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import GraphModule

from thunder.backend.capture.lifetime import compile_with_own_entries
from thunder.front.api import jit

_Function = Callable[..., Any]


@dataclass
class ProfileStats:
    gm: GraphModule
    # By the shapes, strides, dtypes and devices of the tensors, and the values of the numbers.
    input_meta_to_called_times: Counter[Hashable] = field(default_factory=Counter)
    # What runs the graph once it has been optimized.
    optimized: _Function | None = None

    def __call__(self, *inputs: Any) -> Any:
        if self.optimized:
            return self.optimized(*inputs)
        self.input_meta_to_called_times[tuple(map(_described, inputs))] += 1
        return self.gm.forward(*inputs)


def _described(value: Any) -> object:
    if isinstance(value, torch.Tensor):
        return tuple(value.shape), value.stride(), value.dtype, value.device, value.requires_grad
    return value if isinstance(value, int | float) else type(value)


class Profiled:
    """Runs the function's graphs in eager PyTorch."""

    def __init__(self, fn: _Function) -> None:
        self.id_to_profile_stats: dict[int, ProfileStats] = {}
        self._run = compile_with_own_entries(self._note, lambda own: torch.compile(fn, backend=own))
        self._optimizer: Callable[[GraphModule, ProfileStats], _Function] | None = None

    def _note(self, module: GraphModule, _inputs: Sequence[Any]) -> _Function:
        stats = self.id_to_profile_stats[len(self.id_to_profile_stats)] = ProfileStats(module)
        if self._optimizer:
            stats.optimized = self._optimizer(module, stats)
        return stats.__call__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._optimizer:
            raise AssertionError("the profile has been used up; call what thunder_optimize gave")
        return self._run(*args, **kwargs)


def thunder_profile(fn: _Function) -> Profiled:
    return Profiled(fn)


def default_filter(fn: Profiled, cutoff: int = 2) -> set[int]:
    """The graphs that have run at least `cutoff` times."""
    counts = {at: x.input_meta_to_called_times.total() for at, x in fn.id_to_profile_stats.items()}
    return {at for at, count in counts.items() if count >= cutoff}


def default_optimizer(gm: GraphModule, stats: ProfileStats) -> _Function:
    inputs = (node.meta.get("example_value") for node in gm.graph.find_nodes(op="placeholder"))
    is_dynamic = any(isinstance(example, torch.SymInt) for example in inputs)
    compiled: _Function = jit(lambda *args: gm(*args), dynamic=is_dynamic)
    return compiled


def thunder_optimize(
    fn: Profiled,
    *,
    gm_filter: Callable[[Profiled], Collection[int]] = default_filter,
    optimizer: Callable[[GraphModule, ProfileStats], _Function] = default_optimizer,
) -> _Function:
    """The function with the graphs that `gm_filter` picks, and any new ones, compiled."""
    if not isinstance(fn, Profiled):
        raise TypeError(f"thunder_optimize takes what thunder_profile gave; got {type(fn)}")
    for chosen in gm_filter(fn):
        stats = fn.id_to_profile_stats[chosen]
        stats.optimized = optimizer(stats.gm, stats)
    fn._optimizer = optimizer
    return fn._run

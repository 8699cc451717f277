"""Times a workload on the GPU beside eager, Inductor and a device copy."""

import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from thunder.benchmarks.workloads import GPU_ROWS, Workload
from thunder.gpu_check.compare import (
    compiled_to_gpu_kernels,
    expect_like_eager,
    make_seed,
    run_step,
)

_ROUNDS = 7
_CALLS_PER_ROUND = 10
# Far more than any GPU's cache holds.
_COPY_BYTES = 512 << 20


@dataclass(frozen=True)
class Times:
    """Seconds per call, and the fewest bytes that a call has to read and write."""

    eager: float
    inductor: float
    thunder: float
    bytes_moved: int


def _time_interleaved(steps: Sequence[Callable[[], object]]) -> list[float]:
    """The median seconds per call of each step. They take turns, so that drift hits all alike."""
    samples: list[list[float]] = [[] for _ in steps]
    for _ in range(_ROUNDS):
        for step, seconds in zip(steps, samples, strict=True):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            step()
            start.record()
            for _ in range(_CALLS_PER_ROUND):
                step()
            end.record()
            end.synchronize()
            seconds.append(start.elapsed_time(end) / 1000 / _CALLS_PER_ROUND)
    return [statistics.median(seconds) for seconds in samples]


def copy_bandwidth() -> float:
    """Bytes read and written per second."""
    source, target = torch.zeros(2, _COPY_BYTES, dtype=torch.uint8, device="cuda")
    [seconds] = _time_interleaved([lambda: target.copy_(source)])
    return 2 * _COPY_BYTES / seconds


def time_workload(workload: Workload, dtype: torch.dtype) -> Times:
    function, args = workload.example(GPU_ROWS, "cuda", dtype)
    seed = make_seed(function, args)
    with compiled_to_gpu_kernels(function) as ours:
        results = run_step(ours, args, seed)
    expect_like_eager(results, function, args, seed)
    moved = [*args, *results]
    if seed is not None:
        # Backward reads its seed, and at least one tensor as large as the first argument.
        moved += [seed, args[0]]
    peer = torch.compile(function, backend="inductor", fullgraph=True, dynamic=False)
    eager, inductor, thunder = _time_interleaved(
        [functools.partial(run_step, version, args, seed) for version in (function, peer, ours)]
    )
    return Times(eager, inductor, thunder, sum(tensor.nbytes for tensor in moved))

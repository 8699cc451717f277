"""The mean time of a call."""

from collections.abc import Callable
from typing import Any

import torch

from thunder.backend.measuring.timer import seconds


def benchmark_n(
    n: int,
    fn: Callable[..., Any],
    /,
    *args: Any,
    device: torch.device | str | None = None,
    **kwargs: Any,
) -> float:
    """In milliseconds, over `n` calls that follow as many others. It waits for `device`.

    That is by default the first GPU, or without one the CPU.
    """
    if type(n) is not int or n < 1:
        raise ValueError(f"n must be a count of at least 1; got {n!r}")
    where = torch.device(device or ("cuda:0" if torch.cuda.is_available() else "cpu"))
    if where.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device={device!r} needs a GPU, and PyTorch finds none")

    def calls() -> None:
        for _ in range(n):
            fn(*args, **kwargs)
        torch.get_device_module(where).synchronize(where)

    calls()
    return 1000 * seconds(calls) / n


def benchmark(
    fn: Callable[..., Any], /, *args: Any, device: torch.device | str | None = None, **kwargs: Any
) -> float:
    return benchmark_n(10, fn, *args, device=device, **kwargs)

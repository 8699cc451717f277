"""Each takes a module from `thunder.jit` and gives a new one, which shares its model."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from thunder.backend.transform import Transform
from thunder.front.add_transform import add_transform
from thunder.front.distributed.replicated import DDPTransform
from thunder.front.distributed.sharded import FSDPBucketingStrategy, FSDPTransform, FSDPType
from thunder.front.distributed.tensor_parallel import TensorParallel
from thunder.front.jit.module import ThunderModule


def _with(name: str, module: object, new_transform: Callable[[], Transform]) -> Any:
    if not isinstance(module, ThunderModule):
        raise TypeError(
            f"{name} takes a compiled module, as in {name}(thunder.jit(model)); got {type(module)}"
        )
    return add_transform(module, transform=new_transform())


def ddp(
    model: Any,
    *,
    broadcast_from: int | None = 0,
    bucket_size_in_mb: float = 25.0,
    find_unused_parameters: bool = True,
) -> Any:
    """Gives all ranks the state of `broadcast_from`, and averages their gradients in buckets."""
    settings = bucket_size_in_mb, broadcast_from, find_unused_parameters
    return _with("ddp", model, lambda: DDPTransform(None, *settings))


def fsdp(
    model: Any,
    *,
    device: torch.device | str | None = None,
    broadcast_from: int | None = None,
    sharding_strategy: FSDPType = FSDPType.ZERO2,
    bucketing_strategy: FSDPBucketingStrategy = FSDPBucketingStrategy.NONE,
    move_state_dict_to_cpu: bool | None = None,
) -> Any:
    """Shards each parameter along its first dimension, in place."""
    settings = device, broadcast_from, sharding_strategy, bucketing_strategy, move_state_dict_to_cpu
    return _with("fsdp", model, lambda: FSDPTransform(*settings))


def column_parallel(
    thunder_module: Any,
    target_modules: Sequence[str],
    process_group: Any = None,
    *,
    device: torch.device | str | None = None,
) -> Any:
    """Splits the named layers' weights along their first dimension, in place."""
    settings = target_modules, process_group, device
    return _with("column_parallel", thunder_module, lambda: TensorParallel(0, *settings))


def row_parallel(
    thunder_module: Any,
    target_modules: Sequence[str],
    process_group: Any = None,
    *,
    device: torch.device | str | None = None,
) -> Any:
    """Splits the named layers' weights along their second dimension, in place."""
    settings = target_modules, process_group, device
    return _with("row_parallel", thunder_module, lambda: TensorParallel(1, *settings))

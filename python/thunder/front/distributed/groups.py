"""What all ways of training in several processes share."""

import contextlib
from collections.abc import Iterable, Iterator
from contextvars import ContextVar, Token
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FSDPModule
from torch.distributed.tensor import DTensor, distribute_tensor

from thunder.backend.transform import Phase, Transform

_skips_sync: ContextVar[bool] = ContextVar("skip_data_parallel_grad_sync", default=False)


def get_skip_data_parallel_grad_sync() -> bool:
    return _skips_sync.get()


def set_skip_data_parallel_grad_sync(value: bool) -> Token[bool]:
    return _skips_sync.set(value)


def reset_skip_data_parallel_grad_sync(token: Token[bool]) -> None:
    _skips_sync.reset(token)


@contextlib.contextmanager
def skip_data_parallel_grad_sync() -> Iterator[None]:
    """The gradients of calls that are made meanwhile are reduced with those of the next call."""
    token = _skips_sync.set(True)
    try:
        yield
    finally:
        _skips_sync.reset(token)


def require_group(who: str, group: Any = None) -> Any:
    """`group`, or else the default one."""
    if not dist.is_initialized():
        raise RuntimeError(
            f"{who} needs a process group. Start the script with `torchrun --nproc-per-node=N`, "
            "and call torch.distributed.init_process_group() in it first"
        )
    return dist.group.WORLD if group is None else group


def check_rank(rank: int | None, group: Any) -> None:
    size = dist.get_world_size(group)
    if rank is not None and not (type(rank) is int and 0 <= rank < size):
        raise ValueError(
            f"broadcast_from must be a rank from 0 to {size - 1}, or None; got {rank!r}"
        )


@torch.no_grad()
def broadcast(tensors: Iterable[torch.Tensor], rank: int, group: Any) -> None:
    """Leaves out those that have no elements yet, or that are sharded."""
    for tensor in tensors:
        if not (tensor.is_meta or isinstance(tensor, DTensor)):
            whole = tensor.detach().contiguous()
            dist.broadcast(whole, group=group, group_src=rank)
            tensor.copy_(whole)


class Distributing(Transform):
    """It stays with its process group, so a copy of a module has the same one."""

    module_phase = Phase.DISTRIBUTE

    def __deepcopy__(self, memo: object) -> "Distributing":
        return self


class Sharding(Distributing):
    """In a model's original state, each sharded parameter is whole. All ranks must ask for that."""

    move_state_dict_to_cpu: bool | None = None

    def transform_state_dict_for_submodule(
        self, model: Any, submodule_name: str, state_dict: dict[str, Any]
    ) -> dict[str, Any]:
        module = model._model
        for name in (None, *filter(None, submodule_name.split("."))):
            module = module if name is None else getattr(module, name, None)
            if isinstance(module, FSDPModule):
                module.reshard()
        return {
            name: sharded_like(getattr(module, name, None), x) for name, x in state_dict.items()
        }

    def reverse_transform_state_dict_for_submodule(
        self, model: Any, submodule_name: str, state_dict: dict[str, Any]
    ) -> dict[str, Any]:
        def whole(value: Any) -> Any:
            value = value.full_tensor() if isinstance(value, DTensor) else value
            return value.cpu() if self.move_state_dict_to_cpu and torch.is_tensor(value) else value

        return {name: whole(value) for name, value in state_dict.items()}


def sharded_like(parameter: object, value: Any) -> Any:
    """Each rank takes its part of its own `value`."""
    if not isinstance(parameter, DTensor) or isinstance(value, DTensor):
        return value
    mesh, placements = parameter.device_mesh, parameter.placements
    return distribute_tensor(value.detach(), mesh, placements, src_data_rank=None)

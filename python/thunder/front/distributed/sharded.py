"""Every process has a part of each parameter, and PyTorch's FSDP2 gathers it when it is needed."""

import contextlib
import enum
import functools
import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.fsdp import FSDPModule, fully_shard

from thunder.backend.compile_options import check_choice
from thunder.front.distributed.groups import (
    Sharding,
    broadcast,
    check_rank,
    get_skip_data_parallel_grad_sync,
    require_group,
)
from thunder.front.jit.methods import is_torchs

_Function = Callable[..., Any]


class FSDPType(enum.Enum):
    # Keeps the gathered weights for backward.
    ZERO2 = enum.auto()
    # Gathers them again.
    ZERO3 = enum.auto()


class FSDPBucketingStrategy(enum.Enum):
    """What is gathered at once. Each bucket is compiled as a graph of its own."""

    # The whole model under ZERO2, whose weights all stay anyway. A block under ZERO3.
    NONE = enum.auto()
    # Each module that has parameters of its own.
    LAYER = enum.auto()
    # Each item of a `ModuleList` or a `Sequential`.
    BLOCK = enum.auto()


def _can_be_called(module: nn.Module) -> bool:
    """FSDP gathers in a call, which a container such as a `ModuleDict` never gets."""
    return getattr(module.forward, "__func__", None) is not nn.Module.forward


def _blocks(module: nn.Module, is_item: bool = False) -> Iterator[nn.Module]:
    if is_item and _can_be_called(module):
        yield module
        return
    for child in module.children():
        yield from _blocks(child, is_item or isinstance(module, nn.ModuleList | nn.Sequential))


def _layers(model: nn.Module) -> list[nn.Module]:
    # That of `MultiheadAttention` is read by its parent, and never called.
    unused = [x.out_proj for x in model.modules() if isinstance(x, nn.MultiheadAttention)]
    owners = (x for x in model.modules() if next(x.parameters(recurse=False), None) is not None)
    return [x for x in owners if x is not model and x not in unused and _can_be_called(x)][::-1]


def _buckets(model: nn.Module, kind: FSDPType, bucketing: FSDPBucketingStrategy) -> list[nn.Module]:
    """Children come before their parents. A parameter that two share is left to the model."""
    if bucketing is FSDPBucketingStrategy.NONE and kind is FSDPType.ZERO2:
        return []
    found = _layers(model) if bucketing is FSDPBucketingStrategy.LAYER else list(_blocks(model))

    def uses(module: nn.Module) -> Counter[int]:
        return Counter(id(x) for _, x in module.named_parameters(remove_duplicate=False))

    in_all = uses(model)
    return [
        x for x in found if (own := uses(x)) and all(in_all[key] == n for key, n in own.items())
    ]


def _traced_forward(forward: _Function, /, *args: Any, **kwargs: Any) -> Any:
    """After the graph break at a bucket's hook, Dynamo would skip a layer of `torch.nn`."""
    return forward(*args, **kwargs)


def _default_device(group: Any) -> torch.device:
    if torch.cuda.is_available() and "nccl" in dist.get_backend(group):
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))
    return torch.device("cpu")


class FSDPTransform(Sharding):
    """`process_group` may be a mesh. With two dimensions, it replicates along the first."""

    def __init__(
        self,
        device: torch.device | str | None = None,
        broadcast_from: int | None = None,
        sharding_strategy: FSDPType = FSDPType.ZERO2,
        bucketing_strategy: FSDPBucketingStrategy = FSDPBucketingStrategy.NONE,
        move_state_dict_to_cpu: bool | None = None,
        process_group: Any = None,
    ) -> None:
        self.process_group = require_group("fsdp", process_group)
        check_choice("sharding_strategy", sharding_strategy, tuple(FSDPType))
        check_choice("bucketing_strategy", bucketing_strategy, tuple(FSDPBucketingStrategy))
        is_mesh = isinstance(process_group, DeviceMesh)
        self._group = dist.group.WORLD if is_mesh else self.process_group
        check_rank(broadcast_from, self._group)
        default = process_group.device_type if is_mesh else _default_device(self._group)
        self.device = torch.device(device or default)
        self.broadcast_from = broadcast_from
        self.sharding_strategy = sharding_strategy
        self.bucketing_strategy = bucketing_strategy
        self.move_state_dict_to_cpu = move_state_dict_to_cpu
        self._postponing = 0
        self._sharded: set[str] = set()

    def transform_module(self, model: Any) -> None:
        self.shard(model._model)

    def shard(self, model: nn.Module) -> None:
        """Changes the model in place."""
        if self.device.type == "cuda" and self.device.index is not None:
            torch.cuda.set_device(self.device)
        mesh = self.process_group
        if not isinstance(mesh, DeviceMesh):
            mesh = DeviceMesh.from_group(mesh, self.device.type)
        if self.broadcast_from is not None:
            for tensor in (x for x in (*model.parameters(), *model.buffers()) if not x.is_meta):
                broadcast(
                    [sent := tensor.detach().to(self.device)], self.broadcast_from, self._group
                )
                tensor.detach().copy_(sent)
        reshards = self.sharding_strategy is FSDPType.ZERO3
        for part in _buckets(model, self.sharding_strategy, self.bucketing_strategy):
            if is_torchs(part.forward):
                part.forward = functools.partial(_traced_forward, part.forward)
            fully_shard(part, mesh=mesh, reshard_after_forward=reshards)
        fully_shard(model, mesh=mesh, reshard_after_forward=reshards)
        self._sharded = {name for name, _ in model.named_parameters()}

    def around_call(self, model: Any, call: _Function) -> _Function:
        root = model._model
        named = root.named_parameters()
        if late := [name for name, x in named if x.requires_grad and name not in self._sharded]:
            raise RuntimeError(
                f"{late[0]} was added after fsdp, which would never reduce its gradient; apply "
                "the transform that adds it first"
            )
        syncs = True

        def call_with_sync(*args: Any, **kwargs: Any) -> Any:
            nonlocal syncs
            is_postponed = self._postponing and _can_postpone(root)
            wanted = not (is_postponed or get_skip_data_parallel_grad_sync())
            if not (syncs and wanted):
                root.set_requires_gradient_sync(syncs := wanted)
            return call(*args, **kwargs)

        return call_with_sync

    @contextlib.contextmanager
    def postponing_sync(self, model: Any) -> Iterator[None]:
        root = model._model
        if self._postponing or not _can_postpone(root):
            yield
            return
        root.set_manual_backward_finalization(True)
        self._postponing += 1
        try:
            yield
        except BaseException:
            root.reset_iter_state()
            raise
        else:
            root.set_requires_gradient_sync(True)
            root.finalize_backward()
        finally:
            self._postponing -= 1
            root.set_manual_backward_finalization(False)


def _can_postpone(root: FSDPModule) -> bool:
    """Earlier releases reduce only in a backward. There each does so, with the same result."""
    return hasattr(root, "finalize_backward")

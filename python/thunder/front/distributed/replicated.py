"""Every process has the whole model, and PyTorch's DDP averages the gradients."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from thunder.front.distributed.groups import (
    Distributing,
    broadcast,
    check_rank,
    get_skip_data_parallel_grad_sync,
    require_group,
)

_Function = Callable[..., Any]


class _Caller(nn.Module):
    """Has the model's parameters, and runs whichever call of the compiled module it is given."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.pending: list[_Function] = []

    def forward(self) -> Any:
        return self.pending[-1]()


class DDPTransform(Distributing):
    def __init__(
        self,
        process_group: Any = None,
        bucket_size_in_mb: float = 25.0,
        broadcast_from: int | None = None,
        find_unused_parameters: bool = True,
    ) -> None:
        self.process_group = require_group("ddp", process_group)
        check_rank(broadcast_from, self.process_group)
        if not isinstance(bucket_size_in_mb, int | float) or bucket_size_in_mb < 0:
            raise ValueError(f"bucket_size_in_mb must not be negative; got {bucket_size_in_mb!r}")
        self.bucket_size_in_mb = bucket_size_in_mb
        self.broadcast_from = broadcast_from
        self.find_unused_parameters = find_unused_parameters
        self._postponing = 0
        self._sent: set[str] = set()

    def transform_module(self, model: Any) -> None:
        self._broadcast(model._model)

    def _broadcast(self, model: nn.Module) -> None:
        """Each tensor goes once. Later transforms may add some, or give them their elements."""
        if self.broadcast_from is not None:
            state = (*model.named_parameters(), *model.named_buffers())
            due = {name: x for name, x in state if name not in self._sent and not x.is_meta}
            broadcast(due.values(), self.broadcast_from, self.process_group)
            self._sent.update(due)

    def _replicated(self, caller: _Caller) -> DistributedDataParallel:
        if self.find_unused_parameters:
            # DDP would warn of its own flag if it found none.
            like = next((x for x in caller.parameters() if x.requires_grad), torch.empty(()))
            caller.unused = nn.Parameter(like.new_zeros(1))
        wrapped = DistributedDataParallel(
            caller,
            process_group=self.process_group,
            bucket_cap_mb=self.bucket_size_in_mb,
            find_unused_parameters=self.find_unused_parameters,
            init_sync=False,
        )
        # As a keyword, this is deprecated in newer releases.
        wrapped.broadcast_buffers = False
        # Dynamo cuts its graphs at the buckets, and refuses ones smaller than this.
        wrapped.bucket_bytes_cap = max(wrapped.bucket_bytes_cap, 1 << 20)
        return wrapped

    def around_call(self, model: Any, call: _Function) -> _Function:
        self._broadcast(model._model)
        caller = _Caller(model._model)
        # In the first call that trains, since buckets from inference mode could not be written.
        replicated = functools.cache(lambda: self._replicated(caller))

        def call_in_ddp(*args: Any, **kwargs: Any) -> Any:
            trains = torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
            # A step of Lightning's may call the module again.
            if caller.pending or not trains:
                return call(*args, **kwargs)
            wrapped = replicated()
            skips = self._postponing or get_skip_data_parallel_grad_sync()
            caller.pending.append(lambda: call(*args, **kwargs))
            try:
                with wrapped.no_sync() if skips else contextlib.nullcontext():
                    return wrapped()
            finally:
                caller.pending.pop()

        return call_in_ddp

    @contextlib.contextmanager
    def postponing_sync(self, model: Any) -> Iterator[None]:
        self._postponing += 1
        try:
            yield
        finally:
            self._postponing -= 1
        if not self._postponing:
            self._average([x for x in model.parameters() if x.requires_grad])

    @torch.no_grad()
    def _average(self, parameters: list[torch.Tensor]) -> None:
        if not parameters:
            return
        group = self.process_group
        # Another rank may have used a parameter that this one has not.
        users = torch.tensor(
            [int(x.grad is not None) for x in parameters], device=parameters[0].device
        )
        dist.all_reduce(users, group=group)
        for parameter, count in zip(parameters, users.tolist(), strict=True):
            if count and parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        gradients = [x.grad for x in parameters if x.grad is not None]
        sums = [dist.all_reduce(each, group=group, async_op=True) for each in gradients]
        for gradient, pending in zip(gradients, sums, strict=True):
            pending.wait()
            gradient /= dist.get_world_size(group)

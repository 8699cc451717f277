"""Training in several processes, on PyTorch's DDP, FSDP2 and DTensor."""

from thunder.front.distributed import checkpoint
from thunder.front.distributed.groups import (
    get_skip_data_parallel_grad_sync,
    reset_skip_data_parallel_grad_sync,
    set_skip_data_parallel_grad_sync,
    skip_data_parallel_grad_sync,
)
from thunder.front.distributed.replicated import DDPTransform
from thunder.front.distributed.sharded import FSDPBucketingStrategy, FSDPTransform, FSDPType
from thunder.front.distributed.wrappers import column_parallel, ddp, fsdp, row_parallel

__all__ = [
    "DDPTransform",
    "FSDPBucketingStrategy",
    "FSDPTransform",
    "FSDPType",
    "checkpoint",
    "column_parallel",
    "ddp",
    "fsdp",
    "get_skip_data_parallel_grad_sync",
    "reset_skip_data_parallel_grad_sync",
    "row_parallel",
    "set_skip_data_parallel_grad_sync",
    "skip_data_parallel_grad_sync",
]

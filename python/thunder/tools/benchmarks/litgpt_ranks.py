"""The LitGPT benchmark in several processes, which `torchrun` has started."""

import argparse
import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.nn.parallel import DistributedDataParallel

from thunder.backend.transform import Transform
from thunder.front.distributed import DDPTransform, FSDPBucketingStrategy, FSDPTransform, FSDPType

_Sync = Callable[[], contextlib.AbstractContextManager[object]]


def count_ranks(options: argparse.Namespace) -> int:
    """Raises `ValueError` unless the flags suit how the benchmark was started."""
    ranks = dist.get_world_size() if dist.is_initialized() else int(os.environ.get("WORLD_SIZE", 0))
    if options.distributed_mode == "none":
        if options.skip_data_sync or ranks > 1:
            raise ValueError("several processes, and --skip_data_sync, need a --distributed_mode")
        return 1
    if not ranks:
        raise ValueError(
            f"--distributed_mode {options.distributed_mode} needs a process group; start this with "
            "`torchrun --nproc-per-node=N -m thunder.benchmarks.benchmark_litgpt`"
        )
    if options.sharding_size and (
        options.distributed_mode == "ddp" or ranks % options.sharding_size
    ):
        raise ValueError(f"--sharding_size is for fsdp, and must divide the {ranks} processes")
    return ranks


def count_shards(options: argparse.Namespace) -> int:
    return int(options.sharding_size or options.ranks) if "fsdp" in options.distributed_mode else 1


@contextlib.contextmanager
def process_group(options: argparse.Namespace) -> Iterator[int]:
    """Yields this process's rank."""
    if options.distributed_mode == "none" or dist.is_initialized():
        yield dist.get_rank() if dist.is_initialized() else 0
        return
    if options.device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    dist.init_process_group("nccl" if options.device == "cuda" else "gloo")
    try:
        yield dist.get_rank()
    finally:
        dist.destroy_process_group()


def transform_for(options: argparse.Namespace) -> Transform:
    if options.distributed_mode == "ddp":
        return DDPTransform(bucket_size_in_mb=options.ddp_bucket_size)
    mesh = None
    if size := options.sharding_size:
        shape = (dist.get_world_size() // size, size)
        mesh = init_device_mesh(options.device, shape, mesh_dim_names=("ddp", "fsdp"))
    return FSDPTransform(
        sharding_strategy=FSDPType[options.shard_mode.upper()],
        bucketing_strategy=FSDPBucketingStrategy[options.bucketing_mode.upper()],
        process_group=mesh,
    )


def wrapped(model: Any, options: argparse.Namespace) -> tuple[torch.nn.Module, _Sync]:
    """For compilers other than `thunder.jit`: the module to compile, and what skips a reduction."""
    if isinstance(transform := transform_for(options), FSDPTransform):
        transform.shard(model)

        @contextlib.contextmanager
        def no_sync() -> Iterator[None]:
            model.set_requires_gradient_sync(False)
            yield
            model.set_requires_gradient_sync(True)

        return model, no_sync
    replicated = DistributedDataParallel(model, bucket_cap_mb=options.ddp_bucket_size)
    return replicated, replicated.no_sync

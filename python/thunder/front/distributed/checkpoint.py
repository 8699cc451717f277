"""Checkpoints that each process writes its part of, in PyTorch's distributed format."""

import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as checkpoints
from torch import nn
from torch.distributed.checkpoint import state_dict as states
from torch.distributed.fsdp import FSDPModule

from thunder.front.jit.stand_in import model_of


@dataclass
class StateDictOptions:
    # Whole tensors, and not each rank's parts.
    full_state_dict: bool = False
    strict: bool = True
    cpu_offload: bool = False
    # With `full_state_dict`, only rank 0 gets the state, or gives it.
    rank0_only: bool = False

    def __post_init__(self) -> None:
        if self.rank0_only and not self.full_state_dict:
            raise ValueError("rank0_only needs full_state_dict, since each rank has its own parts")


def has_fsdp_modules(module: nn.Module) -> bool:
    return any(isinstance(each, FSDPModule) for each in model_of(module).modules())


def get_model_state_dict(module: nn.Module, options: StateDictOptions, rank: int) -> dict[str, Any]:
    """All ranks must call it."""
    whole = states.StateDictOptions(full_state_dict=options.full_state_dict)
    state = states.get_model_state_dict(model_of(module), options=whole)
    if options.rank0_only and rank != 0:
        return {}
    offloads = options.cpu_offload
    return {name: x.cpu() if offloads and torch.is_tensor(x) else x for name, x in state.items()}


def load_model_state_dict(
    state_dict: dict[str, Any], module: nn.Module, options: StateDictOptions, rank: int
) -> None:
    theirs = states.StateDictOptions(
        full_state_dict=options.full_state_dict,
        strict=options.strict,
        broadcast_from_rank0=options.rank0_only,
    )
    given = {} if options.rank0_only and rank != 0 else dict(state_dict)
    states.set_model_state_dict(model_of(module), given, options=theirs)


def _alone() -> dict[str, Any]:
    warnings.filterwarnings("ignore", "torch.distributed is disabled, unavailable or uninitialized")
    return {"no_dist": not dist.is_initialized()}


def save(converted_state: dict[str, Any], path: str | os.PathLike[str], **kwargs: Any) -> None:
    """Writes the folder `path`. `kwargs` are those of `torch.distributed.checkpoint.save`."""
    with warnings.catch_warnings():
        checkpoints.save(converted_state, checkpoint_id=Path(path), **_alone() | kwargs)


def load(module_state: dict[str, Any], path: str | os.PathLike[str], **kwargs: Any) -> None:
    """Fills `module_state` in place, however many processes wrote `path`. It needs no group.

    The folder's index is a pickle, so trust it as you would a script.
    """
    if not (Path(path) / ".metadata").is_file():
        raise FileNotFoundError(f"{os.fspath(path)} is no folder of a distributed checkpoint")
    with warnings.catch_warnings():
        try:
            checkpoints.load(module_state, checkpoint_id=Path(path), **_alone() | kwargs)
        except checkpoints.CheckpointException as failure:
            # That is no `Exception`, and its text is a traceback for each rank.
            cause = next(iter(failure.failures.values()))[0]
            raise RuntimeError(f"cannot load {os.fspath(path)}: {cause}") from None

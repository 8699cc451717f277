"""A LitGPT model with random weights, and a timed training loop."""

import contextlib
import functools
import os
import resource
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

from thunder._torch.autograd import saved_without_unpacking
from thunder._torch.tensors import is_traceable_wrapper_subclass
from thunder._torch.trees import tree_leaves
from thunder.backend.measuring.timer import timed

# Each weight has a gradient, and two moments in AdamW.
_COPIES_OF_WEIGHTS = 4


@dataclass
class Run:
    """The time and the loss of each iteration."""

    seconds: list[float] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    saved_bytes: int = 0
    peak_bytes: int = 0


def make_model(
    name: str,
    *,
    layers: int | None,
    block_size: int | None,
    device: str,
    dtype: torch.dtype,
    checkpoints: bool,
    shards: int = 1,
) -> Any:
    """`shards` is the number of processes that will share the weights and the optimizer."""
    try:
        import litgpt
    except ImportError as error:
        raise ImportError(f"this needs the package litgpt: pip install litgpt ({error})") from error

    config = litgpt.Config.from_name(name)
    config.n_layer = layers or config.n_layer
    config.block_size = block_size or config.block_size
    for per_layer in ("sliding_window_indices", "rope_indices"):
        if pattern := getattr(config, per_layer, None):
            setattr(config, per_layer, [pattern[i % len(pattern)] for i in range(config.n_layer)])
    with torch.device("meta"):
        weights = sum(parameter.numel() for parameter in litgpt.GPT(config).parameters())
    # Each process first makes the whole model, in the default dtype.
    each = max(_COPIES_OF_WEIGHTS * dtype.itemsize / shards, torch.get_default_dtype().itemsize)
    _expect_room(name, int(weights * each), device)

    torch.manual_seed(0)
    with torch.device(device):
        model = litgpt.GPT(config)
    model.apply(model._init_weights)
    # The buffers are the rotary tables, which keep their precision.
    for parameter in model.parameters():
        parameter.data = parameter.data.to(dtype)
    for block in model.transformer.h if checkpoints else ():
        block.forward = functools.partial(checkpoint, block.forward, use_reentrant=False)
    return model


def _expect_room(name: str, needed: int, device: str) -> None:
    """Otherwise the system would end the process without a word."""
    if device == "cuda":
        available = torch.cuda.mem_get_info()[1]
    else:
        available = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > available:
        raise MemoryError(
            f"training {name} takes at least {needed / 1e9:.1f} GB, and the {device} has "
            f"{available / 1e9:.1f} GB; give fewer --n_layers or a smaller --model_name"
        )


def flop_per_token(model: Any) -> int:
    """Of the matrix products in forward and backward, with attention counted as if unmasked."""
    config = model.config
    weights = 0.0
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.Linear):
            share = config.n_expert_per_token / config.n_expert if ".experts." in name else 1
            weights += share * module.weight.numel()
    attention = 2 * config.n_layer * config.block_size * config.n_head * config.head_size
    return int(6 * (weights + attention))


def _storages(values: list[Any]) -> dict[int, int]:
    """Their sizes by their addresses. A sharded or a float8 tensor holds those of others."""
    sizes: dict[int, int] = {}
    for x in values:
        if is_traceable_wrapper_subclass(x):
            sizes |= _storages([getattr(x, name) for name in x.__tensor_flatten__()[0]])
        elif isinstance(x, torch.Tensor):
            sizes[x.untyped_storage().data_ptr()] = x.untyped_storage().nbytes()
    return sizes


def _saved_bytes(result: torch.Tensor, model: torch.nn.Module) -> int:
    """What the autograd graph of `result` holds besides the model's own tensors."""
    saved, seen, pending = [], set(), [result.grad_fn]
    while pending:
        if (node := pending.pop()) is None or node in seen:
            continue
        seen.add(node)
        pending += [following for following, _ in node.next_functions]
        raw = saved_without_unpacking(node)
        saved += [each.data for each in tree_leaves(raw) if each is not None]
    own = _storages([*model.parameters(), *model.buffers()])
    return sum(size for address, size in _storages(saved).items() if address not in own)


def train(
    model: Any,
    compiled: Any,
    *,
    micro_batch_size: int,
    micro_batches: int,
    iterations: int,
    accumulating: Callable[[], contextlib.AbstractContextManager[object]] = contextlib.nullcontext,
    profiled: Container[int] = (),
    after_step: Callable[[Any], object] = lambda _: None,
) -> Run:
    """The sizes are those of one process. All micro-batches but the last run in `accumulating`."""
    device = model.lm_head.weight.device
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4, betas=(0.9, 0.95), fused=True)
    rank, ranks = (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)
    shape = (micro_batches * ranks, micro_batch_size, model.config.block_size + 1)
    tokens = torch.randint(model.config.vocab_size, shape, device=device)[rank::ranks]
    batches = [(rows[:, :-1].contiguous(), rows[:, 1:].flatten()) for rows in tokens]
    run = Run()

    def micro_step(ids: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        logits = compiled(ids)
        if not run.seconds:
            run.saved_bytes = _saved_bytes(logits, model)
        loss = F.cross_entropy(logits.flatten(0, 1), targets) / micro_batches
        del logits
        loss.backward()
        return loss.detach()

    def iterate() -> float:
        with accumulating():
            earlier = [micro_step(*batch) for batch in batches[:-1]]
        total = sum(earlier, micro_step(*batches[-1]))
        optimizer.step()
        after_step(model)
        optimizer.zero_grad()
        if ranks > 1:
            dist.all_reduce(total)
        # This waits for the device.
        return total.item() / ranks

    for iteration in range(iterations):
        with torch.cuda.profiler.profile() if iteration in profiled else contextlib.nullcontext():
            loss, seconds = timed(iterate)
        run.losses.append(loss)
        run.seconds.append(seconds)
    if device.type == "cuda":
        run.peak_bytes = torch.cuda.max_memory_allocated(device)
    else:
        run.peak_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return run

"""Attention, by its definition. Only a kernel of it does without the scores."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from thunder.backend.language.prims.operands import require, require_one_dtype

_RANK = 4


def _everywhere(function: Callable[..., Tensor], scores: Tensor, *, scored: bool) -> Tensor:
    for dim in reversed(range(_RANK)):
        positions = [0 if own == dim else None for own in range(_RANK)]
        function = torch.vmap(function, (0, *positions) if scored else tuple(positions))
    ranges = [torch.arange(size, device=scores.device) for size in scores.shape]
    return function(scores, *ranges) if scored else function(*ranges)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    captured: Sequence[Tensor],
    *,
    score: Callable[..., Tensor],
    mask: Callable[..., Tensor],
    statistics: bool,
) -> Tensor:
    """The functions take 0-d tensors, and then `captured`. See docs/reference/ops.md."""
    operands = (query, key, value)
    require(all(x.ndim == _RANK for x in operands), "attention", "takes 4-d tensors", *operands)
    require_one_dtype("attention", *operands)
    products = query.float() @ key.float().mT
    scores = _everywhere(lambda *at: score(*at, *captured), products, scored=True)
    sees = _everywhere(lambda *at: mask(*at, *captured), products, scored=False)
    scores = scores.where(sees, -torch.inf)
    largest = scores.amax(-1, keepdim=True)
    means = scores.softmax(-1).masked_fill(largest.isneginf(), 0) @ value.float()
    if statistics:
        return torch.cat([means, largest, scores.logsumexp(-1, keepdim=True)], -1)
    return means

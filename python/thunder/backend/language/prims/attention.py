"""Attention, by its definition. Only a kernel of it does without the scores."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from thunder.backend.language.prims.operands import require, require_one_dtype

_RANK = 4


def _everywhere(function: Callable[..., Tensor], like: Tensor, *products: Tensor) -> Tensor:
    for dim in reversed(range(_RANK)):
        positions = [0 if own == dim else None for own in range(_RANK)]
        function = torch.vmap(function, (*[0] * len(products), *positions))
    return function(*products, *(torch.arange(size, device=like.device) for size in like.shape))


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    captured: Sequence[Tensor],
    *,
    score: Callable[..., Tensor],
    mask: Callable[..., Tensor],
    statistics: bool,
    plain: bool = False,
    paired: bool = False,
    gradients: bool = False,
) -> Tensor:
    """The functions take 0-d tensors, and then `captured`. See docs/reference/ops.md."""
    operands = (query, key, value)
    require(all(x.ndim == _RANK for x in operands), "attention", "takes 4-d tensors", *operands)
    require_one_dtype("attention", *operands)
    pairs = [(query, key), captured[:2]] if paired else [(query, key)]
    products = [left.float() @ right.float().mT for left, right in pairs]
    scores = _everywhere(lambda *at: score(*at, *captured), products[0], *products)
    sees = _everywhere(lambda *at: mask(*at, *captured), products[0])
    if gradients:
        seed, weights = captured[0].float(), scores.where(sees, 0)
        slopes = (weights * (seed @ value.float().mT - captured[1][..., None])).where(sees, 0)
        return torch.cat([slopes @ key.float(), slopes.mT @ query.float(), weights.mT @ seed], -1)
    if plain:
        return scores.where(sees, 0) @ value.float()
    scores = scores.where(sees, -torch.inf)
    largest = scores.amax(-1, keepdim=True)
    means = scores.softmax(-1).masked_fill(largest.isneginf(), 0) @ value.float()
    if statistics:
        return torch.cat([means, largest, scores.logsumexp(-1, keepdim=True)], -1)
    return means

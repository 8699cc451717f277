"""Workloads that a seed draws, to find the shapes and layouts on which a schedule loses."""

import functools
import math
import random
from collections.abc import Callable

import torch
from torch import Tensor

from thunder.tools.benchmarks.workloads import GROUPS, Example, Workload

COUNT = 24
_ELEMENTS_FOR_EACH_ROW = 2000
_SHORT_SIZES = (3, 5, 8, 12, 19, 33, 64, 100, 129)

_PAIRS: tuple[Callable[[Tensor, Tensor], Tensor], ...] = (
    lambda a, b: (a - b).abs(),
    lambda a, b: a * b + b,
    lambda a, b: a * b.sigmoid(),
    lambda a, b: torch.where(a > b, a, b * 0.5),
)
_ALONG: tuple[Callable[[Tensor, int], Tensor], ...] = (
    lambda x, dim: x,
    lambda x, dim: x.sum(dim, keepdim=True),
    lambda x, dim: x.amax(dim, keepdim=True),
    lambda x, dim: x.softmax(dim),
    lambda x, dim: x - x.mean(dim, keepdim=True),
    lambda x, dim: x.square().sum(dim, keepdim=True).sqrt(),
)


def _operand(draw: random.Random, sizes: list[int]) -> Tensor:
    """It may be broadcast along a dimension, and lie in memory in another order."""
    broadcast = draw.randrange(2 * len(sizes))
    order = list(range(len(sizes)))
    if draw.random() < 0.25:
        draw.shuffle(order)
    stored = torch.randn([1 if dim == broadcast else sizes[dim] for dim in order])
    return stored.permute([order.index(dim) for dim in range(len(sizes))])


def _drawn(seed: int, rows: int) -> Example:
    """Two operands meet, and two operators that reduce or normalize follow."""
    draw = random.Random(seed)
    sizes = draw.choices(_SHORT_SIZES, k=draw.randint(1, 3))
    longest = max(rows * _ELEMENTS_FOR_EACH_ROW // math.prod(sizes), 2)
    sizes.insert(draw.choice([0, 0, len(sizes)]), longest)
    pair = draw.choice(_PAIRS)
    (first, one), (second, other) = [
        (draw.choice(_ALONG), draw.randrange(len(sizes))) for _ in "12"
    ]

    def function(a: Tensor, b: Tensor) -> Tensor:
        return second(first(pair(a, b), one), other)

    return function, (_operand(draw, sizes), _operand(draw, sizes))


GROUPS["drawn"] = {
    f"drawn_{seed}": Workload(functools.partial(_drawn, seed), train=False) for seed in range(COUNT)
}

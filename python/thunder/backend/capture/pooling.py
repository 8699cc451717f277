"""The operators by which the gradient of a maximum pooling needs only one byte for each window.

That byte is a tap: the winner's row-major position in its window, gaps of a dilation included.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch

aten = torch.ops.aten

_NO_TAP = 255
_POOLS = {2: aten.max_pool2d_with_indices.default, 3: aten.max_pool3d_with_indices.default}

Sizes = Sequence[int]


def _spans(kernel: Sizes, dilation: Sizes) -> list[int]:
    return [(size - 1) * gap + 1 for size, gap in zip(kernel, dilation, strict=True)]


def _starts(pooled: torch.Tensor, stride: Sizes, padding: Sizes) -> list[torch.Tensor]:
    """Where the windows begin in each pooled dimension, in shapes that broadcast."""
    starts = []
    for dim, step, margin in zip(range(-len(stride), 0), stride, padding, strict=True):
        numbers = torch.arange(pooled.shape[dim], device=pooled.device)
        starts.append((numbers * step - margin).view(-1, *[1] * (-1 - dim)))
    return starts


def _with_taps(x: torch.Tensor, *options: Any) -> tuple[torch.Tensor, torch.Tensor]:
    kernel, stride, padding, dilation, ceil_mode, rectified = options
    values, places = _POOLS[len(kernel)](x, kernel, stride, padding, dilation, ceil_mode)
    taps = torch.zeros_like(places)
    starts = _starts(places, stride, padding)
    spans = _spans(kernel, dilation)
    for dim in range(-1, -len(kernel) - 1, -1):
        taps += (places % x.shape[dim] - starts[dim]) * math.prod(spans[len(kernel) + dim + 1 :])
        places = places // x.shape[dim]
    if rectified:
        values, taps = values.relu(), taps.masked_fill_(values <= 0, _NO_TAP)
    return values, taps.to(torch.uint8)


def _from_taps(grad: torch.Tensor, taps: torch.Tensor, *options: Any) -> torch.Tensor:
    kernel, stride, padding, dilation, sizes = options
    is_lost = taps == _NO_TAP
    digits = taps.long()
    places = torch.zeros_like(digits)
    starts = _starts(taps, stride, padding)
    spans = _spans(kernel, dilation)
    for dim in range(-1, -len(kernel) - 1, -1):
        places += (digits % spans[dim] + starts[dim]) * math.prod(sizes[len(sizes) + dim + 1 :])
        digits = digits // spans[dim]
    first = grad.dim() - len(kernel)
    wide = grad.masked_fill(is_lost, 0).to(torch.promote_types(grad.dtype, torch.float32))
    planes = wide.new_zeros(sizes).flatten(first)
    planes.scatter_add_(-1, places.masked_fill(is_lost, 0).flatten(first), wide.flatten(first))
    return planes.view(sizes).to(grad.dtype)


# lib/Decompose/Pooling.cpp has their kernels. These definitions serve any other executor.
_library = torch.library.Library("thunder", "FRAGMENT")
_WINDOWS = "int[] kernel_size, int[] stride, int[] padding, int[] dilation"
_library.define(
    f"max_pool_with_taps(Tensor self, {_WINDOWS}, bool ceil_mode, bool rectified)"
    " -> (Tensor, Tensor)"
)
_library.define(
    f"max_pool_from_taps(Tensor grad_output, Tensor taps, {_WINDOWS}, SymInt[] input_size)"
    " -> Tensor"
)
_library.impl("max_pool_with_taps", _with_taps, "CompositeExplicitAutograd")
_library.impl("max_pool_from_taps", _from_taps, "CompositeExplicitAutograd")

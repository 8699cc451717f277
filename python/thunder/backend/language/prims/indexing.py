"""Prims that read or replace elements at positions which tensors give. None works in place."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from thunder.backend.language.prims.operands import require, require_one_dtype


def take(a: Tensor, index: Tensor, dim: int) -> Tensor:
    return a.index_select(dim, index)


def take_along_axis(a: Tensor, index: Tensor, dim: int) -> Tensor:
    return a.take_along_dim(index, dim)


def gather(a: Tensor, index: Tensor, dim: int) -> Tensor:
    return a.gather(dim, index)


def _places(
    prim: str, a: Tensor, indices: Sequence[Tensor], dims: Sequence[int], check: str | None
) -> tuple[Tensor, ...]:
    """A position in each dimension of `a`. One that is out of range is the dimension's size."""
    is_whole = len(dims) == a.ndim and list(dims).count(-1) == len(indices) > 0
    require(is_whole, prim, "takes an index tensor for each -1 in `dims`", a, indices, dims)
    given, positions = list(indices), []
    for size, dim in zip(a.shape, dims, strict=True):
        if dim >= 0:
            trailing = [1] * (indices[0].ndim - 1 - dim)
            positions.append(torch.arange(size, device=a.device).view(size, *trailing))
        else:
            position = given.pop(0)
            positions.append(position if check == "index" else position.where(position >= 0, size))
    return tuple(positions)


def index(
    a: Tensor, indices: Sequence[Tensor], dims: Sequence[int], *, check: str | None
) -> Tensor:
    """Dimension `i` is indexed by the result's own index in `dims[i]`, or for -1 by `indices`.

    Only `check="index"` counts negative positions from the end. With None, a bad position is 0.
    """
    places = _places("index", a, indices, dims, check)
    if check is None:
        places = tuple(at.where(at < size, 0) for at, size in zip(places, a.shape, strict=True))
    # Python's indexing would read a 0-d position as a number, which `vmap` does not allow.
    found: Tensor = torch.ops.aten.index.Tensor(a, list(places))
    return found


_REDUCTIONS = {"add": "sum", "mul": "prod", "maximum": "amax", "minimum": "amin"}


def scatter_at(
    a: Tensor,
    updates: Tensor,
    indices: Sequence[Tensor],
    dims: Sequence[int],
    *,
    combine: str | None,
    check: str | None,
) -> Tensor:
    """Takes in `updates` where `index` would read. With no check, bad places are skipped."""
    require_one_dtype("scatter_at", a, updates)
    is_known = combine is None or combine in _REDUCTIONS
    require(is_known, "scatter_at", "combines by add, mul, maximum or minimum", combine)
    places = _places("scatter_at", a, indices, dims, check)
    numbers = torch.arange(a.numel(), device=a.device).view(a.shape)
    if check is None:
        # What is dropped goes to a spare element at the end.
        numbers = torch.nn.functional.pad(numbers, (0, 1) * a.ndim, value=a.numel())
        places = tuple(at.clamp(max=size) for at, size in zip(places, a.shape, strict=True))
    flat, targets = torch.cat([a.flatten(), a.new_zeros(1)]), numbers[places].flatten()
    if combine is None:
        flat = flat.scatter(0, targets, updates.flatten())
    else:
        flat = flat.scatter_reduce(0, targets, updates.flatten(), _REDUCTIONS[combine])
    return flat[:-1].view(a.shape)


def scatter(a: Tensor, index: Tensor, value: Any, dim: int) -> Tensor:
    require_one_dtype("scatter", a, value)
    return a.scatter(dim, index, value)


def scatter_add(a: Tensor, index: Tensor, value: Tensor, dim: int) -> Tensor:
    require_one_dtype("scatter_add", a, value)
    return a.scatter_add(dim, index, value)


def index_add(a: Tensor, index: Tensor, value: Tensor, dim: int) -> Tensor:
    require_one_dtype("index_add", a, value)
    return a.index_add(dim, index, value)


def index_copy(a: Tensor, index: Tensor, value: Tensor, dim: int) -> Tensor:
    require_one_dtype("index_copy", a, value)
    return a.index_copy(dim, index, value)


def index_put(a: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool) -> Tensor:
    require_one_dtype("index_put", a, values)
    return a.index_put(tuple(indices), values, accumulate)


def copy_with_setitem(a: Tensor, index: Any, value: Any) -> Tensor:
    require_one_dtype("copy_with_setitem", a, value)
    result = a.clone()
    result[index] = value
    return result


def embedding(a: Tensor, weight: Tensor, **options: Any) -> Tensor:
    return torch.nn.functional.embedding(a, weight, **options)


def embedding_backward(
    grad: Tensor,
    indices: Tensor,
    num_weights: int,
    padding_idx: int,
    scale_grad_by_freq: bool,
    sparse: bool,
) -> Any:
    return torch.ops.aten.embedding_backward(
        grad, indices, num_weights, padding_idx, scale_grad_by_freq, sparse
    )

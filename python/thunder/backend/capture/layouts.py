"""Gives eager's strides to the results for which tracing records others.

For some operators and non-contiguous inputs, the two disagree. So eager's kernel is asked, on blank
tensors, and a copy that fuses into the operator is traced behind it.
"""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.node import map_aggregate, map_arg
from torch.overrides import TorchFunctionMode

from thunder._torch import trees
from thunder._torch.fakes import FunctionalTensor
from thunder._torch.modes import DisableTorchFunction, disable_dispatch_modes, no_python_dispatcher
from thunder.importer.control import nodes_within

_DIVISIONS = {"div", "divide", "floor_divide", "floordiv", "rfloordiv"}
_DOUBTED = _DIVISIONS | {
    *("batch_norm", "batch_norm_with_update", "native_batch_norm", "native_batch_norm_legit"),
    *("copysign", "ldexp", "log_sigmoid", "logaddexp", "xlogy", "special_xlog1py"),
    *("getitem", "index_fill", "interpolate", "max_unpool2d"),
    *(f"upsample_nearest{rank}" for rank in ("", "1d", "2d", "3d")),
    *(f"upsample_nearest_exact{rank}d" for rank in (1, 2, 3)),
    *("logical_and", "logical_or", "logical_xor", "native_dropout_backward"),
}
# Tracing replaces these by forms that give a new tensor, in a layout of its own. It does so for
# scatters too, but a copy around those would cost far more than they do.
_LOSE_LAYOUT = {
    *("addbmm_", "addmm_", "baddbmm_", "copysign_", "cumprod_", "cumsum_", "div_", "divide_"),
    *("floor_divide_", "index_fill_", "masked_fill_", "masked_scatter_", "renorm_", "tril_"),
    *("triu_", "xlogy_"),
}
_DOUBTED |= _LOSE_LAYOUT
# Asking costs a run of the operator.
_MOST_ELEMENTS = 1 << 24


class _NoExample(Exception):
    """A size depends on data, or is too large."""


def _name(function: object) -> str:
    name = function if isinstance(function, str) else getattr(function, "__name__", "")
    name = name.partition(".")[0]
    return name.strip("_") if name.startswith("__") else name.lstrip("_")


def _hint(value: Any) -> Any:
    if not isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool):
        return value
    if value.node.hint is None:
        raise _NoExample
    return value.node.hint


def _steps(tensor: Tensor) -> list[tuple[int, int]]:
    pairs = zip(map(_hint, tensor.shape), map(_hint, tensor.stride()), strict=True)
    return [(size, stride) for size, stride in pairs if size != 1]


def _is_contiguous(tensor: Tensor) -> bool:
    """At the example's sizes. PyTorch's own test would add guards."""
    dense = 1
    for size, stride in reversed(_steps(tensor)):
        if stride != dense:
            return False
        dense *= size
    return True


def _is_doubted(name: str, args: Any, kwargs: Mapping[str, Any]) -> bool:
    if name not in _DOUBTED or "out" in kwargs:
        return False
    if name.rstrip("_") in ("div", "divide") and not kwargs.get("rounding_mode"):
        return False
    tensors = [leaf for leaf in trees.tree_leaves((args, kwargs)) if isinstance(leaf, Tensor)]
    if name in _LOSE_LAYOUT:
        tensors = tensors[:1]
    # Without a tensor among the indices it is a view, and with a mask its size depends on data.
    if name == "getitem" and (len(tensors) < 2 or any(t.dtype == torch.bool for t in tensors[1:])):
        return False
    with contextlib.suppress(_NoExample):
        return all(t.layout is torch.strided and not t.is_nested for t in tensors) and not all(
            map(_is_contiguous, tensors)
        )
    return False


def _blank(value: Any, *, fill: int) -> Any:
    if not isinstance(value, Tensor):
        return _hint(value)
    sizes, strides = list(map(_hint, value.shape)), list(map(_hint, value.stride()))
    span = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    if max(span, torch.Size(sizes).numel()) > _MOST_ELEMENTS or 0 in sizes:
        raise _NoExample
    return torch.full((span,), fill, dtype=value.dtype, device=value.device).as_strided(
        sizes, strides
    )


def _laid_out_like(traced: Any, real: Any) -> Any:
    if not isinstance(traced, Tensor) or _steps(traced) == _steps(real):
        return traced
    order = sorted(range(real.dim()), key=real.stride, reverse=True)
    copy = traced.permute(order).clone(memory_format=torch.contiguous_format)
    return copy.permute([order.index(dim) for dim in range(real.dim())])


class _EagerLayouts(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs, name = kwargs or {}, _name(func)
        # Only the graph's own calls see these, and not PyTorch's decompositions beneath them.
        is_users = any(isinstance(argument, FunctionalTensor) for argument in args)
        if not is_users or not _is_doubted(name, args, kwargs):
            return func(*args, **kwargs)
        if name in _LOSE_LAYOUT:
            return args[0].copy_(func(args[0].clone(), *args[1:], **kwargs))
        traced = func(*args, **kwargs)
        try:
            with disable_dispatch_modes(), no_python_dispatcher(), DisableTorchFunction():
                blank = functools.partial(_blank, fill=name in _DIVISIONS)
                real = func(*map_aggregate(args, blank), **map_aggregate(kwargs, blank))
            return trees.tree_map(_laid_out_like, traced, real)
        except (_NoExample, RuntimeError, IndexError, ValueError):
            return traced


def eager_layouts(module: GraphModule) -> contextlib.AbstractContextManager[Any]:
    """The context in which to trace a graph of Dynamo's. Most graphs need none."""

    def is_doubted(node: Node) -> bool:
        if (name := _name(node.target)) not in _DOUBTED:
            return False
        args, kwargs = map_arg((node.args, node.kwargs), lambda arg: arg.meta.get("example_value"))
        return _is_doubted(name, args, kwargs)

    nodes = (node for node in nodes_within(module) if node.op.startswith("call"))
    return _EagerLayouts() if any(map(is_doubted, nodes)) else contextlib.nullcontext()

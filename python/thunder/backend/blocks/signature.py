"""What must be equal for two pieces of a graph to be traced alike."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch.fx import Node

from thunder._torch.modes import count_function_modes
from thunder._torch.settings import autocast_state

_SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def signature(value: Any) -> Hashable:
    """Of an example value. Comparing two adds no guard."""
    if isinstance(value, _SYMBOLIC):
        expression = value.node.expr
        return int(expression) if expression.is_Integer else expression
    if isinstance(value, tuple | list):
        return tuple(map(signature, value))
    if not isinstance(value, torch.Tensor):
        return value if type(value) is int else repr(value)
    if value.layout is not torch.strided or value.is_nested:
        return id(value)
    sizes = signature((value.shape, value.stride(), value.storage_offset()))
    flags = value.requires_grad, value.is_conj(), value.is_neg()
    return type(value), value.dtype, value.device, sizes, flags


def spelled(node: Node, on_operand: Callable[[Node], object]) -> Hashable:
    """The arguments of a call, with `on_operand` of each node among them."""

    def spell(value: Any) -> Any:
        if isinstance(value, Node):
            return Node, on_operand(value)
        if isinstance(value, tuple | list):
            return type(value), *map(spell, value)
        if isinstance(value, dict):
            return dict, *((name, spell(item)) for name, item in value.items())
        if isinstance(value, slice):
            return slice, *map(spell, (value.start, value.stop, value.step))
        # 1 equals 1.0 and True, and 0.0 equals -0.0.
        return repr(value) if isinstance(value, int | float | complex | str) else _identity(value)

    return spell((node.args, node.kwargs))  # type: ignore[no-any-return]


def _identity(value: object) -> object:
    return value if isinstance(value, torch.device) else (type(value), id(value))


def ambient_state() -> Hashable:
    """What a context manager may change about the calls within it."""
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), count_function_modes()
    return modes, repr(autocast_state()), torch.get_default_dtype()

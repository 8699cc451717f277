"""Plain data as Python's source."""

import math
from collections.abc import Callable
from typing import Any

import torch

_TORCH_CONSTANTS = (torch.dtype, torch.layout, torch.memory_format, torch.qscheme)


def _refuse(value: object) -> str:
    raise TypeError(f"a {type(value).__name__} has no literal")


def literal(value: Any, otherwise: Callable[[Any], str] = _refuse) -> str:
    """An expression for plain data. `otherwise` spells anything else that it holds."""

    def spell(*items: Any) -> str:
        return ", ".join(literal(item, otherwise) for item in items)

    kind = type(value)
    if kind is float:
        return repr(value) if math.isfinite(value) else f"float('{value}')"
    if kind is complex:
        return f"complex({spell(value.real, value.imag)})"
    if value is None or value is ... or kind in (bool, int, str, bytes, range, *_TORCH_CONSTANTS):
        return repr(value)
    if kind is torch.device:
        return f"torch.device({str(value)!r})"
    if kind is torch.Size:
        return f"torch.Size([{spell(*value)}])"
    if kind is slice:
        return f"slice({spell(value.start, value.stop, value.step)})"
    if kind is tuple:
        return f"({spell(*value)}{',' if len(value) == 1 else ''})"
    if kind in (list, torch.fx.immutable_collections.immutable_list):
        return f"[{spell(*value)}]"
    if kind in (dict, torch.fx.immutable_collections.immutable_dict):
        return f"{{{', '.join(f'{spell(key)}: {spell(item)}' for key, item in value.items())}}}"
    return otherwise(value)

"""Finds the linear layers that a transform may change."""

from collections.abc import Iterator
from typing import Any

from torch import nn

from thunder.front.transforms.int4 import Int4Linear


def linear_layers(model: nn.Module, *, all_names: bool = False) -> Iterator[tuple[str, Any]]:
    """Quantized ones too, but not that of `MultiheadAttention`, which only lends its weight."""
    unused = [x.out_proj for x in model.modules() if isinstance(x, nn.MultiheadAttention)]
    for name, layer in model.named_modules(remove_duplicate=not all_names):
        if isinstance(layer, nn.Linear | Int4Linear) and layer not in unused:
            yield name, layer


def submodule_or_none(model: Any, name: str) -> Any:
    """A state dict may have keys that name no submodule."""
    try:
        return model._model.get_submodule(name)
    except AttributeError:
        return None

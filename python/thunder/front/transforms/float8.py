"""The transform behind the plugin "fp8", on torchao's float8 training."""

import dataclasses
import warnings
from typing import Any

import torch
from torch import nn

from thunder.backend.transform import Transform
from thunder.front.transforms.linears import linear_layers

# What the float8 products of a GPU need of both sizes of a weight.
_MULTIPLE = 16


def _has_products(device: torch.device) -> bool:
    """A model on the meta device is taken to be meant for the GPU, if there is one."""
    if device.type == "cpu" or not torch.cuda.is_available():
        return False
    return torch.cuda.get_device_capability(device if device.type == "cuda" else None) >= (8, 9)


def _refusal(layer: nn.Module) -> str | None:
    if type(layer) is not nn.Linear:
        return f"a {type(layer).__name__} may use its weight in its own way"
    if layer.in_features % _MULTIPLE or layer.out_features % _MULTIPLE:
        return f"the sizes of a float8 product must be multiples of {_MULTIPLE}"
    return None


class Float8Training(Transform):
    """Has a module's `nn.Linear` layers multiply in float8. Their weights keep their dtype.

    `config` is torchao's `Float8LinearConfig`, or the name of one of its recipes.
    """

    def __init__(self, config: Any = "tensorwise") -> None:
        try:
            from torchao.float8 import Float8LinearConfig
        except ImportError as error:
            raise ImportError('the plugin "fp8" needs torchao: pip install torchao') from error
        self.config = config
        is_named = not isinstance(config, Float8LinearConfig)
        self._config = Float8LinearConfig.from_recipe_name(config) if is_named else config

    def transform_module(self, model: Any) -> None:
        self.convert(model._model)

    def convert(self, model: nn.Module) -> None:
        """In place, so that each layer keeps its hooks and its adapters."""
        from torchao.float8.float8_linear import Float8Linear

        left: dict[str, list[str]] = {}
        layers = [(name, x) for name, x in linear_layers(model) if not isinstance(x, Float8Linear)]
        for name, layer in layers:
            if refusal := _refusal(layer):
                left.setdefault(refusal, []).append(name or "the model")
                continue
            emulates = self._config.emulate or not _has_products(layer.weight.device)
            theirs = Float8Linear.from_float(
                layer, dataclasses.replace(self._config, emulate=emulates)
            )
            layer.__class__, layer.weight = Float8Linear, theirs.weight
            vars(layer).update(
                {key: x for key, x in vars(theirs).items() if key not in vars(layer)}
            )
        for reason, names in left.items():
            warnings.warn(f"fp8 leaves {', '.join(names)} as before: {reason}", stacklevel=1)
        if not any(linear_layers(model)):
            warnings.warn("fp8 finds no nn.Linear layer in the model", stacklevel=1)

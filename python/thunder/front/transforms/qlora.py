"""Low-rank adapters: each chosen layer gains `lora_b @ lora_a`, and only those are trained."""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from thunder._torch.modules import parameter_table
from thunder.backend.transform import Phase, Transform
from thunder.front.transforms.int4 import Int4Linear
from thunder.front.transforms.linears import linear_layers, submodule_or_none

_ADAPTERS = ("lora_a", "lora_b")


def _add_adapter(layer: Any, args: Any, kwargs: Any, result: Tensor) -> Tensor:
    x = F.dropout(
        args[0] if args else next(iter(kwargs.values())), layer.lora_dropout, layer.training
    )
    scaling: float = layer.lora_scaling
    return result + F.linear(F.linear(x, layer.lora_a), layer.lora_b) * scaling


def _ties_of(model: nn.Module, layers: dict[str, Any]) -> dict[str, str]:
    owners: dict[int, list[tuple[str, nn.Module]]] = {}
    for prefix, module in model.named_modules():
        for name, parameter in module.named_parameters(prefix, recurse=False):
            owners.setdefault(id(parameter), []).append((name, module))
    return {
        name: other
        for name, layer in layers.items()
        for other, owner in owners.get(id(parameter_table(layer).get("weight")), ())
        if owner is not layer
    }


class LORATransform(Transform):
    """`weights` are layers' names or the ends of those, and by default all linear layers.

    With `merged`, the weights are taken to hold the adapters' product already, so it is not added.
    """

    # So that the adapters join the original weights in `original_state_dict`, quantized or not.
    module_phase = Phase.ADAPT

    def __init__(
        self,
        *,
        r: int = 0,
        lora_alpha: float = 1,
        lora_dropout: float = 0.0,
        weights: Sequence[str] = (),
        merged: bool = False,
    ) -> None:
        if type(r) is not int or r < 0:
            raise ValueError(f"r must be a rank of 0 or more; got {r!r}")
        if not 0 <= lora_dropout < 1:
            raise ValueError(f"lora_dropout must be from 0 to below 1; got {lora_dropout!r}")
        if isinstance(weights, str):
            raise TypeError(f"weights must be a list of names; got {weights!r}")
        self.r, self.lora_alpha, self.lora_dropout = r, lora_alpha, lora_dropout
        self.weights, self.merged = list(weights), merged
        self.lora_linear_names: set[str] = set()
        # For an adapted layer whose weight is tied, the name of that weight in another layer.
        self._ties: dict[str, str] = {}

    def _chosen(self, model: nn.Module) -> dict[str, Any]:
        layers = dict(linear_layers(model, all_names=True))
        chosen = {} if self.weights else layers
        for wanted in (each.removesuffix(".weight") for each in self.weights):
            found = {name: x for name, x in layers.items() if f".{name}".endswith(f".{wanted}")}
            if not found:
                ends = ", ".join(sorted({name.rpartition(".")[2] for name in layers}))
                raise ValueError(f"no linear layer is named {wanted!r}; their names end in: {ends}")
            chosen |= found
        if taken := [name for name, layer in chosen.items() if hasattr(layer, "lora_a")]:
            raise ValueError(f"{taken[0] or 'the model'} has adapters already")
        ids = set(map(id, chosen.values()))
        return {name: layer for name, layer in layers.items() if id(layer) in ids}

    def transform_module(self, model: Any) -> None:
        chosen = self._chosen(model._model)
        if not (self.r and chosen):
            cause = "the model has no linear layer" if self.r else "its rank r is 0"
            warnings.warn(f"LORATransform adds no adapters, since {cause}", stacklevel=1)
            return
        for name, parameter in model._model.named_parameters():
            if name.rpartition(".")[2] not in _ADAPTERS:
                parameter.requires_grad_(False)
        for layer in {id(layer): layer for layer in chosen.values()}.values():
            self._adapt(layer)
        self._ties |= _ties_of(model._model, chosen)
        self.lora_linear_names.update(chosen)

    def _adapt(self, layer: Any) -> None:
        like = layer.scales if isinstance(layer, Int4Linear) else layer.weight
        # They are small, so they get their values even if the layer has none yet.
        dtype, device = like.dtype, "cpu" if like.is_meta else like.device
        layer.lora_a = nn.Parameter(
            torch.empty(self.r, layer.in_features, dtype=dtype, device=device)
        )
        layer.lora_b = nn.Parameter(
            torch.zeros(layer.out_features, self.r, dtype=dtype, device=device)
        )
        nn.init.kaiming_uniform_(layer.lora_a, a=math.sqrt(5))
        layer.lora_scaling, layer.lora_dropout = self.lora_alpha / self.r, self.lora_dropout
        if not self.merged:
            layer.register_forward_hook(_add_adapter, with_kwargs=True, prepend=True)

    def transform_state_dict_for_submodule(
        self, model: Any, submodule_name: str, state_dict: dict[str, Any]
    ) -> dict[str, Any]:
        if submodule_name not in self.lora_linear_names:
            return state_dict
        layer = submodule_or_none(model, submodule_name)
        return {
            "lora_a": layer.lora_a.detach(),
            "lora_b": torch.zeros_like(layer.lora_b),
        } | state_dict

    def reverse_transform_state_dict_for_submodule(
        self, model: Any, submodule_name: str, state_dict: dict[str, Any]
    ) -> dict[str, Any]:
        if submodule_name not in self.lora_linear_names:
            return state_dict
        rest = dict(state_dict)
        a, b = map(rest.pop, _ADAPTERS)
        if not self.merged:
            if (other := self._ties.get(submodule_name)) and b.any():
                warnings.warn(
                    f"{submodule_name}.weight now holds its adapters and differs from {other}, to "
                    "which it was tied. Load this state into a model without that tie, as with "
                    "tie_word_embeddings=False, or leave the layer out of LORATransform's weights",
                    stacklevel=1,
                )
            rest["weight"] = torch.addmm(rest["weight"], b, a, alpha=self.lora_alpha / self.r)
        return rest

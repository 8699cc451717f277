"""The transform behind the plugin "quantize-int4"."""

import warnings
from typing import Any

from torch import nn

from thunder.backend.transform import Transform
from thunder.front.transforms.int4 import (
    STATE,
    CannotQuantize,
    Int4Linear,
    dequantized,
    quantized,
    refuse_other_layouts,
)
from thunder.front.transforms.linears import submodule_or_none


def _convert(layer: nn.Linear) -> None:
    if type(layer) is not nn.Linear:
        raise CannotQuantize(f"a {type(layer).__name__} may use its weight in its own way")
    if type(layer.weight) is not nn.Parameter:
        raise CannotQuantize("the weight is no plain parameter")
    Int4Linear.convert(layer)


class Int4Quantization(Transform):
    """Turns a module's `nn.Linear` layers into `Int4Linear` layers, in place."""

    def transform_module(self, model: Any) -> None:
        left_whole: dict[str, list[str]] = {}
        for name, layer in model._model.named_modules():
            if not isinstance(layer, nn.Linear):
                continue
            try:
                _convert(layer)
            except CannotQuantize as refusal:
                left_whole.setdefault(str(refusal), []).append(name or "the model")
        refuse_other_layouts(model._model)
        for reason, names in left_whole.items():
            warnings.warn(f"quantize-int4 leaves {', '.join(names)} whole: {reason}", stacklevel=1)
        if not left_whole and not any(
            isinstance(each, Int4Linear) for each in model._model.modules()
        ):
            warnings.warn("quantize-int4 finds no nn.Linear layer in the model", stacklevel=1)

    def transform_state_dict_for_submodule(
        self, model: Any, submodule_name: str, state_dict: dict[str, Any]
    ) -> dict[str, Any]:
        if not _is_quantized(model, submodule_name) or "weight" not in state_dict:
            return state_dict
        rest = dict(state_dict)
        layer, weight = model._model.get_submodule(submodule_name), rest.pop("weight")
        key, shape = f"{submodule_name}.weight".lstrip("."), (layer.out_features, layer.in_features)
        if weight.shape != shape:
            raise ValueError(f"{key!r} has the shape {tuple(weight.shape)}, and must have {shape}")
        try:
            return quantized(weight.to(layer.scales.dtype)) | rest
        except CannotQuantize as reason:
            raise ValueError(f"cannot quantize {key!r}: {reason}") from None

    def reverse_transform_state_dict_for_submodule(
        self, model: Any, submodule_name: str, state_dict: dict[str, Any]
    ) -> dict[str, Any]:
        if not _is_quantized(model, submodule_name):
            return state_dict
        rest = dict(state_dict)
        packed, scales, offsets, _ = map(rest.pop, STATE)
        return {"weight": dequantized(packed, scales, offsets).to(scales.dtype), **rest}


def _is_quantized(model: Any, name: str) -> bool:
    return isinstance(submodule_or_none(model, name), Int4Linear)

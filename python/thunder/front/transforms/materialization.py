"""Gives memory and values to a model that was made on the meta device."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from thunder._torch.modules import STATE_TABLES, buffer_table, parameter_table
from thunder._torch.tensors import is_traceable_wrapper_subclass
from thunder.backend.transform import Phase, Transform
from thunder.front.transforms.int4 import Int4Linear

Init = Callable[["MaterializationTransform", Any], None]


def _own_tensors(module: nn.Module) -> dict[str, Tensor]:
    tensors = parameter_table(module) | buffer_table(module)
    return {name: tensor for name, tensor in tensors.items() if tensor is not None}


def _state(model: nn.Module) -> dict[str, Tensor]:
    """A tied tensor is there under each of its names."""
    return {
        f"{prefix}.{name}".lstrip("."): tensor
        for prefix, module in model.named_modules(remove_duplicate=False)
        for name, tensor in _own_tensors(module).items()
    }


def _local(tensor: Any) -> Any:
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


def _as_it_was(layer: nn.Module, device: torch.device) -> nn.Module:
    """The layer itself, or if it is quantized or sharded, a plain one like it."""
    if isinstance(layer, Int4Linear):
        sizes = layer.in_features, layer.out_features, layer.bias is not None
        return nn.utils.skip_init(nn.Linear, *sizes, device=device, dtype=layer.scales.dtype)  # type: ignore[no-any-return]
    if not any(map(is_traceable_wrapper_subclass, _own_tensors(layer).values())):
        return layer
    plain = object.__new__(type(layer))
    vars(plain).update(vars(layer), **{name: dict(vars(layer)[name]) for name in STATE_TABLES})
    for table in (parameter_table(plain), buffer_table(plain)):
        for name, x in table.items():
            if x is not None:
                table[name] = torch.full(
                    x.shape, torch.nan if x.is_floating_point() else 0, dtype=x.dtype, device=device
                )
    return plain


def _initializers(module: nn.Module, name: str, init: Any) -> Iterator[tuple[str, nn.Module, Any]]:
    """Children first. Hugging Face's models have one function for all their layers."""
    init = getattr(module, "_init_weights", init)
    for part, child in module.named_children():
        yield from _initializers(child, f"{name}.{part}".lstrip("."), init)
    yield name, module, init


class MaterializationTransform(Transform):
    """`init(transform, model)` gives the values. The static methods make such functions."""

    # So that a quantized or sharded model never takes the memory of the whole.
    module_phase = Phase.MATERIALIZE

    def __init__(self, device: torch.device | str, *, init: Init) -> None:
        if not callable(init):
            raise TypeError(f"init must come from a static method of this class; got {init!r}")
        self.device = torch.device(device)
        self.init = init
        # The names of the tensors that were on the meta device.
        self.have_materialized: set[str] = set()

    @torch.no_grad()
    def transform_module(self, model: Any) -> None:
        before = _state(model._model)
        self.have_materialized = {name for name, tensor in before.items() if tensor.is_meta}
        kept = {name: x.detach().clone() for name, x in before.items() if not x.is_meta}
        first_names = {id(tensor): name for name, tensor in reversed(before.items())}
        ties = {name: first_names[id(tensor)] for name, tensor in before.items()}
        del before
        model._model.to_empty(device=self.device)
        for name, tensor in (state := _state(model._model)).items():
            if tensor is not state[ties[name]]:
                owner, _, attribute = name.rpartition(".")
                setattr(model._model.get_submodule(owner), attribute, state[ties[name]])
            elif name in kept:
                tensor.copy_(kept[name])
            else:
                _local(tensor).fill_(torch.nan if tensor.is_floating_point() else 0)
        self.init(self, model)
        if left := self._without_values(model):
            raise RuntimeError(
                f"{', '.join(left)} got no values. Give its module a `reset_parameters`, or put it "
                "in the state dict, or do not make it on the meta device"
            )

    def _without_values(self, model: Any) -> list[str]:
        state = _state(model._model)
        new = {name: _local(state[name]) for name in sorted(self.have_materialized)}
        return [name for name, x in new.items() if x.numel() and x.isnan().all()]

    def _initialize(self, model: Any, names: set[str]) -> None:
        """Runs the modules' own initialization for the tensors of these names."""
        for prefix, layer, init in _initializers(model._model, "", None):
            own = {f"{prefix}.{name}".lstrip("."): x for name, x in _own_tensors(layer).items()}
            is_due = not names.isdisjoint(own) or (
                init and not own and names == self.have_materialized
            )
            if not is_due:
                continue
            kept = {name: x.detach().clone() for name, x in own.items() if name not in names}
            plain = _as_it_was(layer, self.device)
            if init:
                init(plain)
            elif hasattr(plain, "reset_parameters"):
                plain.reset_parameters()  # type: ignore[operator]
            made = {f"{prefix}.{name}".lstrip("."): x for name, x in _own_tensors(plain).items()}
            values = {} if plain is layer else model._transformed_state(made)
            for name, value in (values | kept).items():
                own[name].copy_(value)

    @staticmethod
    def init_from_original_state_dict(state_dict: dict[str, Any]) -> Init:
        """It has the layout that the model had before any transform."""
        return functools.partial(_load, "load_original_state_dict", state_dict)

    @staticmethod
    def init_from_transformed_state_dict(state_dict: dict[str, Any]) -> Init:
        return functools.partial(_load, "load_state_dict", state_dict)

    @staticmethod
    def init_from_original_module_init() -> Init:
        """Each layer's `reset_parameters`, or for Hugging Face's models their own way."""
        return _initialize_all


def _initialize_all(transform: MaterializationTransform, model: Any) -> None:
    transform._initialize(model, transform.have_materialized)


def _load(
    method: str, state: dict[str, Any], transform: MaterializationTransform, model: Any
) -> None:
    getattr(model, method)(state)
    # A state dict lacks the buffers that are not persistent, such as rotary tables.
    transform._initialize(model, transform.have_materialized - model.state_dict().keys())

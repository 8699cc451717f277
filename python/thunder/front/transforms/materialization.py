"""Gives memory and values to a model that was made on the meta device."""

import functools
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from thunder._torch.modules import STATE_TABLES, buffer_table, parameter_table
from thunder._torch.tensors import is_traceable_wrapper_subclass, storage_key
from thunder.backend.traces.effects import Watching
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


def _is_transformed(layer: nn.Module) -> bool:
    """Whether it is quantized or sharded."""
    own = _own_tensors(layer).values()
    return isinstance(layer, Int4Linear) or any(map(is_traceable_wrapper_subclass, own))


def _as_it_was(layer: nn.Module, device: torch.device) -> nn.Module:
    """The layer itself, or if it is quantized or sharded, a plain one like it."""
    if isinstance(layer, Int4Linear):
        sizes = layer.in_features, layer.out_features, layer.bias is not None
        return nn.utils.skip_init(nn.Linear, *sizes, device=device, dtype=layer.scales.dtype)  # type: ignore[no-any-return]
    if not _is_transformed(layer):
        return layer
    plain = object.__new__(type(layer))
    vars(plain).update(vars(layer), **{name: dict(vars(layer)[name]) for name in STATE_TABLES})
    for table in (parameter_table(plain), buffer_table(plain)):
        for name, x in table.items():
            if bool(is_traceable_wrapper_subclass(x)):
                table[name] = torch.full(
                    x.shape, torch.nan if x.is_floating_point() else 0, dtype=x.dtype, device=device
                )
    return plain


def _initializers(module: nn.Module, name: str, init: Any) -> Iterator[tuple[str, nn.Module, Any]]:
    """Children first. Hugging Face's and LitGPT's models have one function for all their layers."""
    if callable(own := getattr(module, "_init_weights", None)) and _needs_arguments(own):
        init = own
    for part, child in module.named_children():
        yield from _initializers(child, f"{name}.{part}".lstrip("."), init)
    yield name, module, init


def _reset_of(layer: nn.Module) -> Callable[[], object] | None:
    """What its constructor would have called."""
    names = ("reset_parameters", "_reset_parameters", "_init_weights")
    found = (getattr(layer, name, None) for name in names)
    return next((x for x in found if callable(x) and not _needs_arguments(x)), None)


def _needs_arguments(function: Any) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    return False


def _owner(name: str) -> str:
    return name.rpartition(".")[0]


def _with_ancestors(names: Iterable[str]) -> set[str]:
    paths = [name.split(".") for name in names]
    return {".".join(path[:length]) for path in paths for length in range(len(path))}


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
        # By their storages, the new tensors that cannot hold a NaN, until they are written to.
        self._unwritten: dict[int, Tensor] = {}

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
                if not tensor.is_floating_point():
                    self._unwritten[storage_key(_local(tensor))] = tensor
        try:
            with Watching(self._note_write):
                self.init(self, model)
            left = self._without_values(model, self.have_materialized)
        finally:
            self._unwritten.clear()
        if left:
            raise RuntimeError(
                f"{', '.join(left)} got no values. Give its module a `reset_parameters`, or put it "
                "in the state dict, or do not make it on the meta device"
            )

    def _note_write(self, tensor: Tensor) -> None:
        if not tensor.is_floating_point() and tensor.layout is torch.strided:
            self._unwritten.pop(storage_key(_local(tensor)), None)

    def _without_values(self, model: Any, names: set[str]) -> list[str]:
        def is_blank(x: Tensor) -> bool:
            if x.is_meta or x.is_floating_point():
                return x.is_meta or bool(x.isnan().all())
            return storage_key(x) in self._unwritten and not x.any()

        state = _state(model._model)
        new = {name: _local(state[name]) for name in sorted(names & state.keys())}
        return [name for name, x in new.items() if x.numel() and is_blank(x)]

    def _initialize(self, model: Any, prefixes: set[str]) -> None:
        """Runs the own initialization of the modules of these names, in a constructor's order."""
        state = _state(model._model)
        kept = {
            name: state[name].detach().clone() for name in state.keys() - self.have_materialized
        }
        due = [each for each in _initializers(model._model, "", None) if each[0] in prefixes]
        for prefix, layer, init in due:
            # A transformed layer is made plain only once.
            if not (init and _is_transformed(layer)):
                self._run(model, prefix, layer, resets=True)
        for prefix, layer, init in due:
            if init:
                self._run(model, prefix, layer, init, resets=_is_transformed(layer))
        state = _state(model._model)
        for name, value in kept.items():
            state[name].copy_(value)

    def _run(
        self, model: Any, prefix: str, layer: nn.Module, init: Any = None, *, resets: bool
    ) -> None:
        plain, own = _as_it_was(layer, self.device), _own_tensors(layer)
        if resets and (reset := _reset_of(plain)):
            if own or not any(map(_is_transformed, layer.modules())):
                reset()
            else:
                warnings.warn(
                    f"{type(layer).__name__}.{reset.__name__} is not run, since the layers that it "
                    "would write to are quantized or sharded; they get their own initialization",
                    stacklevel=1,
                )
        if init:
            init(plain)
        if plain is not layer:
            made = {f"{prefix}.{name}".lstrip("."): x for name, x in _own_tensors(plain).items()}
            for name, value in model._transformed_state(made).items():
                if value is not (tensor := own[name.rpartition(".")[2]]):
                    tensor.copy_(value)

    @staticmethod
    def init_from_original_state_dict(state_dict: dict[str, Any]) -> Init:
        """It has the layout that the model had before any transform."""
        return functools.partial(_load, "load_original_state_dict", state_dict)

    @staticmethod
    def init_from_transformed_state_dict(state_dict: dict[str, Any]) -> Init:
        return functools.partial(_load, "load_state_dict", state_dict)

    @staticmethod
    def init_from_original_module_init() -> Init:
        """Each layer's `reset_parameters`, and then the model's `_init_weights`."""
        return _initialize_all


def _initialize_all(transform: MaterializationTransform, model: Any) -> None:
    transform._initialize(model, _with_ancestors(transform.have_materialized))


def _load(
    method: str, state: dict[str, Any], transform: MaterializationTransform, model: Any
) -> None:
    # A state dict lacks the buffers that are not persistent, such as rotary tables. They come
    # first, since their modules may initialize more than them.
    if lacking := transform.have_materialized - model.state_dict().keys():
        transform._initialize(model, owners := set(map(_owner, lacking)))
        if left := transform._without_values(model, lacking):
            transform._initialize(model, _with_ancestors(left) - owners)
    getattr(model, method)(state)

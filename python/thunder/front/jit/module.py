"""The module that `thunder.jit` makes of an `nn.Module`."""

import contextlib
import copy
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import nn

from thunder.backend.transform import Transform, by_phase, overriding
from thunder.front.jit.function import Cache
from thunder.front.jit.methods import is_code_of
from thunder.front.jit.options import CompileData
from thunder.front.jit.stand_in import Binding, StandIn, model_of
from thunder.front.jit.statistics import CompileStats


@dataclass(eq=False, kw_only=True)
class _JitBinding(Binding):
    cache: Cache


def _unpickle(kind: type, model: nn.Module, settings: CompileData) -> Any:
    return kind(dataclasses.replace(settings, fn=model))


def _call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


def _around(module: Any, transforms: Sequence[Transform]) -> Callable[..., Any]:
    call: Callable[..., Any] = _call
    for transform in transforms:
        call = transform.around_call(module, call)
    return call


class ThunderModule(StandIn):
    """Is `_model`, but that its `forward` is compiled."""

    _thunder: _JitBinding

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if "_thunder_bases" in vars(cls):
            # The model's own code has called `type(self)(...)`.
            return cls._thunder_bases[1](*args, **kwargs)
        data = next((x for x in (*args, *kwargs.values()) if isinstance(x, CompileData)), None)
        if data is None or not isinstance(data.fn, nn.Module):
            raise TypeError("a ThunderModule comes from thunder.jit(module)")
        if isinstance(data.fn, torch.jit.ScriptModule):
            raise RuntimeError("Dynamo cannot capture TorchScript; compile the original module")
        return cls._blank(model_of(data.fn))

    def __init__(self, data: CompileData) -> None:
        model = model_of(data.fn)
        cache = Cache(dataclasses.replace(data, fn=model))
        binding = _JitBinding(model, cache.jit, cache.notices, cache.warn_of_inlining, cache=cache)
        if wrappers := overriding(data.transforms, "around_call"):
            binding.around = functools.cache(functools.partial(_around, self, by_phase(wrappers)))
        self._bind(binding)

    @property
    def _model(self) -> Any:
        """The model. But if that has a `_model` of its own, its code means that one."""
        model = self._thunder.model
        if hasattr(model, "_model") and (
            torch.compiler.is_dynamo_compiling() or is_code_of(self, sys._getframe(1))
        ):
            return model._model
        return model

    @property
    def _lc_cd(self) -> CompileData:
        return self._thunder.cache.data

    @property
    def _lc_cs(self) -> CompileStats:
        return self._thunder.cache.stats

    @property
    def save_reproducer_to_folder(self) -> Callable[..., Any]:
        return self._thunder.cache.save_reproducer_to_folder

    def apply_transforms(self, transforms: Sequence[Transform] | None = None) -> Self:
        """Lets the transforms, by default all of its own, change the model."""
        for transform in by_phase(self._lc_cd.transforms if transforms is None else transforms):
            transform.transform_module(self)
        return self

    def _with(self, **changes: Any) -> Any:
        return self._thunder_bases[0](dataclasses.replace(self._lc_cd, **changes))

    def __copy__(self) -> Any:
        return self._with(fn=copy.copy(self._thunder.model))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        model = copy.deepcopy(self._thunder.model, memo)
        # The model may hold this module, which has then been copied with it.
        return memo[id(self)] if id(self) in memo else self._with(fn=model)

    def __reduce__(self) -> tuple[Any, ...]:
        # Apart from the settings, which would still be empty if the model holds this module.
        settings = dataclasses.replace(self._lc_cd, fn=nn.Module)
        return _unpickle, (self._thunder_bases[0], self._thunder.model, settings)

    def __reduce_ex__(self, _protocol: object) -> tuple[Any, ...]:
        return self.__reduce__()

    def __dir__(self) -> list[str]:
        own = (name for name in vars(ThunderModule) if not name.startswith("_"))
        return sorted({*dir(self._thunder.model), *own, "_model"})

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._thunder.model!r})"

    def original_state_dict(self) -> dict[str, Any]:
        """The state in the layout that it had before the transforms."""
        transforms = reversed(by_phase(self._lc_cd.transforms))
        hooks = [transform.reverse_transform_state_dict_for_submodule for transform in transforms]
        return self._convert_state(self.state_dict(), hooks)

    def load_original_state_dict(self, state_dict: dict[str, Any]) -> Any:
        return self.load_state_dict(self._transformed_state(state_dict))

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Meanwhile gradients add up in each process alone. They are reduced when it ends."""
        with contextlib.ExitStack() as stack:
            for transform in self._lc_cd.transforms:
                stack.enter_context(transform.postponing_sync(self))
            yield

    def _transformed_state(self, state: dict[str, Any]) -> dict[str, Any]:
        transforms = by_phase(self._lc_cd.transforms)
        return self._convert_state(
            state, [x.transform_state_dict_for_submodule for x in transforms]
        )

    def _convert_state(
        self, state: dict[str, Any], hooks: Sequence[Callable[..., dict[str, Any]]]
    ) -> dict[str, Any]:
        by_submodule: dict[str, dict[str, Any]] = {}
        for key, value in state.items():
            submodule, _, name = key.rpartition(".")
            by_submodule.setdefault(submodule, {})[name] = value
        converted: dict[str, Any] = {}
        for submodule, own in by_submodule.items():
            for hook in hooks:
                own = hook(self, submodule, own)
            converted |= {f"{submodule}.{name}".lstrip("."): value for name, value in own.items()}
        return converted

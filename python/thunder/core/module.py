"""The module that `thunder.jit` makes of an `nn.Module`."""

import copy
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

from torch import nn

from thunder.core.jit import jit_function
from thunder.core.options import CompileData

_SHARED_STATE = ("_parameters", "_buffers", "_non_persistent_buffers_set", "_modules")


class ThunderModule(nn.Module):
    """Runs `_model` compiled. Its state is that of `_model`, under the same names."""

    _model: nn.Module
    _lc_cd: CompileData

    def __init__(self, data: CompileData) -> None:
        super().__init__()
        jitted = jit_function(data)
        # Not as attributes, which would make the model a child and so prefix every name.
        vars(self).update({name: vars(data.fn)[name] for name in _SHARED_STATE})
        vars(self).update(vars(jitted), _model=data.fn)
        # Libraries read the signature of `forward` to learn what a model takes.
        self.forward = functools.update_wrapper(jitted, self._model.forward, updated=())
        del self.training

    def __getattr__(self, name: str) -> Any:
        if name == "_model":
            raise AttributeError(name)
        return getattr(self._model, name)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)(dataclasses.replace(self._lc_cd, fn=copy.deepcopy(self._model, memo)))

    def __reduce__(self) -> tuple[type[Self], tuple[CompileData]]:
        return type(self), (self._lc_cd,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._model!r})"

    def train(self, mode: bool = True) -> Self:
        self._model.train(mode)
        return self

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._model.state_dict(*args, **kwargs)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._model.load_state_dict(*args, **kwargs)

    def _apply(self, fn: Callable[..., Any], recurse: bool = True) -> Self:
        self._model._apply(fn, recurse)
        return self

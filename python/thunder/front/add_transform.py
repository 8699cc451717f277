"""`add_transform`, and what else scripts import from `thunder.core.transforms`."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from thunder.backend.language.differentiating import value_and_grad, vjp
from thunder.backend.language.gradients import get_grad, put_grad, put_grads
from thunder.backend.traces.rewriting import (
    VISIT_TYPE,
    insert_inplace,
    replace_inplace,
    visitor_transform,
)
from thunder.backend.transform import Transform, resolve_transforms, warn_of_module_transforms
from thunder.front.api import compile_data, grad
from thunder.front.jit.function import jit_function
from thunder.front.jit.module import ThunderModule

__all__ = [
    "VISIT_TYPE",
    "Transform",
    "add_transform",
    "get_grad",
    "grad",
    "insert_inplace",
    "put_grad",
    "put_grads",
    "replace_inplace",
    "value_and_grad",
    "visitor_transform",
    "vjp",
]


def add_transform(jitted: Callable[..., Any], *, transform: Transform | Sequence[Transform]) -> Any:
    """A new jitted function or module, with the settings of `jitted` and one transform more."""
    if (data := compile_data(jitted)) is None:
        raise TypeError(f"{jitted} doesn't seem to be a thunder compiled function.")
    added = resolve_transforms([transform] if isinstance(transform, Transform) else transform)
    data = dataclasses.replace(data, transforms=(*data.transforms, *added))
    if isinstance(jitted, ThunderModule):
        return ThunderModule.apply_transforms(jitted._with(transforms=data.transforms), added)
    warn_of_module_transforms(added)
    return jit_function(data)

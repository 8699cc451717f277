"""The base of all transforms."""

import contextlib
import enum
import warnings
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from thunder._paths import public_path


class Phase(enum.IntEnum):
    """When a transform changes the module. Those of one phase do so in the order of their list."""

    ADAPT = 0
    OTHER = 1
    DISTRIBUTE = 2
    MATERIALIZE = 3


class Transform:
    """Each hook does nothing by default. One that gets a trace may return another, or edit it."""

    module_phase: ClassVar[Phase] = Phase.OTHER

    def transform_module(self, model: Any) -> None:
        """Runs once, inside `jit`, and may change the `ThunderModule`."""

    def transform_traces_pre_prologue(
        self, prologue_trace: Any, computation_trace: Any, epilogue_trace: Any, **kwargs: Any
    ) -> tuple[Any, Any, Any]:
        """Gets the calls of each graph as the user wrote them, before differentiation.

        The prologue only shows the guards, and the epilogue is None.
        """
        return prologue_trace, computation_trace, epilogue_trace

    def transform_trace_post_optimization(self, computation_trace: Any, **kwargs: Any) -> Any:
        """Gets each forward and backward graph as it will run."""
        return computation_trace

    def around_call(self, model: Any, call: Callable[..., Any]) -> Callable[..., Any]:
        """Wraps `call(function, *args, **kwargs)`, by which a `ThunderModule` runs each call.

        It is asked before the first one.
        """
        return call

    def postponing_sync(self, model: Any) -> contextlib.AbstractContextManager[None]:
        """Its part of `ThunderModule.no_sync`."""
        return contextlib.nullcontext()

    def transform_state_dict_for_submodule(
        self, model: Any, submodule_name: str, state_dict: dict[str, Any]
    ) -> dict[str, Any]:
        """Turns one submodule's own state from the original layout into the transformed one."""
        return state_dict

    def reverse_transform_state_dict_for_submodule(
        self, model: Any, submodule_name: str, state_dict: dict[str, Any]
    ) -> dict[str, Any]:
        return state_dict

    def runtime_options(self, graph: Any) -> dict[str, Any]:
        """How the runtime is to run a `CompiledGraph`, as keywords of `thunder._C.load`."""
        return {}

    def __repr__(self) -> str:
        return f"{public_path(type(self).__module__)}.{type(self).__name__}()"


def resolve_transforms(transforms: object) -> tuple[Transform, ...]:
    if transforms is None:
        return ()
    if not isinstance(transforms, Sequence) or not all(
        isinstance(transform, Transform) for transform in transforms
    ):
        raise ValueError(
            f"transforms must be a list of thunder.Transform instances; got {transforms!r}"
        )
    return tuple(transforms)


def overriding(transforms: Sequence[Transform], hook: str) -> list[Transform]:
    """Those whose hook of that name does something."""
    inherited = getattr(Transform, hook)
    return [x for x in transforms if getattr(getattr(x, hook), "__func__", None) is not inherited]


def by_phase(transforms: Sequence[Transform]) -> list[Transform]:
    return sorted(transforms, key=lambda transform: transform.module_phase)


def warn_of_module_transforms(transforms: Sequence[Transform]) -> None:
    """For callers that have no module to give them."""
    for transform in overriding(transforms, "transform_module"):
        warnings.warn(
            f"{type(transform).__name__}.transform_module does not run, since it needs a "
            "module that is given to thunder.jit, thunder.compile or thunderfx",
            stacklevel=3,
        )

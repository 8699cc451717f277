"""`thunder.compile`: `jit` with the settings that suit a kind of model."""

import copy
from collections.abc import Callable
from typing import Any

from thunder.api import jit
from thunder.core.compile_data import check_choice
from thunder.core.module import ThunderModule
from thunder.core.options import parse_settings


class _TransformersModule(ThunderModule):
    def generate(self, *args: Any, **kwargs: Any) -> Any:
        """The model's own loop, around the compiled forward."""
        # A shallow copy shares the weights, and leaves the user's model uncompiled.
        model = copy.copy(self._model)
        model.forward = self.forward
        generate: Any = model.generate
        return generate(*args, **kwargs)


def _is_transformers_model(fn: object) -> bool:
    return any(
        base.__name__ == "PreTrainedModel" and base.__module__.startswith("transformers.")
        for base in type(fn).__mro__
    )


def compile(fn: Callable[..., Any], recipe: str = "auto", plugins: object = None) -> Any:
    """Like `jit`. A Hugging Face model also gets symbolic sizes and a compiled `generate`."""
    check_choice("recipe", recipe, ("auto", "default", "hf-transformers"))
    if plugins:
        raise ValueError(f"Thunder has no plugins, so the list must be empty; got {plugins!r}")
    if recipe != "default" and _is_transformers_model(fn):
        # Each step of generation has a longer cache, which would compile again at fixed sizes.
        return _TransformersModule(parse_settings(fn, cache="symbolic values"))
    if recipe == "hf-transformers":
        raise ValueError(f"the recipe {recipe!r} needs a PreTrainedModel; got {type(fn)}")
    return jit(fn)

"""Leaves a language model's logits out of its results while it trains."""

from collections.abc import Callable, Mapping
from typing import Any

from torch import nn

from thunder.backend.compile_options import CompileOptions


def returns_logits(options: CompileOptions) -> bool:
    return (
        options.query("training_logits", "Return the logits beside a training loss.") is not False
    )


def without_training_logits(forward: Callable[..., Any], model: object) -> Callable[..., Any]:
    """Dynamo has to trace the result, so that the logits are no output of its graph."""
    if not isinstance(model, nn.Module):
        raise TypeError("training_logits=False is for a module, which knows whether it trains")

    def loss_without_logits(*args: Any, **kwargs: Any) -> Any:
        result = forward(*args, **kwargs)
        if not model.training:
            return result
        if not isinstance(result, Mapping):
            raise TypeError("training_logits=False needs a model that names its results")
        if result.get("loss") is None:
            return result
        kind: Any = type(result)
        kept = {name: value for name, value in result.items() if name != "logits"}
        return kept if kind is dict else kind(**kept)

    return loss_without_logits

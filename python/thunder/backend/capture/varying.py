"""Which sizes and floats get symbols where a user has asked for symbols."""

import contextlib
import re
from collections.abc import Iterator

import torch

from thunder._torch.tracer import (
    around_each_frame,
    backend_of,
    floats_fixed_at_first,
    integers_named_by,
    sizes_chosen_by,
)
from thunder.backend.uncompiled.frames import is_watched

# Such as `cache.layers[3].keys`, in a cache of Hugging Face's. All its layers have seen the same
# tokens, and with symbols of their own no two would be traced alike.
_OF_A_LAYER = re.compile(r"\.layers\[\d+\]\.(\w+)$")


def _is_attribute(source: str) -> bool:
    """Such as a norm's epsilon, and unlike an argument."""
    return "." in source


def _name_in_layer(source: str) -> str | None:
    return found[1] if (found := _OF_A_LAYER.search(source)) else None


def _names_of_sizes(source: str, tensor: torch.Tensor) -> tuple[str | None, ...]:
    is_cached = tensor.dim() == 4 and _name_in_layer(source) in ("keys", "values")
    return ("batch", None, "length", None) if is_cached else ()


@contextlib.contextmanager
def _symbols_for_what_varies() -> Iterator[None]:
    with (
        floats_fixed_at_first(_is_attribute),
        sizes_chosen_by(_names_of_sizes),
        integers_named_by(_name_in_layer),
    ):
        yield


def _surround(tracer: object) -> contextlib.AbstractContextManager[None]:
    return (
        _symbols_for_what_varies() if is_watched(backend_of(tracer)) else contextlib.nullcontext()
    )


around_each_frame(_surround)

"""Which sizes and floats get symbols when `cache="symbolic values"`."""

import contextlib
import re
from collections.abc import Iterator

import torch

from thunder._torch.tracer import floats_fixed_at_first, sizes_chosen_by

# Such as `cache.layers[3].keys`, in a cache of Hugging Face's.
_KEYS_OR_VALUES = re.compile(r"\.layers\[\d+\]\.(keys|values)$")


def _is_attribute(source: str) -> bool:
    """Such as a norm's epsilon, and unlike an argument."""
    return "." in source


def _names_of_sizes(source: str, tensor: torch.Tensor) -> tuple[str | None, ...]:
    """All layers have seen the same tokens. With a symbol each, no two would be traced alike."""
    is_cached = tensor.dim() == 4 and _KEYS_OR_VALUES.search(source)
    return ("batch", None, "length", None) if is_cached else ()


@contextlib.contextmanager
def symbols_for_what_varies() -> Iterator[None]:
    with floats_fixed_at_first(_is_attribute), sizes_chosen_by(_names_of_sizes):
        yield

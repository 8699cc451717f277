"""Operators that have no decomposition, and that PyTorch runs by their schemas."""

import re

from thunder import _C
from thunder.importer.operators import decomposed_targets

# Left to PyTorch by design: its libraries' kernels, and what allocates, draws or writes in place.
_DELEGATED = re.compile(
    r"aten::((add|b|badd|addb)?mm|convolution|_scaled_dot_product_\w+|(new_)?empty\w*|bernoulli_?"
    r"|copy_)(\.|$)"
)


def is_auto_registered(op: _C.Operation) -> bool:
    """`op` is of an imported graph."""
    return (
        op.name == "thunder.call"
        and op.target.startswith("aten::")
        and op.spelling.startswith("torch.")
        and op.target not in decomposed_targets()
        # A user's operator gives its numbers in tensors, which are then read.
        and (op.target != "aten::_local_scalar_dense" or op.spelling.endswith(".item"))
        and not _DELEGATED.match(op.target)
    )

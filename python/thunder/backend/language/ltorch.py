"""The torch-level operations, which traces call `ltorch`.

Each is a symbol for all that PyTorch has under that name, so `ltorch.addmm` and
`ltorch.cross_entropy` both run as a trace spells them.
"""

from typing import Any

from thunder.backend.language import spellings as _spellings
from thunder.backend.language.dtypes import to_torch_dtype as to_torch_dtype

# The name that users import it by.
__name__ = "thunder.torch"


def __getattr__(name: str) -> Any:
    # ATen has a few operators that are named like Python's special methods.
    is_public = not name.startswith("__") or name.endswith(("and__", "or__", "shift__"))
    if not is_public or not (found := _spellings.spellings_of(name)):
        raise AttributeError(f"PyTorch has no operation {name!r}")
    operation = found[0] if isinstance(found[0], type) else _spellings.TorchSymbol(name)
    # Dynamo's guards look it up on every call.
    return globals().setdefault(name, operation)

"""Computes while compiling what depends on no input."""

from typing import Any

import torch

from thunder._torch.fakes import unset_fake_temporarily
from thunder._torch.tensors import is_view
from thunder.backend.language import ltorch
from thunder.backend.language.bound import BoundSymbol
from thunder.backend.language.proxies import SYMBOLIC_NUMBERS, TensorProxy, is_variable, map_leaves
from thunder.backend.language.spellings import TorchSymbol
from thunder.backend.traces.effects import may_have_effect, written_variables
from thunder.backend.traces.rewriting import dce
from thunder.backend.traces.trace import from_trace
from thunder.backend.transform import Transform

# The elements are written into the graph. A kernel computes a larger tensor about as fast as it
# would read it.
_MOST_ELEMENTS = 1 << 14


def _value_of(bsym: BoundSymbol, known: dict[str, torch.Tensor]) -> torch.Tensor | None:
    output = bsym.output
    if (
        not (isinstance(bsym.sym, TorchSymbol) or bsym.sym.is_prim)
        or not isinstance(output, TensorProxy)
        or not all(proxy.name in known for proxy in bsym.flat_proxy_args)
        or any(
            isinstance(x, (torch.Tensor, *SYMBOLIC_NUMBERS))
            for x in (*bsym.flat_args, *output.shape)
        )
        or not 0 < output.numel <= _MOST_ELEMENTS
        or output.requires_grad
        or may_have_effect(bsym)
        or "empty" in bsym.sym.name
        or bsym.sym.fn is None
    ):
        return None
    args, kwargs = map_leaves(
        lambda x: known[x.name] if is_variable(x) else x, (bsym.args, bsym.kwargs)
    )
    with unset_fake_temporarily():
        value: torch.Tensor = bsym.sym.run(*args, **kwargs)
    # Autocast inside the function may give the line another dtype.
    return value if value.dtype == output.dtype and value.layout is torch.strided else None


class ConstantFolding(Transform):
    """Replaces each tensor that comes only from such as `torch.ones` by its value."""

    def transform_traces_pre_prologue(
        self, prologue_trace: Any, computation_trace: Any, epilogue_trace: Any, **kwargs: Any
    ) -> tuple[Any, Any, Any]:
        folded = from_trace(computation_trace)
        known: dict[str, torch.Tensor] = {}
        written = written_variables(computation_trace)
        for bsym in computation_trace.bound_symbols:
            is_constant = written.isdisjoint(bsym.flat_variableified_proxy_outs)
            if is_constant and (value := _value_of(bsym, known)) is not None:
                known[bsym.output.name] = value
                # A view must stay one, since a caller can tell.
                if bsym.flat_proxy_args and value.is_contiguous() and not is_view(value):
                    kind = {"dtype": value.dtype, "device": value.device}
                    bsym = bsym.from_bsym(sym=ltorch.tensor, args=(value.tolist(),), kwargs=kind)
            folded.bound_symbols.append(bsym)
        folded = dce(folded)
        folded.set_provenance("ConstantFolding")
        return prologue_trace, folded, epilogue_trace

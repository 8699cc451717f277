"""What a line does besides giving results, as the operators that it dispatches tell."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from thunder._torch.fakes import FakeTensorMode
from thunder._torch.modes import TorchDispatchMode
from thunder._torch.operators import HigherOrderOperator, has_side_effect, schema_of
from thunder._torch.tensors import is_traceable_wrapper_subclass, storage_key, version_of
from thunder._torch.trees import tree_leaves
from thunder.backend.language.bound import BoundSymbol
from thunder.backend.language.proxies import (
    TensorProxy,
    Variable,
    fake_mode_for,
    inferring,
    leaves_of,
    map_leaves,
)
from thunder.backend.language.symbol import OpTags
from thunder.backend.traces.trace import TraceCtx

# The schemas of batch normalization do not say that training writes to these.
_STATISTICS = ("running_mean", "running_var")
_STRUCTURAL = ("python_del", "python_return", "unpack_trivial")


class Watching(TorchDispatchMode):
    """Tells `on_write` of each tensor that an operator is about to write to."""

    def __init__(self, on_write: Callable[[Tensor], object]) -> None:
        super().__init__()
        self._on_write = on_write
        # Whether an operator has drawn numbers, or done anything else that must not be dropped.
        self.has_acted = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        parameters, kwargs = schema_of(func).arguments, kwargs or {}
        given = dict(zip((each.name for each in parameters), args, strict=False)) | kwargs
        for each in parameters:
            is_updated = each.name in _STATISTICS and given.get("training", True)
            if is_updated or (each.alias_info and each.alias_info.is_write):
                for leaf in tree_leaves(given.get(each.name)):
                    if isinstance(leaf, Tensor):
                        self._on_write(leaf)
        self.has_acted |= torch.Tag.nondeterministic_seeded in func.tags or has_side_effect(func)
        return func(*args, **kwargs)


@dataclass
class _Effects:
    acts: bool = False
    written: set[Variable] = field(default_factory=set)
    # A result and the operand whose memory it shares.
    aliases: list[tuple[Variable, Variable]] = field(default_factory=list)


def _tensors(proxies: Any) -> list[TensorProxy]:
    return [proxy for proxy in proxies if isinstance(proxy, TensorProxy)]


def _is_opaque(bsym: BoundSymbol) -> bool:
    """Whether it runs the user's Python or a body, or may change more than fake tensors."""
    values = (x.value for x in _tensors((*bsym.flat_proxy_args, *bsym.flat_proxy_outs)))
    return (
        not bsym.flat_proxy_outs
        or (bsym.sym.library_id is None and bsym.sym.meta is None)
        or isinstance(bsym.sym.fn, HigherOrderOperator)
        or any(map(is_traceable_wrapper_subclass, values))
    )


def _rehearsed(bsym: BoundSymbol) -> _Effects:
    """Runs it on new fake tensors, since a write would change those that the trace holds."""
    operands: dict[int, tuple[Any, Tensor]] = {}
    written: set[int] = set()
    mode: FakeTensorMode = fake_mode_for(bsym.flat_args)
    # In inference mode, a composite operator would hide those that it calls.
    with torch.inference_mode(False), torch.no_grad(), inferring(mode) as fake:

        def anew(leaf: Any) -> Any:
            if not isinstance(x := fake(leaf), Tensor):
                return x
            x = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)
            operands[storage_key(x)] = leaf, x
            return x

        args, kwargs = map_leaves(anew, (bsym.args, bsym.kwargs))
        with Watching(lambda x: written.add(storage_key(x))) as watching:
            results = leaves_of(bsym.sym.infer(*args, **kwargs))
    variables = {key: Variable(x) for key, (x, _) in operands.items() if isinstance(x, TensorProxy)}
    return _Effects(
        watching.has_acted or not written.isdisjoint(operands),
        {variables[key] for key in written & variables.keys()},
        [
            (Variable(proxy), variables[storage_key(x)])
            for proxy, x in zip(bsym.flat_outs, results, strict=True)
            if isinstance(x, Tensor) and storage_key(x) in variables
        ],
    )


def _effects_of(bsym: BoundSymbol) -> _Effects:
    operands = _tensors(bsym.flat_proxy_args)
    unknown = _Effects(True, set(map(Variable, operands)))
    if str(bsym.sym.id).startswith("operator."):
        return _Effects()
    if _is_opaque(bsym):
        return unknown
    if not (operands or _tensors(bsym.flat_proxy_outs)):
        return _Effects()
    try:
        return _rehearsed(bsym)
    except Exception:
        # Such as a line that needs the autocast around it, or its operands' elements.
        return unknown


def may_have_effect(bsym: BoundSymbol) -> bool:
    """Whether it may write to a tensor, draw random numbers, or call Python."""
    # Nothing is dispatched for `requires_grad_`, or for a symbol that only declares its results.
    if OpTags.DONT_DCE in bsym.sym.tags or bsym.sym.name.endswith("_"):
        return True
    if bsym.sym.is_fusion:
        return not bsym.flat_proxy_outs or any(map(may_have_effect, bsym.subsymbols))
    return _effects_of(bsym).acts


def _were_written(bsym: BoundSymbol) -> Iterator[Variable]:
    """Those of its results that were written to while they were captured."""
    for proxy in _tensors(bsym.flat_proxy_outs):
        value = proxy.value
        if isinstance(value, Tensor) and not value.is_inference() and version_of(value) > 0:
            yield Variable(proxy)


def written_variables(
    trace: TraceCtx, *, is_harmless: Callable[[BoundSymbol], bool] = lambda _: False
) -> set[Variable]:
    """Those whose memory a line may write to, through whichever view."""
    owners: dict[Variable, Variable] = {}
    written: set[Variable] = set()
    for bsym in trace.bound_symbols:
        written.update(_were_written(bsym))
        if bsym.sym.name not in _STRUCTURAL and not is_harmless(bsym):
            effects = _effects_of(bsym)
            written |= effects.written
            owners |= {view: owners.get(base, base) for view, base in effects.aliases}
    written = {owners.get(each, each) for each in written}
    return written | {view for view, owner in owners.items() if owner in written}

"""Every process has some rows or columns of the named layers, as PyTorch's DTensor splits them."""

import functools
from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Replicate, Shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module

from thunder.backend.language.bound import BoundSymbol
from thunder.backend.language.proxies import Proxy, TensorProxy, Variable
from thunder.backend.language.scope import tracectx
from thunder.backend.language.utils import producers
from thunder.backend.traces.effects import may_have_effect, written_variables
from thunder.backend.traces.rewriting import dce
from thunder.backend.traces.trace import TraceCtx, from_trace
from thunder.front.distributed.groups import Sharding, require_group


class _Columns:
    """The two calls that take a tensor's last dimension apart and put it together, on one mesh."""

    def __init__(self, mesh: DeviceMesh) -> None:
        self.mesh = mesh

        def gather_columns(part: Tensor) -> Tensor:
            return DTensor.from_local(part, mesh, [Shard(-1)], run_check=False).full_tensor()

        def own_columns(whole: Tensor) -> Tensor:
            replicated = DTensor.from_local(whole, mesh, [Replicate()], run_check=False)
            return replicated.redistribute(mesh, [Shard(-1)]).to_local()

        # As single calls, they can be found in a trace.
        self.gather = torch.compiler.allow_in_graph(gather_columns)
        self.own = torch.compiler.allow_in_graph(own_columns)


@functools.cache
def _columns_on(group: Any, device_type: str) -> _Columns:
    return _Columns(DeviceMesh.from_group(group, device_type))


def _is_pointwise(bsym: BoundSymbol) -> bool:
    operator = getattr(torch.ops.aten, bsym.sym.name, None) if bsym.sym.library_id else None
    overloads = [getattr(operator, name) for name in operator.overloads()] if operator else []
    is_tagged = any(torch.Tag.pointwise in overload.tags for overload in overloads)
    # With two tensors, `max` and `min` are pointwise. With one they reduce.
    reduces = bsym.sym.name in ("max", "min")
    return (
        is_tagged
        and not reduces
        and isinstance(bsym.output, TensorProxy)
        and not may_have_effect(bsym)
    )


def _without_round_trips(trace: TraceCtx, columns: _Columns) -> TraceCtx:
    """Between a column-parallel and a row-parallel layer, pointwise calls need no whole tensors."""
    made_by, new = producers(trace), from_trace(trace)

    def calls(bsym: BoundSymbol, function: object) -> bool:
        return bsym.sym.fn is function

    written = written_variables(
        trace, is_harmless=lambda bsym: calls(bsym, columns.gather) or calls(bsym, columns.own)
    )

    @functools.cache
    def has_parts(variable: Variable) -> bool:
        bsym = made_by[variable]
        if variable in written:
            return False
        operands = bsym.flat_variableified_proxy_args
        is_like_them = _is_pointwise(bsym) and bool(operands) and all(map(has_parts, operands))
        return calls(bsym, columns.gather) or is_like_them

    taken_apart = [
        bsym
        for bsym in trace.bound_symbols
        if calls(bsym, columns.own) and has_parts(Variable(bsym.args[0]))
    ]
    if not taken_apart:
        return trace
    needed = {Variable(bsym.args[0]) for bsym in taken_apart}
    for bsym in reversed(trace.bound_symbols):
        if not (
            needed.isdisjoint(bsym.flat_variableified_proxy_outs) or calls(bsym, columns.gather)
        ):
            needed.update(bsym.flat_variableified_proxy_args)

    parts: dict[Variable, Proxy] = {}
    replaced: dict[Variable, Proxy] = {}
    for bsym in trace.bound_symbols:
        if bsym in taken_apart:
            replaced[Variable(bsym.output)] = parts[Variable(bsym.args[0])]
            continue
        new.bound_symbols.append(line := bsym.from_bsym_swap_proxies(replaced))
        if needed.isdisjoint(bsym.flat_variableified_proxy_outs):
            continue
        if calls(bsym, columns.gather):
            parts[Variable(bsym.output)] = line.args[0]
            continue
        # Right after the whole line, so that it stays within the same no_grad or autocast.
        line = bsym.from_bsym_swap_proxies(parts, skip_output=True, skip_subsymbols=True)
        with tracectx(new):
            parts[Variable(bsym.output)] = line.sym(*line.args, **line.kwargs)
    return dce(new, also=lambda bsym: calls(bsym, columns.gather))


class TensorParallel(Sharding):
    """`dim` is that of the weights which is split: 0 for columns of the result, 1 for rows."""

    def __init__(
        self,
        dim: int,
        target_modules: Sequence[str],
        process_group: Any = None,
        device: torch.device | str | None = None,
    ) -> None:
        self._name = "row_parallel" if dim else "column_parallel"
        self.process_group = require_group(self._name, process_group)
        if isinstance(target_modules, str):
            raise TypeError(f"{self._name} takes a list of names; got {target_modules!r}")
        self.dim, self.target_modules, self.device = dim, list(target_modules), device
        self._columns: _Columns | None = None

    def _layer(self, model: nn.Module, name: str) -> nn.Linear | nn.Embedding:
        try:
            layer = model.get_submodule(name)
        except AttributeError:
            raise ValueError(f"{self._name}: the model has no submodule {name!r}") from None
        size = dist.get_world_size(self.process_group)
        if not isinstance(layer, nn.Linear | nn.Embedding):
            problem = f"is a {type(layer).__name__}, and not a Linear or an Embedding"
        elif dict(layer.named_parameters()).keys() - {"weight", "bias"}:
            problem = "has parameters besides its weight and bias, such as adapters"
        elif isinstance(layer.weight, DTensor):
            problem = "is sharded already"
        elif sum(x is layer.weight for _, x in model.named_parameters(remove_duplicate=False)) > 1:
            problem = "shares its weight with another layer"
        elif layer.weight.size(self.dim) % size:
            problem = f"has {layer.weight.size(self.dim)} there, which {size} ranks cannot share"
        else:
            return layer
        raise ValueError(f"{self._name}: {name!r} {problem}")

    def transform_module(self, model: Any) -> None:
        layers = [self._layer(model._model, name) for name in dict.fromkeys(self.target_modules)]
        if self.device is not None:
            model._model.to(self.device)
        for layer in layers:
            kind = torch.device(self.device or layer.weight.device).type
            self._columns = _columns_on(self.process_group, "cpu" if kind == "meta" else kind)
            self._split(layer, self._columns)

    def _split(self, layer: nn.Module, columns: _Columns) -> None:
        """Its inputs and its results stay whole, so any layers can be named."""
        if isinstance(layer, nn.Embedding):
            # PyTorch names the two after the weight as a product would have it.
            by_rows = RowwiseParallel(input_layouts=Replicate())
            style = ColwiseParallel(output_layouts=Replicate()) if self.dim else by_rows
            parallelize_module(layer, columns.mesh, style)
            return
        own, gather = columns.own, columns.gather
        if self.dim:
            layer.register_forward_pre_hook(lambda _, inputs: (own(inputs[0]),))
        parallelize_module(
            layer, columns.mesh, RowwiseParallel() if self.dim else ColwiseParallel()
        )
        if not self.dim:
            layer.register_forward_hook(lambda _layer, _inputs, result: gather(result))

    def transform_traces_pre_prologue(
        self, prologue_trace: Any, computation_trace: Any, epilogue_trace: Any, **kwargs: Any
    ) -> tuple[Any, Any, Any]:
        if self.dim and self._columns:
            computation_trace = _without_round_trips(computation_trace, self._columns)
        return prologue_trace, computation_trace, epilogue_trace

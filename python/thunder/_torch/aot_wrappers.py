"""What AOTAutograd's wrappers do at a call, for the graphs where that is next to nothing.

This mirrors `_create_runtime_wrapper` of the supported releases.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._functorch import aot_autograd
from torch._functorch._aot_autograd import runtime_wrappers
from torch._functorch._aot_autograd.descriptors import PlainAOTInput, PlainAOTOutput
from torch._functorch._aot_autograd.schemas import ViewAndMutationMeta
from torch.fx import GraphModule
from torch.fx.experimental._backward_state import BackwardState

from thunder._torch.modes import is_transformed
from thunder._torch.release import IS_SUPPORTED, RELEASE

Call = Callable[..., Any]

# That of the outermost wrapper, which holds the inputs in `runtime_args` throughout a call.
WRAPPERS_MODULE = aot_autograd.__name__

# Tells the next graph which dimensions of a result are dynamic.
mark_dynamic_dims: Callable[[torch.Tensor, set[int]], None]
if hasattr(runtime_wrappers, "mark_dynamo_propagated_dynamic_indices"):
    mark_dynamic_dims = runtime_wrappers.mark_dynamo_propagated_dynamic_indices
else:
    mark_dynamic_dims = runtime_wrappers.maybe_mark_dynamic_helper  # type: ignore[attr-defined]


@dataclass(frozen=True)
class PlainConvention:
    """All that is left of the wrappers' work."""

    mutated: tuple[int, ...]
    # For each output with dynamic sizes, its position and their dimensions.
    dynamic: tuple[tuple[int, set[int]], ...]
    trains: bool


def _awaits_collectives(metadata: Any) -> bool:
    """Whether the wrappers wait for an input that is an `AsyncCollectiveTensor`."""
    if RELEASE >= (2, 16):
        return bool(metadata.act_input_paths)
    return RELEASE >= (2, 13) and bool(metadata.act_input_indices)


def plain_convention(
    forward: GraphModule, metadata: ViewAndMutationMeta, input_count: int, *, trains: bool
) -> PlainConvention | None:
    """None unless the graph takes Dynamo's inputs as they are, and gives its outputs so."""
    if not IS_SUPPORTED:
        return None
    placeholders = forward.graph.find_nodes(op="placeholder")
    inputs = [node.meta.get("desc") for node in placeholders]
    outputs = forward.graph.output_node().meta.get("desc", ())[: metadata.num_outputs]
    if (
        inputs != list(map(PlainAOTInput, range(input_count)))
        or list(outputs) != list(map(PlainAOTOutput, range(metadata.num_outputs)))
        or any(isinstance(node.meta.get("val"), BackwardState) for node in placeholders)
        or metadata.num_forward_returns != metadata.num_outputs
        or metadata.num_outputs_aliased
        or metadata.tokens
        or _awaits_collectives(metadata)
        or metadata.is_rng_op_functionalized
        or metadata.grad_enabled_mutation is not None
        or runtime_wrappers._should_disable_saved_tensors_hooks()
    ):
        return None
    return PlainConvention(
        tuple(metadata.mutated_graph_handled_indices_seen_by_autograd),
        tuple(
            (at, out.dynamic_dims)
            for at, out in enumerate(metadata.output_info)
            if out.dynamic_dims
        ),
        trains,
    )


def inference_call(forward: Call) -> Call:
    def call(*args: Any) -> Any:
        if not torch.is_grad_enabled():
            return forward(list(args))
        torch._C._set_grad_enabled(False)
        try:
            return forward(list(args))
        finally:
            torch._C._set_grad_enabled(True)

    return call


def training_call(function: Any, detached: Sequence[int], wrapped: Call) -> Call:
    """`detached` are the inputs that get no gradient, whose producers autograd must not visit."""
    apply = super(torch.autograd.Function, function).apply

    def call(*args: Any) -> Any:
        if not torch.is_grad_enabled() or is_transformed():
            return wrapped(*args)
        if not detached:
            return apply(*args)
        given = list(args)
        for at in detached:
            given[at] = given[at].detach()
        return apply(*given)

    return call

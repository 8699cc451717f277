"""AOTAutograd's tracing, and the patches under which it traces for us.

A patch lasts for one compilation, and Dynamo's lock keeps the others out.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Container, Iterator
from typing import Any
from unittest import mock

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config, partitioners
from torch._functorch._aot_autograd.schemas import OutputType, ViewAndMutationMeta
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext
from torch._higher_order_ops import auto_functionalize, effects
from torch._library.effects import EffectType
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

aot_config: Any = config

_UNSAFE_STEPS = ("_unsafe_view_ViewMeta", "resize__ViewMeta")


@contextlib.contextmanager
def sizes_from_data() -> Iterator[None]:
    """Lets operators be traced whose sizes or values come from data.

    Dynamo keeps them out of forward, but a gradient may need one, as that of `y[mask] = x` does.
    Tracing would fail there, and Dynamo would run the whole frame in eager.
    """
    context = TracingContext.try_get()
    if not (context and context.fake_mode and (shapes := context.fake_mode.shape_env)):
        yield
        return
    before = shapes.settings
    shapes.settings = dataclasses.replace(
        before, allow_dynamic_output_shape_ops=True, allow_scalar_outputs=True
    )
    try:
        yield
    finally:
        shapes.settings = before


@contextlib.contextmanager
def exact_views_for_custom_ops() -> Iterator[None]:
    """PyTorch describes a mutated view as a slice of its base, counted from the wrong start."""
    describe = auto_functionalize.try_use_slice

    def if_base_starts_there(base: torch.Tensor, view: torch.Tensor) -> Any:
        return describe(base, view) if statically_known_true(base.storage_offset() == 0) else None

    with mock.patch.object(auto_functionalize, "try_use_slice", if_base_starts_there):
        yield


@contextlib.contextmanager
def linalg_errors_kept() -> Iterator[None]:
    """PyTorch 2.11 drops the check of such as `inv` as unused, and so gives NaN for an error."""
    check = "aten::_linalg_check_errors"
    with contextlib.ExitStack() as undo:
        if effects._get_effect(check) is None:
            undo.callback(effects._register_effectful_op(check, EffectType.ORDERED).destroy)
        yield


# It gets the joint graph, the nodes that forward needs, the inputs that stay in memory, and
# PyTorch's budget. It may change the graph, and gives the nodes to save.
Chooser = Callable[[Graph, Container[Node], Container[Node], float], list[Node]]


def saving_what(choose: Chooser) -> contextlib.AbstractContextManager[object]:
    """Tells the partitioner where to cut the graph, which it has no parameter for."""

    def choose_saved(joint_graph: Graph, node_info: Any, memory_budget: float = 1) -> list[Node]:
        in_forward = set(node_info.required_fw_nodes)
        return choose(joint_graph, in_forward, node_info.static_lifetime_input_nodes, memory_budget)

    return mock.patch.object(partitioners, "choose_saved_values_set", choose_saved)


def must_be_in_backward(node: Node) -> bool:
    return partitioners._must_be_in_backward(node)


def drop_unsafe_replays(metadata: ViewAndMutationMeta) -> None:
    """The wrappers then rebuild such a view from its strides, and not by repeating its steps.

    PyTorch reads freed memory when it pickles one of these steps for the cache. And autograd does
    not know the result of `_unsafe_view`, which ends a batched `matmul`, as a view.
    """
    for at, result in enumerate(metadata.output_info):
        steps = result.view_meta_sequence.sequence if result.view_meta_sequence else ()
        if any(type(step).__name__ in _UNSAFE_STEPS for step in steps):
            metadata.output_info[at] = dataclasses.replace(result, view_meta_sequence=None)


def traced_metadata() -> ViewAndMutationMeta | None:
    """What AOTAutograd knows of the graph that it is compiling, if it is compiling one."""
    context = TracingContext.try_get()
    return context.fw_metadata if context else None


def donate_no_buffers(metadata: ViewAndMutationMeta) -> None:
    """Unless backward promises to overwrite no saved tensor, `retain_graph` is refused."""
    metadata.bw_donated_idxs = []


def views_of_inputs(metadata: ViewAndMutationMeta) -> set[int]:
    """The numbers of the results that the wrappers make anew, as views of an input."""
    results = enumerate(metadata.output_info)
    return {at for at, result in results if result.output_type is OutputType.alias_of_input}

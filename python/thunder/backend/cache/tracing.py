"""Skips AOTAutograd for a graph that it has traced before.

PyTorch's own cache describes the graph, checks the guards and rebuilds the wrappers. Here it gets
our store, and a key with what its own leaves out. An entry holds imported IR and no machine code.
"""

import contextlib
import contextvars
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule, Node

from thunder._torch import aot_cache
from thunder._torch.aot_wrappers import PlainConvention
from thunder._torch.boxing import mark_as_boxed
from thunder._torch.dynamo import is_boxed_float
from thunder._torch.tensors import has_storage, is_view, storage_key
from thunder.backend.cache.keys import machine_key
from thunder.backend.cache.opaque import runs_opaque_code
from thunder.backend.cache.settings import described_settings
from thunder.backend.cache.store import Store, current_store, digest
from thunder.importer import ImportedGraph
from thunder.importer.control import nodes_within
from thunder.importer.saved import SavedTensor

Runner = Callable[[list[Any]], list[Any]]

# The lines that errors and traces quote, users' annotations, and the marks of static inputs.
_NOTES_ON_NODES = ("stack_trace", "custom", "tensor_dict")


@dataclass(frozen=True)
class Traced:
    """All that compiling needs of a forward or backward graph."""

    imported: ImportedGraph
    is_backward: bool
    static_inputs: tuple[int, ...]
    mutates_inputs: bool
    convention: PlainConvention | None = None
    # The inputs of a backward graph that are gradients of forward's results.
    seeds: tuple[int, ...] = ()
    saved: tuple[SavedTensor, ...] = ()
    trains: bool = False
    saved_positions: tuple[int, ...] = ()


class GraphCode(aot_cache.OutputCode):
    """A traced graph as AOTAutograd calls and stores it."""

    # Calls `run` with no Python frame in between.
    __call__: Any = property(operator.attrgetter("run"))

    def __init__(self, traced: Traced) -> None:
        self.traced = traced
        self.run: Runner | None = None
        mark_as_boxed(self)

    def prepare_for_serialization(self) -> None:
        if self.traced.imported.callbacks:
            raise aot_cache.BypassAOTAutogradCache("the graph calls Python")
        self.run = None

    def post_compile(self, *_args: Any, **_kwargs: Any) -> None:
        _found.get().append(self)

    def set_triton_bundle(self, triton_bundle: Any) -> None:
        pass


_found: contextvars.ContextVar[list[GraphCode]] = contextvars.ContextVar("found")


def cacheable(compiler: Callable[[GraphModule, Sequence[Any]], GraphCode]) -> Any:
    return aot_cache.SerializableAOTDispatchCompiler(GraphCode, compiler)


def _is_changing_float(node: Node) -> bool:
    """Tracing may bake in its value."""
    return isinstance(node.meta.get("example_value"), torch.SymFloat) or is_boxed_float(node)


def _described_input(tensor: torch.Tensor) -> tuple[object, ...]:
    history = (tensor.is_leaf, is_view(tensor), tensor.is_leaf and tensor.grad_dtype)
    return type(tensor), tensor.storage_offset(), history


def _tag(module: GraphModule, inputs: Sequence[Any], settings: str) -> str | None:
    """What PyTorch's key omits; None if the graph must not be cached."""
    tensors = [value for value in inputs if not isinstance(value, int | torch.SymInt)]
    if not all(type(tensor) in (torch.Tensor, torch.nn.Parameter) for tensor in tensors):
        return None
    if not all(map(has_storage, tensors)):
        return None
    if len(set(map(storage_key, tensors))) < len(tensors):
        return None
    nodes = list(nodes_within(module))
    if any(map(_is_changing_float, nodes)) or runs_opaque_code(module):
        return None
    if (of_the_process := described_settings()) is None:
        return None
    gpus = sorted({str(tensor.device) for tensor in tensors if tensor.is_cuda})
    facts = (
        list(map(_described_input, tensors)),
        [torch.cuda.get_device_name(device) for device in gpus],
        [[node.meta.get(name) for name in _NOTES_ON_NODES] for node in nodes],
    )
    return machine_key("trace", settings, of_the_process, repr(facts))


def _using(store: Store, tag: str) -> contextlib.AbstractContextManager[None]:
    return aot_cache.redirected(
        read=lambda key: store.entries(digest(tag, key)),
        write=lambda key, content: store.put(digest(tag, key), content),
    )


@contextlib.contextmanager
def tracing_cache(
    module: GraphModule, inputs: Sequence[Any], settings: str
) -> Iterator[list[GraphCode]]:
    """For one run of AOTAutograd with `cacheable` compilers. Gives the graphs that it loads."""
    store = current_store()
    tag = store and _tag(module, inputs, settings)
    token = _found.set([])
    try:
        with _using(store, tag) if store and tag else aot_cache.disabled():
            yield _found.get()
    finally:
        _found.reset(token)

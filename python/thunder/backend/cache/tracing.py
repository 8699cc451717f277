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
from torch.fx import GraphModule

from thunder._torch import aot_cache
from thunder._torch.aot_wrappers import PlainConvention
from thunder._torch.boxing import mark_as_boxed
from thunder._torch.tensors import has_storage, is_view, storage_key
from thunder.backend.cache.keys import machine_key
from thunder.backend.cache.opaque import why_opaque
from thunder.backend.cache.settings import described_settings
from thunder.backend.cache.store import Store, current_store, digest
from thunder.backend.compile_options import CompileOptions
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


def _tensors(inputs: Sequence[Any]) -> list[Any]:
    return [value for value in inputs if not isinstance(value, int | torch.SymInt)]


def why_not_cached(module: GraphModule, inputs: Sequence[Any]) -> str | None:
    """None if a key can tell this graph from all others."""
    for tensor in _tensors(inputs):
        if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
            return f"an input is a {type(tensor).__name__}"
        if not has_storage(tensor):
            return "an input has no storage"
    if described_settings() is None:
        return "one of PyTorch's settings holds code"
    return why_opaque(module)


def note_traced_again(reason: str) -> None:
    ledger = CompileOptions.current().ledger
    ledger.note_uncached(f"a graph is traced at each start, because {reason}")


def _described_input(tensor: torch.Tensor) -> tuple[object, ...]:
    history = (tensor.is_leaf, is_view(tensor), tensor.is_leaf and tensor.grad_dtype)
    return type(tensor), tensor.storage_offset(), history


def _sharing(tensors: Sequence[torch.Tensor]) -> list[list[int]]:
    """The positions of the inputs in each storage that has several."""
    groups: dict[int, list[int]] = {}
    for at, tensor in enumerate(tensors):
        groups.setdefault(storage_key(tensor), []).append(at)
    return [group for group in groups.values() if len(group) > 1]


def _tag(module: GraphModule, tensors: Sequence[torch.Tensor], settings: str) -> str | None:
    """What PyTorch's key omits."""
    gpus = sorted({str(tensor.device) for tensor in tensors if tensor.is_cuda})
    facts = (
        list(map(_described_input, tensors)),
        _sharing(tensors),
        [torch.cuda.get_device_name(device) for device in gpus],
        [[node.meta.get(name) for name in _NOTES_ON_NODES] for node in nodes_within(module)],
    )
    return machine_key("trace", settings, str(described_settings()), repr(facts))


def _using(
    store: Store, module: GraphModule, inputs: Sequence[Any], settings: str
) -> contextlib.AbstractContextManager[None]:
    tensors, floats = _tensors(inputs), aot_cache.facts_of_floats()
    if reason := why_not_cached(module, inputs):
        note_traced_again(reason)
    if reason or not (tag := _tag(module, tensors, f"{settings} {floats}")):
        return aot_cache.disabled()

    def write(key: str, content: bytes) -> None:
        # A hit restores the guards on sizes, and none on floats or on overlaps.
        if aot_cache.facts_of_floats() != floats:
            note_traced_again("it depends on the value of a float that may change")
        elif aot_cache.has_effect_tokens(content):
            note_traced_again("it has operators that must stay in order, such as linalg's checks")
        elif _sharing(tensors) and aot_cache.writes_to_inputs(content):
            note_traced_again("it writes to an input, and some inputs share a storage")
        else:
            store.put(digest(tag, key), content)

    return aot_cache.redirected(
        read=lambda key: store.entries(digest(tag, key)),
        write=write,
        refuse=lambda: note_traced_again("it calls Python, or what AOTAutograd's cache refuses"),
    )


@contextlib.contextmanager
def _collecting(found: list[GraphCode]) -> Iterator[list[GraphCode]]:
    token = _found.set(found)
    try:
        yield found
    finally:
        _found.reset(token)


def loaded_wrappers(entry: bytes, found: list[GraphCode]) -> Callable[..., Any]:
    """Of an entry of AOTAutograd's cache, whose graphs are added to `found`."""
    with _collecting(found):
        return aot_cache.wrappers_of(entry)


@contextlib.contextmanager
def tracing_cache(
    module: GraphModule, inputs: Sequence[Any], settings: str
) -> Iterator[list[GraphCode]]:
    """For one run of AOTAutograd with `cacheable` compilers. Gives the graphs that it loads."""
    store = current_store()
    with (
        CompileOptions.current().ledger.timed("aot_autograd") as span,
        _collecting([]) as found,
        _using(store, module, inputs, settings) if store else aot_cache.disabled(),
    ):
        yield found
        if found:
            span.phase = "cache"

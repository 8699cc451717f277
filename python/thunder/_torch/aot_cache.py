"""AOTAutograd's cache, which describes a graph, checks its guards and rebuilds its wrappers."""

import contextlib
import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from unittest import mock

from torch._dynamo.utils import counters
from torch._functorch import config
from torch._functorch._aot_autograd import autograd_cache
from torch._functorch._aot_autograd.autograd_cache import (
    AOTAutogradCache,
    BypassAOTAutogradCache,
    check_node_safe,
)
from torch._functorch._aot_autograd.schemas import SerializableAOTDispatchCompiler
from torch._guards import TracingContext, tracing
from torch._inductor import codecache
from torch._inductor import config as inductor_config
from torch._inductor.output_code import OutputCode
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.compiler._cache import CacheArtifactManager
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._sympy.symbol import SymT, symbol_is_type

_NO_BACKENDS: dict[str, Any] = {
    "init_backend_registration": lambda: None,
    "custom_backend_codegen_configs": {},
    "custom_backend_passes": {},
    "device_op_overrides_dict": {},
}


def is_described_by_key(node: Node) -> bool:
    """PyTorch knows which of its functions call back, but never looks into a subgraph."""
    try:
        check_node_safe(node)
    except (BypassAOTAutogradCache, AssertionError, AttributeError):
        return False
    return True


def has_checkpoint_policy(part: object) -> bool:
    """Whether this is the subgraph of a checkpoint that was given a `context_fn`."""
    return isinstance(part, GraphModule) and "_checkpoint_context_fn" in part.meta


@contextlib.contextmanager
def _without_inductors_choices() -> Iterator[None]:
    names = vars(inductor_config)
    serializer = names.pop("_cache_config_serializer", None)
    try:
        yield
    finally:
        if serializer:
            names["_cache_config_serializer"] = serializer


@contextlib.contextmanager
def redirected(
    read: Callable[[str], Iterable[bytes]],
    write: Callable[[str, bytes], None],
    refuse: Callable[[], None],
) -> Iterator[None]:
    """The cache's keys then leave out the installation of PyTorch and the machine."""

    def candidates(_local: bool, _remote: object, key: str) -> Iterator[tuple[Any, bytes, bool]]:
        return ((pickle.loads(entry), entry, True) for entry in read(key))

    bypasses = counters["aot_autograd"]["autograd_cache_bypass"]
    # Dynamo's lock keeps other compilations out.
    with (
        config.patch(bundled_autograd_cache=True, enable_remote_autograd_cache=False),
        mock.patch.object(AOTAutogradCache, "iterate_over_candidates", candidates),
        mock.patch.object(AOTAutogradCache, "_write_to_local_cache", write),
        # These two hash the files of PyTorch and Triton, which takes seconds.
        mock.patch.object(codecache, "torch_key", bytes),
        mock.patch.object(codecache.CacheBase, "get_system", dict),
        # These import Inductor's lowerings, which takes a second. A graph with a kernel of
        # Triton's calls Python, and so is never stored.
        mock.patch.object(autograd_cache, "has_triton_package", bool),
        mock.patch.multiple(codecache, create=True, **_NO_BACKENDS),
        _without_inductors_choices(),
        CacheArtifactManager.with_fresh_cache(),
    ):
        yield
    if counters["aot_autograd"]["autograd_cache_bypass"] > bypasses:
        refuse()


def has_effect_tokens(entry: bytes) -> bool:
    """As for the checks of `torch.linalg`. A hit leaves out the wrapper that passes them."""
    return bool(pickle.loads(entry).runtime_metadata.tokens)


def writes_to_inputs(entry: bytes) -> bool:
    inputs = pickle.loads(entry).runtime_metadata.input_info
    return any(each.mutates_data or each.mutates_metadata for each in inputs)


def wrappers_of(entry: bytes) -> Callable[..., Any]:
    """As a hit gives them. The caller answers for the entry's guards."""
    result = pickle.loads(entry)
    result.guards_expr = None
    with tracing(TracingContext(FakeTensorMode(shape_env=ShapeEnv()))):
        run = result.wrap_post_compile([], result.sanitized_aot_config, {"cudagraphs": None})
    return lambda *runtime_args: run(list(runtime_args))


def facts_of_floats() -> list[str]:
    """The floats that may change between calls, and all that has been assumed of their values."""
    context = TracingContext.try_get()
    if not (shapes := context and context.fake_mode and context.fake_mode.shape_env):
        return []
    floats = {each for each in shapes.var_to_range if symbol_is_type(each, SymT.FLOAT)}
    if not floats:
        return []
    facts = [f"{x} {shapes.replacements.get(x)} {shapes.var_to_range[x]}" for x in floats]
    return sorted(
        [*facts, *(str(it.expr) for it in shapes.guards if it.expr.free_symbols & floats)]
    )


@contextlib.contextmanager
def disabled() -> Iterator[None]:
    with config.patch(enable_autograd_cache=False, enable_remote_autograd_cache=False):
        yield

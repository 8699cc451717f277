"""A block as a graph of ATen's operators, with its gradient if that is asked for."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, GraphModule, Interpreter, Node, traceback
from torch.fx.node import map_aggregate

from thunder._torch import nested
from thunder._torch.operators import OpOverload
from thunder._torch.tensors import storage_key
from thunder._torch.trees import tree_leaves
from thunder.backend.blocks.finding import Block
from thunder.backend.blocks.signature import signature
from thunder.backend.capture import uninitialized
from thunder.backend.capture.layouts import eager_layouts

_AUTOCAST_DEVICES = ("cpu", "cuda")


class Untraceable(Exception):
    """The block has to be traced with the rest of the graph."""


@dataclass(frozen=True)
class Setting:
    """What a block's call is traced with, apart from its inputs."""

    fake_mode: Any
    is_grad_enabled: bool
    autocast: tuple[torch.dtype | None, ...]

    @classmethod
    def now(cls, fake_mode: Any) -> "Setting":
        autocast = tuple(
            torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
            for device in _AUTOCAST_DEVICES
        )
        return cls(fake_mode, torch.is_grad_enabled(), autocast)

    @contextlib.contextmanager
    def of_forward(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.set_grad_enabled(self.is_grad_enabled))
            for device, dtype in zip(_AUTOCAST_DEVICES, self.autocast, strict=True):
                if dtype or torch.is_autocast_enabled(device):
                    stack.enter_context(torch.autocast(device, dtype, bool(dtype), False))
            yield


@dataclass
class Half:
    """Forward or backward. Backward's nodes may read those of forward."""

    inputs: list[Node]
    nodes: list[Node]
    outputs: list[Node]


@dataclass
class Template:
    # It holds the constants.
    module: GraphModule
    forward: Half
    # For each output, whether it requires a gradient.
    is_differentiable: list[bool]
    backward: Half | None = None
    # For each input, whether backward has a gradient for it.
    has_gradient: Sequence[bool] = ()

    def views(self) -> set[int]:
        """The outputs that share a storage with an input or with each other."""
        edge = (*self.forward.outputs, *self.forward.inputs)
        keys = [
            storage_key(value) for node in edge if isinstance(value := node.meta["val"], Tensor)
        ]
        return {at for at in range(len(self.forward.outputs)) if keys.count(keys[at]) > 1}


def leaves_of(inputs: Sequence[Any]) -> list[Any]:
    """The tensors, and then the symbolic sizes."""
    leaves: list[Any] = []
    map_aggregate([tuple(x) if isinstance(x, torch.Size) else x for x in inputs], leaves.append)
    return [x for kind in (Tensor, torch.SymInt) for x in leaves if isinstance(x, kind)]


def _with_leaves(inputs: Sequence[Any], leaves: Sequence[Any]) -> list[Any]:
    kinds = (Tensor, torch.SymInt)
    new = {kind: iter([x for x in leaves if isinstance(x, kind)]) for kind in kinds}

    def replaced(value: Any) -> Any:
        if isinstance(value, tuple | list):
            return type(value)(list(map(replaced, value)))
        return next((next(new[kind]) for kind in kinds if isinstance(value, kind)), value)

    return list(map(replaced, inputs))


def _as_module(block: Block) -> GraphModule:
    graph = Graph()
    copies = {node: graph.placeholder(node.name) for node in block.inputs}
    for node, copy in copies.items():
        copy.meta["example_value"] = node.meta["example_value"]
    for node in block.nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output([copies[node] for node in block.outputs])
    return GraphModule(torch.nn.Module(), graph)


def _check(graph: Graph) -> None:
    for node in graph.nodes:
        target = node.target
        if isinstance(target, nested.HigherOrderOperator):
            raise Untraceable(f"it has {target}")
        if isinstance(target, OpOverload) and ("c10d" in target.namespace or node.is_impure(False)):
            raise Untraceable(f"{target} has an effect")
        if node.meta.get("unbacked_bindings"):
            raise Untraceable("a size depends on data")
    dtypes: dict[int, torch.dtype] = {}
    for value in tree_leaves([node.meta.get("val") for node in graph.nodes]):
        if isinstance(value, Tensor):
            is_usual = value.layout is torch.strided and not (value.is_conj() or value.is_neg())
            if not is_usual or dtypes.setdefault(storage_key(value), value.dtype) != value.dtype:
                raise Untraceable("it views a tensor as something else")


class _Tracing:
    """One run of a block's nodes, and of autograd if there are seeds."""

    def __init__(self, block: Block, inputs: Sequence[Any], setting: Setting) -> None:
        self._module, self._inputs, self._setting = _as_module(block), inputs, setting
        self.is_differentiable: list[bool] = []
        self.has_gradient: list[bool] = []
        self.in_forward: set[Node] = set()

    def run(self, leaves: Sequence[Any], seeds: Sequence[Tensor | None]) -> list[Any]:
        with nested.functional() as has_effects, traceback.preserve_node_meta():
            given = list(map(nested.to_fun, leaves))
            tensors = [each for each in given if isinstance(each, Tensor)]
            before = signature(tensors)
            with self._setting.of_forward(), eager_layouts(self._module):
                outputs = Interpreter(self._module).run(*_with_leaves(self._inputs, given))
            if nested.was_written(tensors) or signature(tensors) != before:
                raise Untraceable("it writes to an input")
            self.is_differentiable = [output.requires_grad for output in outputs]
            results = list(map(nested.from_fun, outputs))
            self.in_forward = set(nested.traced_graph().nodes)
            gradients = self._gradients(tensors, outputs, seeds) if seeds else []
            if has_effects():
                raise Untraceable("an operator has an effect")
            return [*results, *map(nested.from_fun, gradients)]

    def _gradients(
        self, inputs: list[Tensor], outputs: list[Tensor], seeds: Sequence[Tensor | None]
    ) -> list[Tensor]:
        roots = [output for output, seed in zip(outputs, seeds, strict=True) if seed is not None]
        given = [nested.to_fun(seed) for seed in seeds if seed is not None]
        wanted = [each for each in inputs if each.requires_grad]
        nested.setup_stacktrace_preservation_hooks([x.grad_fn for x in roots if x.grad_fn])
        found = iter(torch.autograd.grad(roots, wanted, given, allow_unused=True))
        gradients = [next(found) if each.requires_grad else None for each in inputs]
        self.has_gradient = [gradient is not None for gradient in gradients]
        return [gradient for gradient in gradients if gradient is not None]


def trace(
    block: Block, inputs: Sequence[Any], setting: Setting, seeds: Sequence[Tensor | None] = ()
) -> Template:
    """`inputs` and `seeds` belong to the running trace, and only lend their sizes."""
    leaves, tracing = leaves_of(inputs), _Tracing(block, inputs, setting)

    def blank(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        return fake_like(value, None).requires_grad_(value.requires_grad)

    def run(*given: Any) -> list[Tensor]:
        rest = iter(given[len(leaves) :])
        return tracing.run(given[: len(leaves)], [x if x is None else next(rest) for x in seeds])

    with nested.apart(setting.fake_mode):
        with nested.making_fakes(setting.fake_mode) as fake_like:
            blanks = [blank(value) for value in (*leaves, *seeds) if value is not None]
        module = nested.make_fx(run, uninitialized.decompositions())(*blanks)
    nested.copy_fwd_metadata_to_bw_nodes(module)
    module.graph.eliminate_dead_code()
    _check(module.graph)
    placeholders = module.graph.find_nodes(op="placeholder")
    calls = [node for node in module.graph.nodes if node.op in ("call_function", "get_attr")]
    results, count = tree_leaves(module.graph.output_node().args), len(block.outputs)
    early = [node for node in calls if node in tracing.in_forward]
    late = [node for node in calls if node not in tracing.in_forward]
    forward = Half(placeholders[: len(leaves)], early, results[:count])
    backward = Half(placeholders[len(leaves) :], late, results[count:]) if seeds else None
    return Template(module, forward, tracing.is_differentiable, backward, tracing.has_gradient)

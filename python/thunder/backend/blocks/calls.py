"""Shows AOTAutograd one operator for each block, and replaces those once it has traced the rest."""

import contextlib
import functools
import logging
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.fx.node import has_side_effect

from thunder._torch import nested
from thunder._torch.fakes import detect_fake_mode
from thunder.backend.blocks.finding import Block, find_blocks
from thunder.backend.blocks.joining import Copy, Examples
from thunder.backend.blocks.signature import signature
from thunder.backend.blocks.template import Setting, Template, leaves_of, trace

log = logging.getLogger("thunder.layers")


@dataclass(eq=False)
class _Call:
    """Of a block's forward, or with `forward` of its backward."""

    template: Template
    fake_mode: Any
    forward: "_Call | None" = None


# Those of the graph that is being traced. Dynamo's lock keeps other compilations out.
_calls: list[_Call] = []

_library = torch.library.Library("thunder_blocks", "DEF")
# Forward gives one more tensor, and backward takes that first, so that it keeps forward alive.
_library.define("run(int call, Tensor[] tensors, SymInt[] sizes) -> Tensor[]")
# A block may draw random numbers, so it stays even if nothing reads it.
_run: Any = has_side_effect(torch.ops.thunder_blocks.run.default)


@torch.library.register_fake(_run, lib=_library)  # type: ignore[untyped-decorator]
def _results(number: int, tensors: list[Tensor], sizes: list[Any]) -> list[Tensor]:
    call = _calls[number]
    half = call.template.backward if call.forward else call.template.forward
    assert half
    examples = Examples(call.fake_mode)
    examples.bind(half.inputs, tensors[1:] if call.forward else [*tensors, *sizes])
    return [*examples.of(half.outputs), torch.empty(0)]


def _traced(call: _Call, leaves: Sequence[Any]) -> list[Tensor]:
    _calls.append(call)
    tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
    return _run(len(_calls) - 1, tensors, list(leaves[len(tensors) :]))  # type: ignore[no-any-return]


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, joint: Any, *leaves: Any) -> tuple[Tensor, ...]:
        *outputs, ctx.link = _traced(call, leaves)
        ctx.call, ctx.joint, ctx.count = call, joint, len(leaves)
        ctx.set_materialize_grads(False)
        flags = zip(outputs, call.template.is_differentiable, strict=True)
        ctx.mark_non_differentiable(*(output for output, flag in flags if not flag))
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor | None) -> tuple[Tensor | None, ...]:
        given = [seed for seed in seeds if seed is not None]
        if not given:
            return (None,) * (2 + int(ctx.count))
        template = ctx.call.template = ctx.joint(seeds)
        found = iter(_traced(_Call(template, ctx.call.fake_mode, ctx.call), [ctx.link, *given]))
        gradients = [next(found) if has else None for has in template.has_gradient]
        of_sizes: list[None] = [None] * (ctx.count - len(gradients))
        return None, None, *gradients, *of_sizes


class JointUntraceable(Exception):
    """A block's gradient needs the whole graph, whose tracing has to start again."""


class Blocks:
    def __init__(self, module: GraphModule) -> None:
        self._module = module
        self._templates: dict[Hashable, Template | None] = {}
        # For the nodes of the block that ran last, what the interpreter gets in their place.
        self._results: dict[Node, Any] = {}

    @functools.cached_property
    def _by_first_node(self) -> dict[Node, Block]:
        """Not before AOTAutograd runs the graph, which it does not if it has it cached."""
        return {block.nodes[0]: block for block in find_blocks(self._module.graph)}

    @contextlib.contextmanager
    def traced_once(self) -> Iterator[None]:
        first = len(_calls)
        try:
            with nested.running_nodes_with(self._run_node):
                yield
        finally:
            del _calls[first:]
            self._templates.clear()

    def _run_node(self, interpreter: Any, node: Node, plainly: Callable[[], Any]) -> Any:
        if node.graph is self._module.graph and (block := self._by_first_node.get(node)):
            # An attribute of the graph is fetched where it is first used, which may be further on.
            known = interpreter.env
            inputs = [known[x] if x in known else interpreter.run_node(x) for x in block.inputs]
            if outputs := self._run_block(block, inputs):
                self._results = {each: None for each in block.nodes if each not in block.sizes}
                self._results |= zip(block.outputs, outputs, strict=True)
        return self._results.pop(node) if node in self._results else plainly()

    def _run_block(self, block: Block, inputs: list[Any]) -> Sequence[Tensor]:
        """Gives nothing if the block's nodes have to run one by one."""
        setting = Setting.now(detect_fake_mode())
        key = block.structure, setting, signature(inputs)
        template = self._template(key, lambda: trace(block, inputs, setting))
        if not template or template.views() & block.exposed:
            return ()
        call, leaves = _Call(template, setting.fake_mode), leaves_of(inputs)
        if not any(template.is_differentiable):
            with torch.no_grad():
                return _traced(call, leaves)[:-1]
        # Autograd has to see what is saved, to raise eager's error if that is overwritten.
        if block.meets_writes:
            return ()

        def joint(seeds: Sequence[Tensor | None]) -> Template:
            with_seeds = key, signature(seeds)
            if found := self._template(with_seeds, lambda: trace(block, inputs, setting, seeds)):
                return found
            raise JointUntraceable

        return _Differentiable.apply(call, joint, *leaves)  # type: ignore[no-any-return]

    def _template(self, key: Hashable, make: Callable[[], Template]) -> Template | None:
        if key not in self._templates:
            try:
                self._templates[key] = template = make()
                count = len(template.forward.nodes)
                log.info("a block of %d operators is traced%s", count, _kind_of(template))
            except Exception as obstacle:
                # If the fault is the model's, tracing it with the rest says so.
                log.info("a block is traced with the rest of its graph: %s", obstacle)
                self._templates[key] = None
        return self._templates[key]


def _kind_of(template: Template) -> str:
    return " with its gradient" if template.backward else ""


def join_blocks(module: GraphModule) -> None:
    """Afterwards the graph is as if it had been traced whole."""
    copies: dict[_Call, Copy] = {}
    nodes = module.graph.find_nodes(op="call_function", target=_run)
    for node in nodes:
        number, tensors, sizes = node.args
        call = _calls[number]
        if call.forward and call.template.backward:
            copies[call.forward].replace(node, tensors[1:], call.template.backward)
        else:
            copies[call] = Copy(call.fake_mode, len(copies) + 1)
            copies[call].replace(node, [*tensors, *sizes], call.template.forward)
    for node in reversed(nodes):
        for each in (*node.users, node):
            module.graph.erase_node(each)
    if nodes:
        log.info("%d blocks are joined", len(copies))
        module.graph.eliminate_dead_code()
        module.recompile()

"""Walks an FX graph, and writes one op for each node that needs one."""

import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeGuard

import sympy
import torch
from torch.fx import Graph, GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.fx.node import map_aggregate, map_arg

from thunder import _C
from thunder._torch import descriptors
from thunder._torch.fakes import unset_fake_temporarily
from thunder._torch.operators import OpOverload
from thunder._torch.tensors import has_symbolic_layout, storage_key
from thunder.importer import operators, syntax
from thunder.importer.attention import attention_regions
from thunder.importer.callbacks import Callback, computed_arguments
from thunder.importer.conditions import Checks, spell_signature
from thunder.importer.control import Control, control_of, name_of
from thunder.importer.types import OBJECT, is_plain_tensor, is_ragged_size
from thunder.importer.values import Size, Value, evaluate, example_of, leaves
from thunder.importer.writer import FunctionWriter, ModuleText, Tagger, is_integer

_AS_STRIDED = torch.ops.aten.as_strided.default


@dataclass(frozen=True)
class ImportedGraph:
    text: str
    callbacks: dict[str, Callable[..., list[Any]]]
    # Outputs that are not computed, such as None for a missing gradient, by their position.
    literal_outputs: dict[int, Any]
    may_use_cuda: bool = True


@dataclass(frozen=True)
class _Subgraph:
    name: str
    outputs: list[Value]
    # Those of its calls that a caller can tell.
    effects: set[str]


def import_graph(
    module: GraphModule,
    name: str = "computation",
    input_names: Mapping[str, str] | None = None,
    conditions: Mapping[str, sympy.Basic] | None = None,
    computed: Collection[int] = (),
) -> ImportedGraph:
    """Nodes need example values in `meta["val"]`. `input_names` renames placeholders.

    `conditions` stand in for Dynamo's guards. `computed` are outputs that must not be literals.
    """
    text = ModuleText()
    with unset_fake_temporarily():
        literals = Importer(text, {}, conditions).import_graph(
            module.graph, name, input_names or {}, computed
        )
    return ImportedGraph(str(text), text.callbacks, literals, "cuda" in text.device_types)


def _is_token(node: Node) -> bool:
    """An effect token is recorded as an empty tensor, and arrives as None."""
    tokens = descriptors.ForwardTokenAOTInput | descriptors.BackwardTokenAOTInput
    return isinstance(node.meta.get("desc"), tokens) or any(
        name_of(user.target) == "with_effects" and user.args[0] is node for user in node.users
    )


def _is_whole_storage(example: Any, node: Node) -> TypeGuard[torch.Tensor]:
    """Overlapping inputs arrive as their storage, which may be longer than it was traced."""
    return (
        isinstance(node.meta.get("desc"), descriptors.SyntheticBaseAOTInput)
        and is_plain_tensor(example)
        and example.dim() == 1
        and not has_symbolic_layout(example)
    )


def _is_object(meaning: object) -> bool:
    return meaning is None or (isinstance(meaning, Value) and meaning.type == OBJECT)


def _share_storage(operands: Sequence[Value], results: Sequence[Value]) -> bool:
    def storages(values: Sequence[Value]) -> set[int]:
        tensors = (value.example for value in values if value.type != OBJECT)
        return {storage_key(t) for t in tensors if isinstance(t, torch.Tensor)}

    return not storages(operands).isdisjoint(storages(results))


class Importer:
    """Imports one graph or subgraph. `subgraphs` holds those that the module has so far."""

    def __init__(
        self,
        module: ModuleText,
        subgraphs: dict[Graph, _Subgraph],
        conditions: Mapping[str, sympy.Basic] | None = None,
        tag: Tagger | None = None,
    ) -> None:
        self._conditions = conditions
        self._attributes: list[str] = []
        self._module = module
        self._subgraphs = subgraphs
        self.out = FunctionWriter(module, tag)
        self.meanings: dict[Node, Any] = {}
        self._effects: set[str] = set()

    def import_graph(
        self, graph: Graph, name: str, names: Mapping[str, str], computed: Collection[int]
    ) -> dict[int, Any]:
        """Gives the outputs that are not computed."""
        outputs = self._import_nodes(graph, names, ())
        for at in computed:
            outputs[at] = self._as_value(graph, outputs[at])
        literals = {at: value for at, value in enumerate(outputs) if not isinstance(value, Value)}
        nones = ", ".join(str(at) for at, value in literals.items() if value is None)
        if nones:
            self._attributes.append(f"thunder.none_outputs = array<i64: {nones}>")
        values = [value for value in outputs if isinstance(value, Value)]
        self.out.finish(f"@{name}", values, [*self._attributes, *operators.traits_of(graph)])
        return literals

    def import_subgraph(self, graph: Graph, stem: str, objects: Collection[int]) -> _Subgraph:
        """`objects` are the positions of the inputs that are only handed on."""
        outputs = [self._as_value(graph, out) for out in self._import_nodes(graph, {}, objects)]
        name = f"{stem}{len(self._module.functions)}"
        self.out.finish(
            f"private @{name}", outputs, ["thunder.subgraph", *operators.traits_of(graph)]
        )
        return _Subgraph(name, outputs, self._effects)

    def _import_nodes(
        self, graph: Graph, names: Mapping[str, str], objects: Collection[int]
    ) -> list[Any]:
        self._import_inputs(graph.find_nodes(op="placeholder"), names, objects)
        for node in graph.nodes:
            if node.op not in ("placeholder", "output"):
                self.meanings[node] = self._import_node(node)
        outputs = leaves(self._meaning(graph.output_node().args[0]))
        return [self._as_value(graph, out) if isinstance(out, Size) else out for out in outputs]

    def _meaning(self, nested: Any) -> Any:
        return map_arg(nested, self.meanings.get)

    def _as_value(self, graph: Graph, meaning: Any) -> Value:
        if isinstance(meaning, Value):
            return meaning
        if meaning is None:
            return self.out.define(self.out.new_value("none"), "thunder.none")
        if isinstance(meaning, bool | float):
            value = self.out.new_value(self.out.types.of(meaning))
            spelled = syntax.literal(meaning)
            call = f'thunder.scalar "sym_ite"(true, {spelled}, {spelled})'
            self.out.write(graph.output_node(), call, [], [value])
            return value
        if not isinstance(meaning, Size | int):
            raise syntax.UnspellableError(meaning)
        size = meaning if isinstance(meaning, Size) else Size(syntax.literal(meaning))
        return self.out.define(self.out.new_value(size.type), f"thunder.size : {size.type}")

    def _import_inputs(
        self, nodes: Sequence[Node], names: Mapping[str, str], objects: Collection[int]
    ) -> None:
        symbols, types = self.out.symbols, self.out.types
        examples = [None if _is_token(node) else node.meta.get("val") for node in nodes]
        for position in objects:
            if is_plain_tensor(examples[position]):
                examples[position] = None
        types.bind_plain_symbols(examples)
        if self._conditions:
            attribute, others = spell_signature(symbols, self._conditions)
            self._attributes.append(attribute)
            checks = Checks(self.out, nodes[0].graph.output_node())
            for text, guard in others.items():
                checks.write(text, guard)
        integer_types = {
            node: Size(str(symbols.spell_input(example))).type
            for node, example in zip(nodes, examples, strict=True)
            if is_integer(example)
        }
        # Otherwise each symbol has to stay in some size, from which the runtime reads it.
        if self._conditions is None:
            symbols.unify_inputs([example for example in examples if is_integer(example)])
        for node, example in zip(nodes, examples, strict=True):
            if is_integer(example):
                size = Size(str(symbols.spell_or_bind(example, is_size=False)))
                value, self.meanings[node] = self.out.new_value(integer_types[node]), size
            elif _is_whole_storage(example, node):
                value = self.out.new_value(OBJECT, example)
                view = (value, example.shape, example.stride())
                self.meanings[node] = self._import_operator(node, _AS_STRIDED, view, {}, example)
            else:
                value = self.meanings[node] = self.out.new_value(types.of(example), example)
            self.out.add_parameter(value, names.get(node.name, node.name))

    def _import_node(self, node: Node) -> Any:
        target = node.target
        if node.op == "get_attr":
            attribute = operator.attrgetter(str(target))(node.graph.owning_module)
            return (
                self._import_constant(node, attribute) if is_plain_tensor(attribute) else attribute
            )
        if node.op != "call_function" or not callable(target):
            raise _C.CompileError(
                f"cannot import '{node.format_node()}': "
                "a graph must be traced down to functions, with no methods or modules\n"
                f"{node.stack_trace or ''}".rstrip()
            )

        if target is operator.getitem:
            items, index = self._meaning(node.args)
            if isinstance(items, list | tuple):
                return items[index]
        if name_of(target) in ("run_and_save_rng_state", "run_with_rng_state"):
            return self._import_rng_wrapper(node)
        example = example_of(node)
        if target in operators.SCALAR_FUNCTIONS or target in operators.SIZE_QUERIES:
            if isinstance(example, bool | int | float):
                return example
            if isinstance(example, torch.SymInt) and (known := self.out.known_size(example)):
                return known
        return self._import_call(node, target, node.args, example)

    def _import_call(self, node: Node, target: Any, args: Sequence[Any], example: Any) -> Any:
        """`node` has the keywords, and may wrap this call in a higher-order op."""
        try:
            return self._import_natively(node, target, args, example)
        except syntax.UnspellableError:
            arguments = (list(self._meaning(args)), self._meaning(node.kwargs))
            return self._import_callback(node, target, arguments, example)

    def _import_natively(
        self, node: Node, target: Any, args: Sequence[Any], example: Any, is_ordered: bool = False
    ) -> Any:
        if isinstance(target, OpOverload):
            kwargs = self._meaning(node.kwargs) if node.kwargs else {}
            meanings = self._meaning(args)
            return self._import_operator(node, target, meanings, kwargs, example, is_ordered)
        if name_of(target) == "with_effects":
            # Ordered calls stay in order, so the token has nothing to do but pass through.
            token, op, *rest = args
            results = self._import_natively(node, op, rest, example[1:], is_ordered=True)
            return [self._meaning(token), *(results or [None])]
        if control := control_of(target, args, node.kwargs, example, node.meta):
            return self._import_control(node, control, example, is_ordered)
        is_number = isinstance(example, torch.SymInt | torch.SymFloat | torch.SymBool)
        if not is_number or is_ragged_size(example) or target not in operators.SCALAR_FUNCTIONS:
            raise syntax.UnspellableError(target)
        operands: list[Value] = []
        # `round(x)` is traced as `round(x, None)`.
        numbers = [argument for argument in self._meaning(args) if argument is not None]
        arguments = self.out.arguments(numbers, self._meaning(node.kwargs), operands)
        results, meaning, effect = self.out.results(example)
        call = f'thunder.scalar "{operators.SCALAR_FUNCTIONS[target]}"({arguments}){effect}'
        self.out.write(node, call, operands, results)
        return meaning

    def _effect(self, own: Collection[str], binds: str) -> str:
        """A call has one effect, which is the strongest of those that apply."""
        self._effects.update(own)
        if "mutates" in own:
            return " mutates"
        return binds or next((f" {name}" for name in ("ordered", "random") if name in own), "")

    def _import_operator(
        self,
        node: Node,
        op: OpOverload,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        example: Any,
        is_ordered: bool = False,
    ) -> Any:
        facts = operators.describe(op)
        operands: list[Value] = []
        arguments = self.out.arguments(args, kwargs, operands)
        objects = [value.example for value in operands if value.type == OBJECT]
        if not facts.in_dispatcher or not all(isinstance(o, torch.Tensor) for o in objects):
            raise syntax.UnspellableError(op)

        results, meaning, binds = self.out.results(example if facts.has_results else [])
        applies = {
            "mutates": facts.mutates,
            "ordered": is_ordered or facts.is_ordered,
            "random": facts.draws(args, kwargs),
        }
        effect = self._effect([name for name, does in applies.items() if does], binds)
        if facts.aliases or _share_storage(operands, results):
            effect += " aliases"
        has_objects = objects or any(value.type == OBJECT for value in results)
        name = facts.own_op if facts.own_op and not has_objects else facts.generic_op
        self.out.write(node, f"{name}({arguments}){effect}", operands, results)
        return meaning

    def _subgraph(self, graph: Graph, stem: str, operands: Sequence[Any]) -> _Subgraph:
        inputs = graph.find_nodes(op="placeholder")
        objects = [position for position, operand in enumerate(operands) if _is_object(operand)]
        if len(inputs) != len(operands) or any(
            "val" not in node.meta and at not in objects for at, node in enumerate(inputs)
        ):
            raise syntax.UnspellableError(graph)
        if graph not in self._subgraphs:
            importer = Importer(self._module, self._subgraphs)
            self._subgraphs[graph] = importer.import_subgraph(graph, stem, objects)
        return self._subgraphs[graph]

    def _import_control(self, node: Node, control: Control, example: Any, is_ordered: bool) -> Any:
        given = self._meaning(control.operands)
        operands: list[Value] = []
        arguments = self.out.arguments([*self._meaning(control.predicate), *given], {}, operands)
        bodies = [self._subgraph(graph, stem, given) for stem, graph in control.bodies.items()]
        if len(bodies[-1].outputs) != len(list(leaves(example))):
            raise syntax.UnspellableError(node.target)
        outputs = iter(bodies[-1].outputs)

        def as_it_arrives(item: Any) -> Any:
            if next(outputs).type == OBJECT and is_plain_tensor(item):
                return object()  # A token.
            is_backed = is_integer(item) and not free_unbacked_symbols(item)
            return (is_backed and self.out.known_size(item)) or item

        results, meaning, binds = self.out.results(map_aggregate(example, as_it_arrives))
        effects = set().union(*(body.effects for body in bodies))
        if is_ordered or control.writes_to_copies:
            effects.add("ordered")
        effect = self._effect(effects - {"mutates"} if control.writes_to_copies else effects, binds)
        effect += " aliases" if control.aliases else ""
        names = ", ".join(f"@{body.name}" for body in bodies)
        call = f"thunder.{control.op} {names}({arguments}){effect}"
        self.out.write(node, call, operands, results, attributes=control.attributes)
        return meaning

    def _import_rng_wrapper(self, node: Node) -> Any:
        """The wrapped call is imported as usual, between calls on the generator's state."""
        replays = name_of(node.target) == "run_with_rng_state"
        op, *args = node.args[1:] if replays else node.args
        example = evaluate(node.graph, op, args, node.kwargs)
        device = next(t.device for t in leaves(example) if isinstance(t, torch.Tensor))

        def access(name: str, *state: Value) -> Value:
            operands: list[Value] = []
            arguments = self.out.arguments([device, *state], {}, operands)
            result = self.out.new_value(OBJECT, torch.empty(0, dtype=torch.uint8))
            call = f'thunder.call "thunder_rng::{name}"({arguments}){self._effect(["random"], "")}'
            self.out.write(node, call, operands, [result])
            return result

        if not replays:
            return [access("get_state"), self._import_call(node, op, args, example)]
        current = access("swap_state", self._meaning(node.args[0]))
        meaning = self._import_call(node, op, args, example)
        access("swap_state", current)
        return meaning

    def _import_callback(
        self, node: Node, function: Callable[..., Any], arguments: Any, example: Any
    ) -> Any:
        callbacks = self._module.callbacks
        name = f"{getattr(function, '__name__', 'call').split('.')[0]}{len(callbacks)}"
        callbacks[name] = Callback(function, arguments, example)
        operands: list[Value] = []
        computed = self.out.arguments(computed_arguments(arguments), {}, operands)
        results, meaning, binds = self.out.results(example)
        if name_of(function) == "flex_attention" and (
            regions := attention_regions(self.out, node, arguments[0], operands, self._inline)
        ):
            call = f"thunder.callback {syntax.string(name)}({computed})"
            self.out.write(node, call, operands, results, regions)
            return meaning
        mutates = isinstance(function, OpOverload) and operators.describe(function).mutates
        effect = self._effect(["mutates" if mutates else "ordered"], binds)
        call = f"thunder.callback {syntax.string(name)}({computed}){effect} aliases"
        self.out.write(node, call, operands, [value for value in results if value.type != "none"])
        return meaning

    def _inline(self, graph: Graph, inputs: Sequence[Any]) -> Any:
        """Writes the ops of a subgraph in place, and gives the meaning of its only output."""
        self.meanings.update(zip(graph.find_nodes(op="placeholder"), inputs, strict=True))
        for node in graph.nodes:
            if node.op not in ("placeholder", "output"):
                self.meanings[node] = self._import_node(node)
        return next(leaves(self._meaning(graph.output_node().args[0])))

    def _import_constant(self, node: Node, tensor: torch.Tensor) -> Any:
        if not tensor.is_contiguous():
            # Views of it were traced against its strides, and a stored tensor has none.
            sizes, strides = tensor.shape, tensor.stride()
            span = 1 + sum((size - 1) * step for size, step in zip(sizes, strides, strict=True))
            stored = self._import_constant(node, tensor.as_strided([span], [1]))
            return self._import_operator(node, _AS_STRIDED, [stored, sizes, strides], {}, tensor)
        value = self.out.new_value(self.out.types.of(tensor), tensor)
        attributes = self.out.attributes(node, [], [value])
        constant = f"thunder.constant {syntax.dense_elements(tensor)}{attributes} -> {value.type}"
        return self.out.define(value, constant, node)

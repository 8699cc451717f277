"""Makes in AOTAutograd's joint graph the changes that passes have made in its IR."""

import contextlib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Graph, Node

from thunder._torch.fakes import detect_fake_mode
from thunder._torch.operators import gives_one_tensor
from thunder.backend.capture import pooling  # noqa: F401  (Passes add calls of its operators.)
from thunder.backend.language import prims  # noqa: F401  (Likewise.)
from thunder.importer.joint import ImportedJoint, WrittenOp
from thunder.importer.symbols import expression_of
from thunder.importer.values import Value, leaves

aten = torch.ops.aten

# As `Module.joint_graph` describes it.
Op = Mapping[str, Any]

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "max": torch.sym_max,
    "min": torch.sym_min,
}
# What says where a node comes from, in the user's program and in autograd's graph.
_ORIGIN = ("stack_trace", "source_fn_stack", "fwd_source_fn_stack", "seq_nr", "partitioner_tag")


def _operator(target: str) -> Any:
    library, _, overloaded = target.partition("::")
    name, _, overload = overloaded.partition(".")
    return getattr(getattr(getattr(torch.ops, library), name), overload or "default")


class Mirror:
    """`saved` and `in_backward` are the nodes that have those marks in the IR."""

    def __init__(self, graph: Graph, joint: ImportedJoint, before: Sequence[Op]) -> None:
        self.saved: set[Node] = set()
        self.in_backward: set[Node] = set()
        self._graph = graph
        self._joint = joint
        self._types = {op["node"]: op["results"] for op in before if "node" in op}
        self._nodes: dict[str, list[Node]] = {}
        for node, meaning in joint.meanings.items():
            if isinstance(meaning, Value):
                self._nodes.setdefault(meaning.name, []).append(node)
        self._makers = {value.name: op.node for op in joint.ops for value in op.results}
        # By their numbers in the IR.
        self._values: list[Value | Node | None] = list(joint.inputs)
        self._sizes: dict[str, Node] = {}
        # The imported values that are gone, or have another type now.
        self._vacated: set[str] = set()
        examples = [leaf for value in joint.inputs for leaf in leaves(value.example)]
        self._fake_mode: Any = detect_fake_mode(examples)

    def follow(self, ops: Sequence[Op]) -> None:
        ops = [*ops[:-1], {**ops[-1], "node": len(self._joint.ops) - 1}]
        types = {op["node"]: op["results"] for op in ops if "node" in op}
        for number, earlier in self._types.items():
            now = types.get(number, [None] * len(earlier))
            results = zip(self._joint.ops[number].results, earlier, now, strict=True)
            self._vacated.update(value.name for value, one, other in results if one != other)
        shapes = self._fake_mode and self._fake_mode.shape_env
        waiting: list[Op] = []
        with shapes.suppress_guards() if shapes else contextlib.nullcontext():
            for op in ops:
                if "node" not in op:
                    waiting.append(op)
                    continue
                written = self._joint.ops[op["node"]]
                with self._graph.inserting_before(written.node):
                    for added in waiting:
                        self._add(added)
                waiting.clear()
                self._update(written, op)

    def _node(self, number: int) -> Any:
        value = self._values[number]
        if not isinstance(value, Value):
            return value
        if value.name not in self._nodes:
            maker = self._makers[value.name]
            self._nodes[value.name] = [self._item(maker, self._joint.meanings[maker].index(value))]
        return self._nodes[value.name][0]

    def _item(self, maker: Node, index: int) -> Node:
        with self._graph.inserting_after(maker):
            item = self._graph.call_function(operator.getitem, (maker, index))
        item.meta = {name: maker.meta[name] for name in _ORIGIN if name in maker.meta}
        item.meta["val"] = maker.meta["val"][index]
        return item

    def _mark(self, node: Node, op: Op) -> None:
        first = len(self._values) - len(op["results"])
        for value in (self._values[first + at] for at in op.get("saved", ())):
            if isinstance(value, Node):
                self.saved.add(value)
            elif value and (value.name in self._nodes or isinstance(node.meta["val"], Sequence)):
                self._node(self._values.index(value, first))
                self.saved.update(self._nodes[value.name])
        if op["in_backward"]:
            self.in_backward.add(node)

    def _update(self, written: WrittenOp, op: Op) -> None:
        node = written.node
        for old, number in zip(written.operands, op["operands"], strict=True):
            if (new := self._values[number]) is None or new is old:
                continue
            for source in self._nodes[old.name]:
                node.replace_input_with(source, self._node(number))
            # The examples of views and of the graph's results show whose memory they are.
            if isinstance(new, Node) and old.name in self._vacated and _is_like(new, old.example):
                new.meta["val"] = old.example
        for at, value in enumerate(written.results):
            if value.name in self._vacated:
                self._retype(node, at, value, self._tensor(op["results"][at]))
        self._values += written.results
        self._mark(node, op)

    def _retype(self, node: Node, at: int, value: Value, example: torch.Tensor) -> None:
        if isinstance(several := node.meta["val"], tuple | list):
            node.meta["val"] = (*several[:at], example, *several[at + 1 :])
        for own in self._nodes.get(value.name, ()):
            own.meta["val"] = example
            own.meta.pop("tensor_meta", None)

    def _add(self, op: Op) -> None:
        if "target" not in op:
            self._values += [None] * len(op["results"])
            return
        operands = [self._node(number) for number in op["operands"]]
        args = self._argument(op["arguments"], operands)
        target = _operator(op["target"])
        positional = len(args) - len(op["keywords"])
        kwargs = dict(zip(op["keywords"], args[positional:], strict=True))
        node = self._graph.create_node(
            "call_function",
            target,
            tuple(args[:positional]),
            kwargs,
            target.__name__.partition(".")[0],
        )
        model = self._joint.ops[op["like"]].node.meta
        node.meta = {name: model[name] for name in _ORIGIN if name in model}
        examples = [result and self._tensor(result) for result in op["results"]]
        if gives_one_tensor(node.target):
            [node.meta["val"]] = examples
            self._values.append(node)
        else:
            node.meta["val"] = tuple(examples)
            self._values += [self._item(node, at) for at in range(len(examples))]
        self._mark(node, op)

    def _argument(self, given: Any, operands: Sequence[Node]) -> Any:
        match given:
            case list():
                return [self._argument(item, operands) for item in given]
            case {"operand": index}:
                return operands[index]
            case {"size": size}:
                return self._size(size)
            case {"float": text}:
                return float(text)
            case {"complex": parts}:
                return complex(*self._argument(parts, operands))
            case {"device": name}:
                return torch.device(name)
            case {"constant": name}:
                return _constant(name)
        return given

    def _tensor(self, described: Mapping[str, Any]) -> torch.Tensor:
        sizes, strides = (list(map(self._number, described[name])) for name in ("sizes", "strides"))
        with self._fake_mode:
            return torch.empty_strided(
                sizes, strides, dtype=_constant(described["dtype"]), device=described["device"]
            )

    def _number(self, size: Any) -> Any:
        if isinstance(size, list):
            return _ARITHMETIC[size[0]](*map(self._number, size[1:]))
        return self._joint.numbers[size] if isinstance(size, str) else size

    def _size(self, size: Any) -> Node | int:
        number = self._number(size)
        if expression_of(number).is_Integer:
            return int(expression_of(number))
        if (key := str(size)) not in self._sizes:
            if isinstance(size, list):
                operands = tuple(map(self._size, size[1:]))
                self._sizes[key] = self._graph.call_function(_ARITHMETIC[size[0]], operands)
            else:
                self._sizes[key] = self._source_of(number)
            self._sizes[key].meta.setdefault("val", number)
        return self._sizes[key]

    def _source_of(self, number: torch.SymInt) -> Node:
        """The first node that has it. A seed comes last, since forward cannot read it."""

        def is_it(other: object) -> bool:
            return isinstance(other, torch.SymInt) and expression_of(other) == expression_of(number)

        for node in sorted(self._graph.nodes, key=is_seed):
            if is_it(example := node.meta.get("val")):
                return node  # type: ignore[no-any-return]
            if isinstance(example, torch.Tensor) and example.layout is torch.strided:
                for query, own in (
                    (aten.sym_size, example.shape),
                    (aten.sym_stride, example.stride()),
                ):
                    for dim in (dim for dim, each in enumerate(own) if is_it(each)):
                        return self._graph.call_function(query.int, (node, dim))
        raise RuntimeError(f"no node of the graph has the size {number}")


def is_seed(node: Node) -> bool:
    return node.op == "placeholder" and "tangents" in str(node.target)


def _constant(name: str) -> Any:
    return getattr(torch, name.removeprefix("torch."))


def _is_like(node: Node, example: Any) -> bool:
    """By their text, since comparing symbolic sizes would guard on them."""
    one, other = (str((x.dtype, x.shape, x.stride())) for x in (node.meta["val"], example))
    return one == other

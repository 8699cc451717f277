"""What the importer needs to know about an operator, read from its schema and tags."""

import builtins
import functools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch

from thunder import _C
from thunder._torch.modes import disable_dispatch_modes
from thunder._torch.operators import OpOverload, has_side_effect, is_in_dispatcher, schema_of
from thunder._torch.sizes import symbolic_math
from thunder.importer.syntax import string

_COLLECTIVE_NAMESPACES = ("_c10d_functional", "_dtensor", "c10d", "c10d_functional")

_SCALAR_FUNCTIONS_BY_MODULE = {
    operator: "abs add and_ eq floordiv ge gt invert le lshift lt mod mul ne neg not_ or_ pos pow"
    " rshift sub truediv xor",
    math: "acos asin atan ceil cos cosh floor log2 sin sinh sqrt tan tanh trunc",
    torch: "sym_float sym_int sym_ite sym_max sym_min sym_not sym_sum",
    builtins: "abs round",
}

# The functions that `thunder.scalar` knows, and its names for them.
SCALAR_FUNCTIONS: dict[object, str] = {
    getattr(module, name): name
    for module, names in _SCALAR_FUNCTIONS_BY_MODULE.items()
    for name in names.split()
} | {
    function: name
    for name in _SCALAR_FUNCTIONS_BY_MODULE[math].split()
    if (function := symbolic_math(name))
}

SIZE_QUERIES = frozenset(
    [
        torch.ops.aten.sym_numel.default,
        torch.ops.aten.sym_size.int,
        torch.ops.aten.sym_storage_offset.default,
        torch.ops.aten.sym_stride.int,
    ]
)


@functools.cache
def dialect_ops() -> frozenset[str]:
    return frozenset(_C.ops())


@functools.cache
def decomposed_targets() -> frozenset[str]:
    return frozenset(_C.decomposed())


@functools.cache
def eager_traits() -> tuple[str, ...]:
    """A graph's attributes for where this release of PyTorch converts otherwise than the prims."""
    with disable_dispatch_modes():
        too_large = torch.tensor(1000.0, device="cpu").to(torch.float8_e4m3fn)
        past_a_tie = torch.tensor(1 + 2**-8 + 2**-40, dtype=torch.float64, device="cpu")
        traits = {
            "thunder.f8_overflows_to_nan": too_large.float().isnan(),
            "thunder.f64_rounds_once": past_a_tie.bfloat16() > 1,
        }
        return tuple(name for name, holds in traits.items() if holds)


def traits_of(graph: torch.fx.Graph) -> tuple[str, ...]:
    """`eager_traits`, and those that matter only to a graph with a certain operator."""
    if graph.find_nodes(op="call_function", target=torch.ops.aten.angle.default):
        with disable_dispatch_modes():
            if torch.tensor(-0.0, device="cpu").angle():
                return (*eager_traits(), "thunder.angle_by_sign")
    return eager_traits()


@dataclass(frozen=True)
class Operator:
    generic_op: str
    own_op: str | None  # The dialect's op for it, if there is one.
    in_dispatcher: bool
    has_results: bool
    aliases: bool
    mutates: bool
    is_ordered: bool
    is_seeded: bool
    dropout_position: int | None
    dropout_default: object

    def draws(self, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
        """Attention is tagged as random whatever its dropout."""
        position = self.dropout_position
        if not self.is_seeded or position is None:
            return self.is_seeded
        by_keyword = kwargs.get("dropout_p", self.dropout_default)
        return (args[position] if position < len(args) else by_keyword) != 0


@functools.cache
def describe(op: OpOverload) -> Operator:
    schema = schema_of(op)
    own_op = f"thunder.{op.name().replace('::', '.')}"
    dropout = next((i for i, a in enumerate(schema.arguments) if a.name == "dropout_p"), None)
    return Operator(
        generic_op=f"thunder.call {string(op.name())}",
        own_op=own_op if op.namespace == "aten" and own_op in dialect_ops() else None,
        in_dispatcher=is_in_dispatcher(op.name()),
        has_results=bool(schema.returns),
        aliases="as_strided" in schema.name or any(r.alias_info for r in schema.returns),
        mutates=schema.is_mutable,
        # An operator without results is there for what else it does, such as asserting.
        is_ordered=not schema.returns
        or op.namespace in _COLLECTIVE_NAMESPACES
        or has_side_effect(op),
        is_seeded=torch.Tag.nondeterministic_seeded in op.tags,
        dropout_position=dropout,
        dropout_default=None if dropout is None else schema.arguments[dropout].default_value,
    )

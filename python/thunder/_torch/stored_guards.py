"""A frame's guards, as another process can build them again. For PyTorch 2.16.

Most guards say only where to look, and Dynamo's builder expects whatever it finds there. So each
is stored with a witness of what the builder found. If all witnesses of a new frame are the same,
the builder is run on that frame, and gives guards that mean the same, identities included.
"""

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import CodeType
from typing import Any, Protocol

import torch
from torch._dynamo import convert_frame, output_graph
from torch._dynamo import guards as dynamo_guards
from torch._dynamo.source import GlobalStateSource
from torch._guards import ChainedSource, Guard, Source
from torch._logging import trace_structured
from torch.fx.experimental import symbolic_shapes

from thunder._torch import guards as ours

Scope = dict[str, Any]

# What `mark_dynamic` and its relatives leave on a tensor.
_MARK = re.compile(r"_dynamo_(\w+_indices|shape_ids|unbacked_bounds|dynamic_range)|_has_dynamo_\w+")


class NotStorable(Exception):
    """Its message is a phrase that says why."""


class Differs(Exception):
    """A frame is not like the one that was stored. Its message says where."""


class Witness(Protocol):
    """Describes values so that another process can compare. It may raise `NotStorable`."""

    def value(self, value: object) -> object:
        """Of what is compared by equality."""

    def identity(self, value: object) -> object:
        """Of what is compared by identity."""


def _nothing(_witness: Witness, _value: Any) -> object:
    return None


def _value(witness: Witness, value: Any) -> object:
    return witness.value(value)


def _identity(witness: Witness, value: Any) -> object:
    return witness.identity(value)


def _type(witness: Witness, value: Any) -> object:
    return witness.identity(type(value))


def _length(witness: Witness, value: Any) -> object:
    return witness.identity(type(value)), len(value)


def _keys(witness: Witness, value: Any) -> object:
    if isinstance(value, set | frozenset):
        raise NotStorable("it goes through a set, whose order differs between processes")
    # An `OrderedDict` has two orders.
    stored = dict.keys(value) if isinstance(value, dict) else ()
    return witness.identity(type(value)), [witness.value(key) for key in (*value.keys(), *stored)]


def _tensor(witness: Witness, value: Any) -> object:
    """Its sizes and strides are stored apart, since some may be symbols."""
    if type(value) not in (torch.Tensor, torch.nn.Parameter) or value.is_nested:
        raise NotStorable(f"it reads a {type(value).__name__}")
    marks = {name: mark for name, mark in vars(value).items() if _MARK.fullmatch(name)}
    kind = type(value).__name__, str(value.dtype), str(value.device), value.ndim
    offset = value.storage_offset() if value.layout is torch.strided else None
    history = value.requires_grad, value._is_view(), value.is_leaf and str(value.grad_dtype)
    keys = torch._C._dispatch_keys(value).raw_repr()
    return kind, offset, history, keys, repr(sorted(marks.items()))


_WITNESSES: dict[str, Callable[[Witness, Any], object] | None] = {
    name: witness
    for witness, names in {
        # These hold what they expect.
        _nothing: """
            DICT_CONTAINS DICT_NOT_CONTAINS DUPLICATE_INPUT FAKE_TENSOR_MATCH NO_TANGENT_MATCH
            NOT_PRESENT_IN_GENERIC_DICT SET_CONTAINS SET_NOT_CONTAINS
        """,
        _value: "BOOL_MATCH CONSTANT_MATCH DISPATCH_KEY_SET_MATCH EQUALS_MATCH NONE_MATCH",
        _identity: "BUILTIN_MATCH CLASS_MATCH CLOSURE_MATCH FUNCTION_MATCH ID_MATCH MODULE_MATCH",
        _type: "NOT_NONE_MATCH TYPE_MATCH",
        _length: "EMPTY_NN_MODULE_HOOKS_DICT SEQUENCE_LENGTH",
        _keys: """
            DICT_KEYS_MATCH MAPPING_KEYS_CHECK ORDERED_DICT_KEYS_MATCH ORDERED_DICT_ORDER_MATCH
        """,
        _tensor: "TENSOR_MATCH",
    }.items()
    for name in names.split()
}
# These read no value of the frame. `stored_frames.state_of_process` covers what they expect.
_OF_THE_PROCESS = """
    AUTOGRAD_SAVED_TENSORS_HOOKS DEFAULT_DEVICE DETERMINISTIC_ALGORITHMS DUAL_LEVEL
    FSDP_TRAINING_STATE FUNCTORCH_STACK_MATCH FX_ANNOTATION GLOBAL_STATE GRAD_MODE SHAPE_ENV
    TORCH_FUNCTION_STATE
"""
_WITNESSES |= dict.fromkeys(_OF_THE_PROCESS.split())


@functools.cache
def _compiled(template: str) -> CodeType:
    return compile(template.format("base"), "<source>", "eval")


class _Values(dict[Source, Any]):
    """What the sources lead to in one frame. Dynamo's own way compiles a string for each."""

    def __init__(self, local_scope: Scope, global_scope: Scope) -> None:
        self._scope = {"L": local_scope, "G": global_scope, **dynamo_guards._get_closure_vars()}

    def __missing__(self, source: Any) -> Any:
        if type(source).get_value is ChainedSource.get_value:
            code = _compiled(source._name_template)
            value = eval(code, self._scope, {"base": self[source.base]})
        else:
            value = source.get_value(self._scope, {}, self)
        self[source] = value
        return value


def _witness_of(witness: Witness, values: _Values, source: Source, create: Any) -> object:
    function, keywords = getattr(create, "func", create), getattr(create, "keywords", {})
    if function is ours.add_check:
        return None
    if function is ours.add_measure:
        return keywords["measure"](*(values[each] for each in keywords["sources"]))
    kind = function.__name__
    if getattr(dynamo_guards.GuardBuilder, kind, None) is function:
        if not (describe := _WITNESSES.get(kind, _nothing)):
            return None
        value = values[source]
        if kind == "HASATTR":
            return hasattr(value, keywords["attr"])
        if kind == "DUPLICATE_INPUT":
            return value is values[keywords["source_b"]]
        if kind == "BUILTIN_MATCH" and value is hash:
            raise NotStorable("it calls hash, whose results differ between processes")
        if kind in _WITNESSES:
            return describe(witness, value)
    raise NotStorable(f"Dynamo guards it with {kind}")


def _without_objects(guard: Guard) -> Any:
    """Its `create_fn`, if that names nothing by its identity."""
    create: Any = guard.create_fn
    if guard.create_fn_name() == "TENSOR_MATCH":
        if dynamo_guards.match_on_id_for_tensor(guard):
            raise NotStorable("Dynamo guards a tensor by its identity")
        return dynamo_guards.GuardBuilder.TENSOR_MATCH
    if "key" in (keywords := getattr(create, "keywords", {})):
        key = keywords["key"]
        if not isinstance(key, str | bytes | int | type | None):
            raise NotStorable(f"it looks up a {type(key).__name__}")
    return create


def _concrete(facts: dict[str, Any]) -> dict[str, Any]:
    convert = dynamo_guards.convert_to_concrete_values
    return {name: convert(facts[name]) for name in ("size", "stride")}


@dataclass(frozen=True)
class StoredGuards:
    # For each guard: its source, how Dynamo builds it, and its witness.
    guards: list[tuple[Source, Any, object]]
    # The dictionaries whose order matters, each with its witness.
    ordered: list[tuple[Source, object]]
    # The sources that led to one object, where Dynamo has no guard for that.
    aliases: list[tuple[Source, Source]]
    sizes: dict[Source, Any]
    shape_checks: list[str]
    of_aot_autograd: list[Any]

    @staticmethod
    def of(output: Any, witness: Witness, aliases: list[tuple[Source, Source]]) -> "StoredGuards":
        """`output` is Dynamo's `OutputGraph`, whose guards have been built."""
        values = _Values(output.local_scope, output.global_scope)
        guards, sizes, shape_checks = [], {}, []
        for guard in output.guards:
            if guard.inner_create_fn() is ours.add_owner:
                continue
            source, create = guard.originating_source, _without_objects(guard)
            guards.append((source, create, _witness_of(witness, values, source, create)))
            if guard.create_fn_name() == "TENSOR_MATCH":
                sizes[source] = _concrete(output.input_source_to_sizes_strides[source])
            elif guard.create_fn_name() == "SHAPE_ENV":
                shape_checks = list(guard.code_list or ())
        ordered = [(each, _keys(witness, values[each])) for each in output.guard_on_key_order]
        of_aot_autograd = list(output.aotautograd_guards)
        return StoredGuards(guards, ordered, aliases, sizes, shape_checks, of_aot_autograd)

    def values_in(
        self, local_scope: Scope, global_scope: Scope, witness: Witness
    ) -> dict[Source, Any]:
        """What the sources lead to. It raises unless this frame has the same witnesses."""
        values = _Values(local_scope, global_scope)
        for source, create, seen in self.guards:
            if _witness_of(witness, values, source, create) != seen:
                raise Differs(source.name)
        for source, seen in self.ordered:
            if _keys(witness, values[source]) != seen:
                raise Differs(f"the keys of {source.name}")
        for source, other in self.aliases:
            if values[source] is not values[other]:
                raise Differs(f"{source.name} is not {other.name}")
        return values

    def built(
        self,
        code: CodeType,
        scopes: tuple[Scope, Scope],
        values: dict[Source, Any],
        more: Iterable[Guard],
        **settings: Any,
    ) -> tuple[Any, list[Guard]]:
        """The guard manager for a frame with the same witnesses, and its guards."""
        guards = [*(Guard(source, create) for source, create, _ in self.guards), *more]
        # It only iterates over the guards, so a list spares hashing them.
        new_state: Any = output_graph.OutputGraphGuardsState
        state = new_state(
            *scopes,
            torch_function_mode_stack=[],
            guard_on_key_order={source for source, _ in self.ordered},
            input_source_to_sizes_strides=self.sizes,
            dual_level=-1,
            functorch_layers=[],
            current_device=None,
            global_state_guard=convert_frame.initial_global_state,
            _guards=guards,
            _aotautograd_guards=self.of_aot_autograd,
            skip_guards_check=True,
        )
        # The first record has PyTorch find that nobody listens, or it would spell out each guard.
        trace_structured("str")
        checks = symbolic_shapes._ShapeGuardsHelper(self.shape_checks)
        shapes = dynamo_guards.ShapeCodeParts(checks, checks, None, True, [])
        common = output_graph.OutputGraphCommon(state)
        manager = _Manager(values, code, common, shape_code_parts=shapes, **settings)
        return manager.guard_manager, guards


class _Manager(dynamo_guards.CheckFunctionManager):
    """Gives the builder the values that have been found already."""

    def __init__(self, values: dict[Source, Any], *args: Any, **kwargs: Any) -> None:
        self._values = values
        super().__init__(*args, **kwargs)
        del self._values

    def build_guards(self, guards: list[Guard], *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        def share(builder: Any, _guard: Guard) -> None:
            builder.src_get_value_cache.update(self._values)

        return super().build_guards([Guard(GlobalStateSource(), share), *guards], *args, **kwargs)

"""Which of the objects that a frame changes a layer could see."""

from typing import Any

from thunder._torch import variables as dynamo
from thunder._torch.variables import Variable
from thunder.front.jit.layers.outline import Outline
from thunder.front.jit.layers.values import Values


def _is_within(variable: Variable, objects: list[Variable]) -> bool:
    if any(variable is each for each in objects):
        return True
    names = [each.source.name for each in objects if each.source]
    return bool(variable.source) and any(name in variable.source.name for name in names)


def _reachable(effects: Any, starts: list[Variable]) -> set[int]:
    found: set[int] = set()

    def note(variable: Variable) -> None:
        if variable.mutation_type is not None:
            found.add(id(variable.mutation_type))

    dynamo.VariableTracker.visit(note, starts, side_effects=effects)
    return found


def has_changed(effects: Any, outline: Outline) -> bool:
    """Dynamo holds back what the frame assigns, so the outline of such a layer is out of date."""
    tracked = (effects.id_to_variable.get(part) for part in outline.parts)
    return any(variable is not None and effects.is_modified(variable) for variable in tracked)


class Reach:
    """As of the start of a layer's call. Objects are known by the ids of their mutation types."""

    def __init__(self, values: Values, outline: Outline, changed: list[Variable]) -> None:
        effects = values.tracer.output.side_effects
        self._objects, self._parts = values.objects, outline.parts
        older = [each for each in changed if not _is_within(each, self._objects)]
        # What the frame has made and then put where any code may find it.
        self._published = _reachable(effects, older)
        self._in_objects = _reachable(effects, self._objects)

    def is_part(self, value: object) -> bool:
        return id(value) in self._parts

    def includes(self, variable: Variable) -> bool:
        if not dynamo.is_made_by_frame(variable):
            return True
        key = id(variable.mutation_type)
        return key in self._published or key in self._in_objects

    def is_left_to_errands(self, variable: Variable) -> bool:
        """Whether a layer can get at it only through the methods of its arguments."""
        if dynamo.is_made_by_frame(variable):
            return id(variable.mutation_type) not in self._published
        return _is_within(variable, self._objects) and not self.is_part(dynamo.value_of(variable))


class Assignments:
    """The objects whose attributes a layer assigns. That is harmless if it puts them back."""

    def __init__(self, effects: Any) -> None:
        self._pending = effects.store_attr_mutations
        self._before: dict[Variable, dict[str, Variable]] = {}

    def precede(self, variable: Variable) -> None:
        if variable not in self._before:
            self._before[variable] = dict(self._pending.get(variable, {}))

    def touch(self, variable: Variable) -> bool:
        return variable in self._before

    def lasting(self) -> list[Variable]:
        return [each for each, before in self._before.items() if not self._has(each, before)]

    def _has(self, variable: Variable, before: dict[str, Variable]) -> bool:
        now = self._pending.get(variable, {})
        return now.keys() == before.keys() and all(_is_same(now[at], before[at]) for at in now)


def _is_same(one: Variable, other: Variable) -> bool:
    one, other = one.unwrap(), other.unwrap()
    are_constants = all(issubclass(type(x), dynamo.ConstantVariable) for x in (one, other))
    return one is other or (are_constants and repr(one.value) == repr(other.value))

"""Follows the tracing of a frame, and decides for each layer whether to record or to stamp it."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from torch import nn

from thunder._torch import variables as dynamo
from thunder._torch.modules import child_table
from thunder._torch.variables import Variable
from thunder.backend.blocks.signature import ambient_state
from thunder.front.jit.layers.changes import Assignments, Reach, has_changed
from thunder.front.jit.layers.outline import Outline
from thunder.front.jit.layers.record import Errand, Record, Recorder
from thunder.front.jit.layers.stamp import Stamp
from thunder.front.jit.layers.values import Unrepeatable, Values

log = logging.getLogger("thunder.layers")

# Two are traced before any is stamped.
_FEWEST_LAYERS = 3
# Of layers with the same class and arguments. Each is compared with all that follow.
_MOST_RECORDS = 8
_LOOKUPS = (id, hash, "get", "index", "count", "__contains__", "__getitem__")
_Call = Callable[[Any, Variable, list[Variable], dict[str, Variable]], None]


@dataclass(eq=False)
class _Known:
    record: Record
    reach: Reach
    assignments: Assignments
    # An earlier layer has given an equal record, and nothing that it could read has changed since.
    is_usable: bool


@dataclass(eq=False)
class _Running:
    """The call of a layer that is being recorded or stamped."""

    values: Values
    reach: Reach
    assignments: Assignments
    recorder: Recorder | None = None
    is_on_errand: bool = False
    has_errands: bool = False
    reads_objects: bool = False
    obstacle: str | None = None

    def holds(self, variable: Variable) -> bool:
        return any(variable is each for each in self.values.objects)

    def check_comparison(self, operands: Sequence[Variable], *, by_identity: bool) -> None:
        """Which module or tensor it has, as in `self is last` or `table[self]`, is in no record."""
        if any(issubclass(type(each), dynamo.ConstantVariable) for each in operands):
            return
        values = map(dynamo.value_of, operands)
        if any(isinstance(value, nn.Module) and self.reach.is_part(value) for value in values):
            self.obstacle = "it asks which module it is"
        if by_identity and any(map(dynamo.is_tensor, operands)):
            nodes = [dynamo.node_of(each) for each in operands]
            # The numbers tell whether two are one, as attention asks of its queries and keys.
            if len(nodes) == 1 or not all(node in self.values.numbers for node in nodes):
                self.obstacle = "it asks which tensor it has"


class Watcher:
    """`refused` holds the classes that a stamp has failed for, and outlives a restart."""

    def __init__(self, tracer: Any, refused: set[type]) -> None:
        self._output, self._refused = tracer.output, refused
        self._known: dict[object, list[_Known]] = {}
        self._running: _Running | None = None
        # What was there before the frame, and has been changed by it.
        self._changed: dict[int, Variable] = {}

    def watching(self) -> contextlib.AbstractContextManager[None]:
        return dynamo.observed(
            call=self._call,
            reads=self._reads,
            compares=self._compares,
            makes=self._makes,
            changes=self._changes,
        )

    def _makes(self, mutation_type: object) -> None:
        if self._running and not self._running.is_on_errand:
            self._running.values.made[id(mutation_type)] = mutation_type

    def _reads(self, owner: Variable, value: Variable) -> None:
        if not (running := self._running):
            return
        if running.is_on_errand:
            if running.assignments.touch(owner):
                running.obstacle = "a method of an argument reads what the layer has assigned"
        elif running.holds(owner):
            running.reads_objects |= not _is_method_of(running, value)

    def _compares(self, instruction: str, left: Variable, right: Variable) -> None:
        if (running := self._running) and not running.is_on_errand:
            by_identity = instruction in ("IS_OP", "CONTAINS_OP") or dynamo.is_dictionary(left)
            running.check_comparison((left, right), by_identity=by_identity)

    def _changes(self, variable: Variable) -> None:
        is_new = dynamo.is_made_by_frame(variable)
        if not is_new:
            self._changed[id(variable)] = variable
        if running := self._running:
            is_layers = is_new and id(variable.mutation_type) in running.values.made
            if running.is_on_errand:
                is_passed = any(variable is each for each in running.values.containers)
                if not (is_layers or is_passed) and running.reach.is_left_to_errands(variable):
                    return self._forget(lambda known: not _has_errands(known.record), variable)
            elif is_layers:
                return None
            elif not is_new and type(variable) is dynamo.UserDefinedObjectVariable:
                return running.assignments.precede(variable)
            running.obstacle = f"it changes a {variable.python_type_name()} that outlives it"
        return self._forget(lambda _: True, variable)

    def _forget(self, is_affected: Callable[[_Known], bool], variable: Variable) -> None:
        for records in self._known.values():
            for known in records:
                known.is_usable &= not (is_affected(known) and known.reach.includes(variable))

    def _call(
        self, plain: _Call, tracer: Any, callee: Variable, args: list[Any], kwargs: dict[str, Any]
    ) -> None:
        running = self._running
        if tracer.output is not self._output or (running and running.is_on_errand):
            return plain(tracer, callee, args, kwargs)
        if running:
            return self._call_within(running, plain, tracer, callee.realize(), args, kwargs)
        if (root := self._root_of(callee.realize())) is None:
            return plain(tracer, callee, args, kwargs)
        return self._call_layer(plain, Values(tracer, root), callee.realize(), args, kwargs)

    def _root_of(self, callee: Variable) -> Any:
        """The source of a module that is one of several of its class in a container."""
        if type(callee) is not dynamo.UnspecializedNNModuleVariable:
            return None
        module: Any = callee.value
        root, kind = dynamo.bare(callee.source), type(module)
        if not isinstance(root, dynamo.DictGetItemSource) or not self._output.is_root_tracer():
            return None
        if kind in self._refused or not isinstance(root.index, str):
            return None
        siblings = self._output.resolve_source_value(root.base).values()
        is_repeated = sum(type(each) is kind for each in siblings) >= _FEWEST_LAYERS
        return root if is_repeated and child_table(module) else None

    def _records_for(
        self, values: Values, layer: Variable, args: list[Any], kwargs: dict[str, Any]
    ) -> list[_Known]:
        given = tuple(values.describe(each, arrives=True) for each in (*args, *kwargs.values()))
        key = type(layer.value), tuple(kwargs), given, ambient_state()
        return self._known.setdefault(key, [])

    def _call_layer(
        self, plain: _Call, values: Values, layer: Variable, args: list[Any], kwargs: dict[str, Any]
    ) -> None:
        tracer, outline = values.tracer, Outline(layer.value)
        try:
            if has_changed(self._output.side_effects, outline):
                raise Unrepeatable("the frame has changed it")
            records = self._records_for(values, layer, args, kwargs)
        except Unrepeatable as obstacle:
            log.info("%s is traced on its own: %s", values.root.name, obstacle)
            return plain(tracer, layer, args, kwargs)
        for known in (each for each in records if each.is_usable and each.record.fits(outline)):
            stamp = Stamp(known.record, values)
            if known.record.has_shared_parts(outline) and stamp.is_possible():
                running = _Running(values, known.reach, known.assignments)
                return self._stamp(stamp, running, type(layer.value))
        reach = Reach(values, outline, list(self._changed.values()))
        recorder, assignments = Recorder(values, outline), Assignments(self._output.side_effects)
        try:
            with self._within(_Running(values, reach, assignments, recorder)) as running:
                plain(tracer, layer, args, kwargs)
            if running.obstacle or (running.reads_objects and running.has_errands):
                raise Unrepeatable(running.obstacle or "it reads an object that its methods change")
            record = recorder.finish(tracer.stack[-1])
            # The first layer often shows that two of its arguments' symbols are one.
            records = self._records_for(Values(tracer, values.root), layer, args, kwargs)
        except Unrepeatable as obstacle:
            log.info("%s is traced on its own: %s", values.root.name, obstacle)
        else:
            equal = [x.record for x in records if x.record == record and x.record.fits(outline)]
            record.note_shared(equal)
            records.insert(0, _Known(record, reach, assignments, is_usable=bool(equal)))
            del records[_MOST_RECORDS:]
        finally:
            for variable in assignments.lasting():
                self._forget(lambda _: True, variable)
            recorder.guard_labels()
        return None

    @contextlib.contextmanager
    def _within(self, running: _Running) -> Iterator[_Running]:
        self._running = running
        try:
            yield running
        finally:
            self._running = None

    def _stamp(self, stamp: Stamp, running: _Running, kind: type) -> None:
        tracer = running.values.tracer
        running.is_on_errand = True
        try:
            with self._within(running):
                result = stamp.apply(lambda method, *given: method.call_function(tracer, *given))
            if running.obstacle:
                raise Unrepeatable(running.obstacle)
        except Exception as obstacle:
            # If the fault is the model's, tracing it plainly says so with the right stack.
            log.info("%s cannot be stamped: %s", running.values.root.name, obstacle)
            self._refused.add(kind)
            dynamo.start_again(tracer, "a layer is unlike the ones before it")
        log.info("%s is stamped", running.values.root.name)
        tracer.push(result)

    def _call_within(
        self,
        running: _Running,
        plain: _Call,
        tracer: Any,
        callee: Variable,
        args: list[Any],
        kwargs: dict[str, Any],
    ) -> None:
        recorder = running.recorder
        if not (recorder and _is_method_of(running, callee) and self._output.is_root_tracer()):
            is_inlined = hasattr(callee, "get_code") or hasattr(
                callee, "get_nn_module_stack_source"
            )
            given = (each.unwrap() for each in (*args, *kwargs.values()))
            if (getattr(callee, "name", None) or getattr(callee, "fn", None)) in _LOOKUPS:
                running.check_comparison([each.unwrap() for each in args[:1]], by_identity=True)
            if not is_inlined and any(map(running.holds, given)):
                running.reads_objects |= getattr(callee, "fn", None) is not isinstance
            return plain(tracer, callee, args, kwargs)
        errand = None
        with self._noting_obstacle(running):
            recorder.take_nodes()
            handed = list(map(recorder.hand_over, args))
            named = {name: recorder.hand_over(each) for name, each in kwargs.items()}
            keywords = {name: described for name, (described, _) in named.items()}
            owner = running.values.describe(callee.im_self)
            errand = Errand(callee.fn, owner, [each for each, _ in handed], keywords, callee)
            args = [each for _, each in handed]
            kwargs = {name: each for name, (_, each) in named.items()}
        # The method may keep what it is given.
        for container in running.values.containers:
            running.values.made.pop(id(container.mutation_type), None)
        running.is_on_errand = running.has_errands = True
        try:
            plain(tracer, callee, args, kwargs)
        except Exception:
            running.obstacle = "a method of an argument raises"
            raise
        finally:
            running.is_on_errand = False
        recorder.skip_nodes()
        with self._noting_obstacle(running):
            if errand:
                errand.result = running.values.describe(tracer.stack[-1], arrives=True)
                recorder.record.steps.append(errand)
        return None

    @staticmethod
    @contextlib.contextmanager
    def _noting_obstacle(running: _Running) -> Iterator[None]:
        try:
            yield
        except Unrepeatable as obstacle:
            running.obstacle = str(obstacle)


def _is_method_of(running: _Running, value: Variable) -> bool:
    value = value and value.realize()
    return type(value) is dynamo.UserMethodVariable and running.holds(value.im_self.unwrap())


def _has_errands(record: Record) -> bool:
    return any(isinstance(step, Errand) for step in record.steps)

"""Guards of our own, on the graph that Dynamo is compiling."""

import functools
from collections.abc import Callable, Iterable, Sequence

from torch._dynamo.guards import GuardBuilder, _get_closure_vars, install_guard
from torch._dynamo.source import GlobalStateSource
from torch._guards import Guard, Source, TracingContext

# It is given the frame's locals.
Check = Callable[[object], bool]


def add_check(builder: GuardBuilder, guard: Guard, *, check: Check, reason: str) -> None:
    guard.code_list = [reason]
    builder.guard_manager.root.add_lambda_guard(check, [reason], None)


def check_guard(check: Check, reason: str) -> Guard:
    return GlobalStateSource().make_guard(functools.partial(add_check, check=check, reason=reason))


def guard_on(check: Check, reason: str) -> None:
    """A call for which `check` is false compiles again.

    The frame is stored if `check` can be pickled, so that must then hold in any process.
    """
    install_guard(check_guard(check, reason))


def add_measure(
    builder: GuardBuilder,
    _guard: Guard,
    *,
    sources: Sequence[Source],
    measure: Callable[..., object],
    name: str,
) -> None:
    expected = measure(*map(builder.get, sources))
    check = f"___{name}({', '.join(source.name for source in sources)}) == {expected!r}"
    helpers = {**_get_closure_vars(), f"___{name}": measure}
    builder.add_python_lambda_leaf_guard_to_root([check], [check], helpers)


def guard_on_inputs(sources: Sequence[Source], measure: Callable[..., object], name: str) -> None:
    """A call compiles again if `measure` of these inputs differs. Its result must be a literal."""
    add = functools.partial(add_measure, sources=sources, measure=measure, name=name)
    install_guard(sources[0].make_guard(add))


def add_owner(
    builder: GuardBuilder, _guard: Guard, *, owner: Callable[[], object], name: str
) -> None:
    builder.id_ref(owner(), name)


def owner_guard(owner: Callable[[], object], name: str) -> Guard:
    return GlobalStateSource().make_guard(functools.partial(add_owner, owner=owner, name=name))


def drop_entry_with(owner: Callable[[], object], name: str) -> None:
    """The compiled entry goes when `owner()` dies. A call checks nothing for that."""
    install_guard(owner_guard(owner, name))


def guards_so_far() -> list[Guard]:
    """Those of the graph that Dynamo is compiling. It spells them once the backend has returned."""
    context = TracingContext.try_get()
    return list(context.guards_context.dynamo_guards) if context else []


def spelled_checks(guards: Iterable[Guard]) -> list[str]:
    """As Python where Dynamo has spelled one, and else by its kind and what it reads."""
    checks = (
        check
        for guard in sorted(guards)
        for check in guard.code_list or [guard.create_fn_name() + f"({guard.name})"]
    )
    return list(dict.fromkeys(checks))

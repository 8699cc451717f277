"""Guards of our own, on the graph that Dynamo is compiling."""

import functools
from collections.abc import Callable, Iterable, Sequence

from torch._dynamo.guards import GuardBuilder, _get_closure_vars, install_guard
from torch._dynamo.source import GlobalStateSource
from torch._guards import Guard, Source, TracingContext

# It is given the frame's locals.
Check = Callable[[object], bool]


def _add_check(builder: GuardBuilder, guard: Guard, *, check: Check, reason: str) -> None:
    guard.code_list = [reason]
    builder.guard_manager.root.add_lambda_guard(check, [reason], None)


def guard_on(check: Check, reason: str) -> None:
    """A call for which `check` is false compiles again."""
    add = functools.partial(_add_check, check=check, reason=reason)
    install_guard(GlobalStateSource().make_guard(add))


def guard_on_inputs(sources: Sequence[Source], measure: Callable[..., object], name: str) -> None:
    """A call compiles again if `measure` of these inputs differs. Its result must be a literal."""

    def same_measure(builder: GuardBuilder, _guard: Guard) -> None:
        expected = measure(*map(builder.get, sources))
        check = f"___{name}({', '.join(source.name for source in sources)}) == {expected!r}"
        helpers = {**_get_closure_vars(), f"___{name}": measure}
        builder.add_python_lambda_leaf_guard_to_root([check], [check], helpers)

    install_guard(sources[0].make_guard(same_measure))


def drop_entry_with(owner: Callable[[], object], name: str) -> None:
    """The compiled entry goes when `owner()` dies. A call checks nothing for that."""

    def owner_is_alive(builder: GuardBuilder, _guard: Guard) -> None:
        builder.id_ref(owner(), name)

    install_guard(GlobalStateSource().make_guard(owner_is_alive))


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

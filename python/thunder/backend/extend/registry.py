"""The executors that are known by name, and the lists that apply when a user gives none."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from thunder import _C
from thunder.backend.extend.executor import Executor
from thunder.backend.extend.torch_compile_executor import (
    torch_compile_cat_ex,
    torch_compile_ex,
    torch_compile_xentropy_ex,
)

_ExecutorT = TypeVar("_ExecutorT", bound=Executor)

_ALIASES = {"nvfuser": "nvvm"}

# They claim nothing, and are here so that scripts which list them run.
_ONLY_NAMES = ("apex", "cudnn_layernorm", "custom_op", "fa3", "transformer_engine", "triton")

_by_name = {name: Executor(name) for name in (*_ONLY_NAMES, *_C.executors())}
_by_name |= {
    ex.name: ex for ex in (torch_compile_ex, torch_compile_cat_ex, torch_compile_xentropy_ex)
}
_defaults = [_by_name[name] for name in ("cudnn", "sdpa", "nvvm", "cpu")]
_always = [_by_name["torch"], _by_name["python"]]


def register_executor(executor: _ExecutorT) -> _ExecutorT:
    """Takes the place of any executor of the same name."""
    if not isinstance(executor, Executor):
        raise ValueError(f"only an Executor can be registered; got {executor!r}")
    _by_name[executor.name] = executor
    return executor


def deregister_executor(executor: Executor | str) -> None:
    _by_name.pop(_name_of(executor), None)
    remove_default_executor(executor)
    remove_always_executor(executor)


def get_executor(name: str) -> Executor | None:
    return _by_name.get(_name_of(name))


def get_all_executors() -> tuple[Executor, ...]:
    return tuple(_by_name.values())


def get_default_executors() -> tuple[Executor, ...]:
    return tuple(_defaults)


def get_always_executors() -> tuple[Executor, ...]:
    return tuple(_always)


def add_executor_lists(first: Iterable[Executor], second: Iterable[Executor]) -> list[Executor]:
    return list(dict.fromkeys([*first, *second]))


def resolve_executors(executors: Sequence[Executor | str] | None) -> tuple[Executor, ...]:
    """Executors by priority: those given, or else the defaults, and then the always-executors."""
    listed = _defaults if executors is None else _look_up_all(executors)
    return tuple(add_executor_lists(listed, _always))


def set_default_executors(executors: Sequence[Executor | str]) -> list[Executor]:
    _defaults[:] = _look_up_all(executors)
    return list(_defaults)


def set_always_executors(executors: Sequence[Executor | str]) -> list[Executor]:
    _always[:] = _look_up_all(executors)
    return list(_always)


def add_default_executor(executor: Executor | str) -> list[Executor]:
    return set_default_executors([executor, *_defaults])


def add_always_executor(executor: Executor | str) -> list[Executor]:
    return set_always_executors([executor, *_always])


def remove_default_executor(executor: Executor | str) -> list[Executor]:
    return set_default_executors([kept for kept in _defaults if kept.name != _name_of(executor)])


def remove_always_executor(executor: Executor | str) -> list[Executor]:
    return set_always_executors([kept for kept in _always if kept.name != _name_of(executor)])


def _name_of(executor: Executor | str) -> str:
    return executor.name if isinstance(executor, Executor) else _ALIASES.get(executor, executor)


def _look_up_all(executors: object) -> list[Executor]:
    if isinstance(executors, list | tuple):
        found = [get_executor(item) if isinstance(item, str) else item for item in executors]
        valid = [executor for executor in found if isinstance(executor, Executor)]
        if len(valid) == len(found):
            return list(dict.fromkeys(valid))
    names = ", ".join(sorted([*_by_name, *_ALIASES]))
    raise ValueError(
        f"executors must be a list of executors or of names from {names}; got {executors!r}"
    )

"""The node that a compiled graph leaves in autograd's graph.

It extends AOTAutograd's, and serves every call, whether that goes through the wrappers or not.
"""

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from thunder import _C
from thunder._torch import aot_function
from thunder._torch.autograd import temporarily_clear_interpreter_stack
from thunder._torch.tensors import has_storage, is_traceable_wrapper_subclass, storage_key
from thunder.backend.capture.overwritten import SYMPTOM, saved_tensors
from thunder.backend.capture.seeds import Absent, run_on_any_seeds

Call = Callable[..., Any]

# Errors of autograd's that compiled code can meet where eager does not.
_CAUSES = {
    SYMPTOM: (
        "A compiled function may keep an input and recompute from it, where eager would keep a "
        "value derived from it. Write to the input after backward, or pass a clone. The same "
        "holds for a result that eager keeps only for another result's gradient."
    ),
    "through the graph a second time": (
        "All results of a compiled graph share their saved tensors, so a backward from each in "
        "turn needs retain_graph=True."
    ),
}


@dataclass(frozen=True)
class Node:
    function: Any
    # Whether the function needs nothing of the wrappers but that these inputs are detached.
    is_plain: bool
    detached: Sequence[int]


@contextlib.contextmanager
def extended_nodes(is_plain: Callable[[], bool]) -> Iterator[list[Node]]:
    """Gives the node that AOTAutograd builds meanwhile, if the graph has gradients.

    `is_plain` is asked once the graph is traced, whether it has a `PlainConvention`.
    """
    nodes: list[Node] = []

    def extend(original: Any, detached: Sequence[int]) -> Any:
        plain = is_plain() and aot_function.saves_only_tensors_and_sizes(original)
        nodes.append(Node(_extended(original, is_plain=plain), plain, detached))
        return nodes[-1].function

    with aot_function.replacing_function(extend):
        yield nodes


class _Tolerant:
    """A context that leaves it to the program to refuse an overwritten tensor."""

    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx

    def __getattr__(self, name: str) -> Any:
        return saved_tensors(self._ctx) if name == "saved_tensors" else getattr(self._ctx, name)


class _Repeatable(_Tolerant):
    """A context whose backward can run several times, though a checkpoint unpacks only once."""

    def __init__(self, ctx: Any) -> None:
        super().__init__(ctx)
        # A checkpoint calls forward again, which the transforms of backward do not apply to.
        with temporarily_clear_interpreter_stack():
            self.saved_tensors = saved_tensors(ctx)

    def maybe_clear_saved_tensors(self) -> None:
        pass


def _inner_tensors(value: object) -> Iterator[Tensor]:
    if is_traceable_wrapper_subclass(value):
        for name in value.__tensor_flatten__()[0]:
            yield from _inner_tensors(getattr(value, name))
    elif isinstance(value, Tensor) and has_storage(value):
        yield value


def _watch_owners(ctx: Any, owners: Sequence[Any]) -> None:
    """Gives each saved tensor the version counter of the input or result whose memory it is."""
    by_storage = {
        storage_key(inner): owner
        for owner in owners
        for inner in _inner_tensors(owner)
        # A jagged tensor knows its offsets by their identity, which an alias would not have.
        if not owner.is_inference() and (inner.is_floating_point() or not owner.is_nested)
    }

    def watched(saved: Tensor) -> Tensor:
        owner = by_storage.get(storage_key(saved)) if has_storage(saved) else None
        return saved if owner is None or owner is saved else _C.with_version_of(saved, owner)

    ctx.to_save = tuple(map(watched, ctx.to_save))


def _note_absent_seeds(ctx: Any, results: Sequence[Any]) -> None:
    """For a node that has autograd make zeros: its hooks still see which seeds are None."""
    is_subclass = list(map(is_traceable_wrapper_subclass, results))
    absent: list[int] = []
    ctx.absent = absent

    def note(seeds: Sequence[Any]) -> None:
        absent[:] = [at for at, seed in enumerate(seeds) if seed is None and not is_subclass[at]]
        if any(seeds[at] is None for at in jagged):
            warnings.warn(
                "The loss does not use a nested tensor that a compiled function returned. Backward "
                "gets zeros for it, which can give zeros or NaN where eager gives no gradient. "
                "Detach it before it is returned.",
                stacklevel=1,
            )

    jagged = [at for at, result in enumerate(results) if is_subclass[at] and result.is_nested]
    ctx.register_prehook(note)


def _general_steps(original: Any) -> tuple[Call, Call]:
    are_subclasses = aot_function.seeds_that_are_subclasses(original)
    # AOTAutograd unwraps a subclass's seed, so that one cannot be absent.
    needs_zeros = any(are_subclasses)
    notes_absent = needs_zeros and len(are_subclasses) > 1
    has_subclasses = aot_function.has_subclasses(original)
    unsafe_views = aot_function.unsafe_view_results(original)

    def forward(ctx: Any, *args: Any) -> Any:
        results = original.forward(ctx, *args)
        ctx.set_materialize_grads(needs_zeros)
        if notes_absent:
            _note_absent_seeds(ctx, results)
        # A wrapper counts the writes to its inner tensors, and an unsafe view those to its base.
        if has_subclasses:
            _watch_owners(ctx, (*results, *args))
        elif unsafe_views:
            _watch_owners(ctx, [results[at] for at in unsafe_views])
        return results

    is_boxed = aot_function.takes_boxed_seeds(original)

    def backward(ctx: Any, seeds: list[Any]) -> Any:
        absent = ctx.absent if notes_absent else ()
        for at, seed in enumerate(seeds):
            if seed is None or at in absent:
                seeds[at] = Absent(ctx, at)
        if Absent in map(type, seeds):
            ctx = _Tolerant(ctx)
        return original.backward(ctx, seeds) if is_boxed else original.backward(ctx, *seeds)

    return forward, backward


def _extended(original: Any, *, is_plain: bool) -> Any:
    run_forward, run_backward = _general_steps(original)
    general_backward = run_backward
    if is_plain:
        run_forward = aot_function.plain_forward(original)
        run_backward = aot_function.plain_backward(
            original, general_backward, saved_tensors, Absent
        )
    is_ordinary, is_boxed = _C.is_ordinary_backward, aot_function.takes_boxed_seeds(original)

    # Dynamo is still on if compiled code calls `backward`.
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, *given: Any) -> Any:
        seeds = given[0] if is_boxed else list(given)
        try:
            if is_ordinary(seeds):
                return run_backward(ctx, seeds)
            # With `double_backward`, another graph has taken them.
            if all(seed is None for seed in seeds):
                return (None,) * len(ctx.needs_input_grad)
            repeatable = functools.partial(general_backward, _Repeatable(ctx))
            return tuple(run_on_any_seeds(repeatable, seeds))
        except RuntimeError as error:
            for symptom, cause in _CAUSES.items():
                if symptom in str(error):
                    error.add_note(cause)
            raise

    return aot_function.with_steps(original, run_forward, backward)

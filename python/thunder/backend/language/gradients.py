"""Gradients that a user writes, and those that are derived from a reference function."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch

from thunder._torch.tensors import version_of
from thunder._torch.trees import tree_flatten, tree_leaves, tree_unflatten

Gradients = list[torch.Tensor | None]
# Takes a function's flat inputs and the cotangents of its flat results.
Backward = Callable[[Sequence[Any], Sequence[torch.Tensor | None]], Gradients]


@dataclass
class _Run:
    """One run of a `grad_transform`. Without cotangents, its gradients are of no interest."""

    cotangents: Sequence[torch.Tensor] = ()
    asked: list[torch.Tensor] = field(default_factory=list)
    reported: list[tuple[object, torch.Tensor]] = field(default_factory=list)
    # Before the first `get_grad`: the results of each operator, with the versions of its tensors.
    made: list[tuple[Any, list[int]]] = field(default_factory=list)
    # The same of the run in forward.
    earlier: Sequence[tuple[Any, list[int]]] = ()


_current: ContextVar[_Run] = ContextVar("grad_transform")


def _run_of(function: str) -> _Run:
    if (run := _current.get(None)) is None:
        raise RuntimeError(f"{function} can only be called in an executor's grad_transform")
    return run


def _versions(results: Any) -> list[int]:
    return [version_of(x) for x in tree_leaves(results) if isinstance(x, torch.Tensor)]


def called_once(operator: Callable[[], Any]) -> Any:
    """In backward's run of a `grad_transform`, gives what forward's run has computed already."""
    if (run := _current.get(None)) is None or run.asked:
        return operator()
    results, versions = (
        run.earlier[len(run.made)] if len(run.made) < len(run.earlier) else (None, None)
    )
    if _versions(results) != versions:
        results = operator()
    run.made.append((results, _versions(results)))
    return results


def get_grad(result: torch.Tensor) -> torch.Tensor:
    """The cotangent of a result of the running `grad_transform`."""
    run = _run_of("get_grad")
    run.asked.append(result)
    return run.cotangents[len(run.asked) - 1] if run.cotangents else torch.zeros_like(result)


def put_grad(primal: object, gradient: torch.Tensor | None) -> None:
    """Adds to the gradient of an argument of the running `grad_transform`."""
    run = _run_of("put_grad")
    if not isinstance(primal, torch.Tensor) or gradient is None:
        return
    if gradient.shape != primal.shape:
        raise RuntimeError(
            f"put_grad got a gradient of shape {list(gradient.shape)} "
            f"for a tensor of shape {list(primal.shape)}"
        )
    run.reported.append((primal, gradient))


def put_grads(primals: Sequence[object], gradients: Sequence[torch.Tensor | None]) -> None:
    for primal, gradient in zip(primals, gradients, strict=True):
        put_grad(primal, gradient)


def _needs_grad(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad


def wants_gradients(arguments: Any) -> bool:
    return torch.is_grad_enabled() and any(map(_needs_grad, tree_leaves(arguments)))


def _told_apart(inputs: Sequence[Any]) -> list[Any]:
    """A tensor that is passed twice gets a gradient for each place."""
    return [x.view_as(x) if isinstance(x, torch.Tensor) else x for x in inputs]


def derived_gradients(
    reference: Callable[..., Any], inputs: Sequence[Any], cotangents: Sequence[torch.Tensor | None]
) -> Gradients:
    """Runs `reference` again to differentiate it. Compiling drops what backward does not need."""
    is_higher_order = torch.is_grad_enabled()
    with torch.enable_grad():
        inputs = _told_apart(inputs)
        pairs = zip(tree_leaves(reference(*inputs)), cotangents, strict=True)
        roots = [(root, seed) for root, seed in pairs if _needs_grad(root) and seed is not None]
    if not roots:
        return [None] * len(inputs)
    found = iter(
        torch.autograd.grad(
            [root for root, _ in roots],
            [x for x in inputs if _needs_grad(x)],
            [seed for _, seed in roots],
            create_graph=is_higher_order,
            allow_unused=True,
        )
    )
    return [next(found) if _needs_grad(x) else None for x in inputs]


def _call_with_backward(forward: Callable[..., Any], backward: Backward, inputs: list[Any]) -> Any:
    others = [None if isinstance(x, torch.Tensor) else x for x in inputs]
    structures = []

    class Differentiated(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, *inputs: Any) -> tuple[Any, ...]:
            context.save_for_backward(*(x if isinstance(x, torch.Tensor) else None for x in inputs))
            results, structure = tree_flatten(forward(*inputs))
            structures.append(structure)
            return tuple(results)

        @staticmethod
        def backward(context: Any, *cotangents: torch.Tensor | None) -> tuple[Any, ...]:
            pairs = zip(context.saved_tensors, others, strict=True)
            saved = [other if tensor is None else tensor for tensor, other in pairs]
            return tuple(backward(saved, cotangents))

    results = Differentiated.apply(*inputs)
    return tree_unflatten(results, structures[0])


def _on_leaves(function: Callable[..., Any], structure: Any) -> Callable[..., Any]:
    def flat(*leaves: Any) -> Any:
        args, kwargs = tree_unflatten(leaves, structure)
        return function(*args, **kwargs)

    return flat


def call_with_gradient_of(
    reference: Callable[..., Any], forward: Callable[..., Any], args: Any, kwargs: Any
) -> Any:
    """The results of `forward`, with the gradients of `reference`, which computes the same."""
    inputs, structure = tree_flatten((args, kwargs))
    # Backward runs outside autocast, and the reference must see what the forward call saw.
    device = next(x.device.type for x in inputs if isinstance(x, torch.Tensor))
    autocast = torch.autocast(
        device, torch.get_autocast_dtype(device), torch.is_autocast_enabled(device)
    )
    again = autocast(_on_leaves(reference, structure))
    return _call_with_backward(
        _on_leaves(forward, structure),
        lambda saved, cotangents: derived_gradients(again, saved, cotangents),
        inputs,
    )


def call_grad_transform(transform: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Runs the transform once for its results and once more, in backward, for its gradients.

    Compiling drops the unused half of each run.
    """
    inputs, structure = tree_flatten((args, kwargs))
    positions_asked: list[int] = []
    made_in_forward: list[tuple[Any, list[int]]] = []

    def record(run: _Run, inputs: Sequence[Any]) -> Any:
        token = _current.set(run)
        try:
            return _on_leaves(transform, structure)(*inputs)
        finally:
            _current.reset(token)

    def forward(*inputs: Any) -> Any:
        run = _Run()
        result = record(run, inputs)
        positions = {id(leaf): position for position, leaf in enumerate(tree_leaves(result))}
        if any(id(asked) not in positions for asked in run.asked):
            raise RuntimeError("get_grad takes only tensors that the grad_transform returns")
        arguments = set(map(id, inputs))
        if any(id(primal) not in arguments for primal, _ in run.reported):
            raise RuntimeError("put_grad takes only arguments of the grad_transform")
        positions_asked[:] = [positions[id(asked)] for asked in run.asked]
        made_in_forward[:] = run.made
        return result

    def backward(inputs: Sequence[Any], cotangents: Sequence[Any]) -> Gradients:
        inputs = _told_apart(inputs)
        run = _Run([cotangents[position] for position in positions_asked])
        # A gradient of this gradient needs results that have their history.
        run.earlier = () if torch.is_grad_enabled() else made_in_forward
        record(run, inputs)
        totals: dict[int, torch.Tensor] = {}
        for primal, part in run.reported:
            totals[id(primal)] = totals[id(primal)] + part if id(primal) in totals else part
        return [totals.get(id(x)) for x in inputs]

    return _call_with_backward(forward, backward, inputs)

"""The gradients that autograd hands to backward, in all the forms that no program was made for."""

import functools
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from thunder import _C
from thunder._torch.autograd import (
    VmapInterpreter,
    add_batch_dim,
    add_legacy_batch_dim,
    peek_interpreter_stack,
    remove_batch_dim,
    remove_legacy_batch_dim,
    retrieve_current_functorch_interpreter,
    seed_metadata,
)
from thunder._torch.tensors import dispatches_to_python
from thunder.backend.capture.overwritten import Overwritten
from thunder.backend.capture.tangents import has_tangent

Gradients = Sequence[Tensor | None]
Backward = Callable[[list[Any]], Gradients]


@dataclass
class Absent:
    """The seed of a result that the loss does not use. AOTAutograd passes it on untouched."""

    node: Any
    position: int

    def zeros(self) -> Tensor:
        """They take no memory."""
        result = seed_metadata(self.node)[self.position]
        return torch.zeros((), dtype=result.dtype, device=result.device).expand(result.shape)


class BackwardPrograms:
    """Runs a backward graph, through a program for each set of absent seeds that has occurred.

    With zeros in their place, a weight that only an unused result needs would get zeros and not
    None, and a zero times an infinite derivative would put NaN into the other gradients.
    """

    def __init__(
        self,
        seeds: Sequence[int],
        build: Callable[[tuple[int, ...]], Backward],
        inputs_read: Callable[[tuple[int, ...]], Container[int]],
    ) -> None:
        self._seeds = seeds
        self._build = build
        self._inputs_read = functools.cache(inputs_read)
        self._programs: dict[tuple[int, ...], Backward] = {}

    def program(self, absent: tuple[int, ...] = ()) -> Backward:
        if absent not in self._programs:
            self._programs[absent] = self._build(absent)
        return self._programs[absent]

    def __call__(self, inputs: list[Any]) -> Any:
        absent: tuple[int, ...] = ()
        for at in self._seeds:
            if type(inputs[at]) is Absent:
                inputs[at] = inputs[at].zeros()
                absent += (at,)
        if Overwritten in map(type, inputs):
            self._admit_unread(inputs, absent)
        return (self._programs.get(absent) or self.program(absent))(inputs)

    def _admit_unread(self, inputs: list[Any], absent: tuple[int, ...]) -> None:
        for at, value in enumerate(inputs):
            if type(value) is Overwritten:
                if not absent or at in self._inputs_read(absent):
                    raise RuntimeError(value.refusal)
                inputs[at] = value.tensor


def run_on_any_seeds(backward: Backward, seeds: list[Any]) -> Gradients:
    """Backward is linear in its seeds, so a batch or a tangent of them is one more run."""
    if peek_interpreter_stack() is not None:
        return _under_transform(backward, seeds)
    if batches := {_C.batch_of(seed) for seed in seeds if seed is not None} - {None}:
        return _on_batched_seeds(backward, seeds, *max(filter(None, batches)))
    if any(map(has_tangent, seeds)):
        return _on_dual_seeds(backward, seeds)
    seeds = _each(_plain, seeds)
    if not torch.is_grad_enabled():
        return backward(seeds)
    gradients: Gradients = _FirstDerivative.apply(backward, _C.result_of_running_node(), *seeds)
    return gradients


def _each(change: Callable[[Tensor], Any], tensors: Gradients) -> list[Any]:
    return [None if tensor is None else change(tensor) for tensor in tensors]


def _plain(seed: Tensor) -> Tensor:
    if seed.is_nested or dispatches_to_python(seed):
        return seed
    if type(seed) is not Tensor:
        seed = seed.as_subclass(Tensor)
    return seed.to_dense().resolve_conj().resolve_neg()


def _one_by_one(backward: Backward, batches: Gradients, size: int) -> Gradients:
    if size == 0:
        # Only a run can tell the gradients' shapes.
        once = run_on_any_seeds(backward, _each(lambda batch: batch.sum(0), batches))
        return _each(lambda gradient: gradient.expand(0, *gradient.shape), once)
    slices = _each(torch.unbind, batches)
    runs = [run_on_any_seeds(backward, [it and it[at] for it in slices]) for at in range(size)]
    return [None if runs[0][at] is None else _stack(runs, at) for at in range(len(runs[0]))]


def _stack(runs: Sequence[Any], at: int) -> Tensor:
    return torch.stack([gradients[at] for gradients in runs])


def _under_transform(backward: Backward, seeds: list[Any]) -> Gradients:
    transform = retrieve_current_functorch_interpreter()
    if not isinstance(transform, VmapInterpreter):
        raise RuntimeError(
            "of the transforms in torch.func, only vmap can run the backward of a compiled "
            "function. Move the transform inside the compiled function."
        )
    level, size = transform.level(), transform.batch_size()
    with transform.lower():
        batches = _each(lambda seed: remove_batch_dim(seed, level, size, 0), seeds)
        stacked = _one_by_one(backward, batches, size)
    return _each(lambda batch: add_batch_dim(batch, 0, level), stacked)


def _on_batched_seeds(backward: Backward, seeds: list[Any], level: int, size: int) -> Gradients:
    batches = _each(lambda seed: remove_legacy_batch_dim(seed, level, size, 0), seeds)
    stacked = _one_by_one(backward, batches, size)
    return _each(lambda batch: add_legacy_batch_dim(batch, 0, level), stacked)


def _on_dual_seeds(backward: Backward, seeds: list[Any]) -> Gradients:
    parts = _each(forward_ad.unpack_dual, seeds)
    primals = run_on_any_seeds(backward, [dual and dual.primal for dual in parts])
    tangents = run_on_any_seeds(backward, [dual and dual.tangent for dual in parts])
    return [
        primal if primal is None or tangent is None else forward_ad.make_dual(primal, tangent)
        for primal, tangent in zip(primals, tangents, strict=True)
    ]


class _FirstDerivative(torch.autograd.Function):
    """Raises if it is differentiated.

    It depends on all of forward's inputs, through the node's result. Otherwise `autograd.grad`
    would not come by here, and would leave the second derivative out.
    """

    @staticmethod
    def forward(ctx: Any, backward: Backward, _result: Tensor, *seeds: Any) -> Gradients:
        return tuple(backward(list(seeds)))

    @staticmethod
    def backward(ctx: Any, *_seeds: Any) -> None:
        raise RuntimeError(
            "a compiled function does not support double backward, unless it has the option "
            "double_backward=True and the gradient comes from its results"
        )

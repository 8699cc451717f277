"""Gradients that can be differentiated again.

AOTAutograd's backward reads saved tensors that have no history. So under `create_graph`, gradients
come from another graph, which takes forward's inputs and the seeds. It is compiled as any other,
with this same option, and so its own gradients can be differentiated too.
"""

import contextlib
import functools
import itertools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule

from thunder._torch.tensors import has_storage, storage_key
from thunder.backend.capture.lifetime import compile_with_own_entries
from thunder.importer.control import name_of, nodes_within

Call = Callable[..., Any]
_States = dict[torch.device, Tensor]

_numbers = itertools.count()


def _random_states(devices: Sequence[torch.device]) -> _States:
    return {
        each: torch.cuda.get_rng_state(each) if each.type == "cuda" else torch.get_rng_state()
        for each in devices
    }


def _restore(states: _States) -> None:
    for device, state in states.items():
        if device.type == "cuda":
            torch.cuda.set_rng_state(state, device)
        else:
            torch.set_rng_state(state)


@contextlib.contextmanager
def _drawing_from(states: _States) -> Iterator[None]:
    now = _random_states(list(states))
    _restore(states)
    try:
        yield
    finally:
        _restore(now)


def _needs_gradient(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _copies(values: Sequence[Any]) -> list[Any]:
    return [value.clone() if isinstance(value, Tensor) else value for value in values]


def _storages(values: Sequence[Any]) -> list[int]:
    return [storage_key(it) for it in values if isinstance(it, Tensor) and has_storage(it)]


def _are_apart(values: Sequence[Any]) -> bool:
    return len(set(storages := _storages(values))) == len(storages)


class _Gradients:
    """Those of one graph's inputs, as a compiled function of these and of the seeds."""

    def __init__(self, module: GraphModule, mutates: bool, backend: Call) -> None:
        self._module = module
        self._mutates = mutates
        self._backend = backend
        self._grad_mode = torch.is_grad_enabled()
        self._autocast = {
            kind: (torch.get_autocast_dtype(kind), torch.is_autocast_enabled(kind))
            for kind in ("cpu", "cuda")
        }

    @functools.cached_property
    def compiled(self) -> Call:
        for node in nodes_within(self._module):
            # Dynamo has traced its gradient already, in a way that drops the second derivative.
            if name_of(node.target) == "autograd_function_apply":
                raise RuntimeError(
                    "double_backward cannot differentiate twice through a torch.autograd.Function "
                    "in compiled code. Call it from a function under torch.compiler.disable.\n"
                    f"{node.stack_trace or ''}"
                )
        derive = self._derive

        @torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
        def gradients_of_graph(inputs: Sequence[Any], seeds: Sequence[Any]) -> Any:
            return derive(inputs, seeds)

        def gradients(inputs: Sequence[Any], seeds: Sequence[Any]) -> Any:
            return gradients_of_graph(inputs, seeds)

        # Dynamo counts recompilations, and finds what varies, by the code and its name.
        code = gradients.__code__.replace(co_name=f"gradients{next(_numbers)}")
        own = types.FunctionType(code, globals(), closure=gradients.__closure__)
        return compile_with_own_entries(self._backend, lambda it: torch.compile(own, backend=it))

    def _derive(self, inputs: Sequence[Any], seeds: Sequence[Any]) -> list[Tensor | None]:
        # One input may be a view of another, and must not get that one's gradient too.
        own = [value.view_as(value) if _needs_gradient(value) else value for value in inputs]
        with contextlib.ExitStack() as contexts:
            for kind, (dtype, is_enabled) in self._autocast.items():
                if is_enabled:
                    contexts.enter_context(torch.autocast(kind, dtype, cache_enabled=False))
            given = _copies(own) if self._mutates else own
            with torch.set_grad_enabled(self._grad_mode):
                results = self._module(*given)
        used = [at for at, seed in enumerate(seeds) if seed is not None]
        found = torch.autograd.grad(
            [results[at] for at in used],
            list(filter(_needs_gradient, own)),
            [seeds[at] for at in used],
            create_graph=True,
            allow_unused=True,
        )
        return list(found)


class _Either(torch.autograd.Function):
    """Hands the seeds on to the compiled backward, unless its results have to be differentiable."""

    @staticmethod
    def forward(
        ctx: Any, gradients: _Gradients | None, states: _States, count: int, *values: Any
    ) -> Any:
        """`gradients` is None if the copies of the inputs do not overlap as these did."""
        inputs, results = values[:count], values[count:]
        ctx.set_materialize_grads(False)
        ctx.gradients, ctx.states = gradients, states
        are_saved = [isinstance(it, Tensor) and not it.is_inference() for it in inputs]
        ctx.others = [None if saved else it for it, saved in zip(inputs, are_saved, strict=True)]
        ctx.save_for_backward(
            *(it if saved else None for it, saved in zip(inputs, are_saved, strict=True))
        )
        # Autograd refuses writes to a result that it gets back as it is. That is for the best only
        # where another result would see the write.
        are_apart = _are_apart(results)
        return tuple(it.detach() if are_apart and it is not None else it for it in results)

    @staticmethod
    @torch.compiler.disable  # type: ignore[untyped-decorator]
    def backward(ctx: Any, *seeds: Any) -> Any:
        if not torch.is_grad_enabled() or all(seed is None for seed in seeds):
            return None, None, None, *[None] * len(ctx.others), *seeds
        if ctx.gradients is None:
            raise RuntimeError(
                "double_backward cannot repeat a function that writes to an input while some of "
                "its inputs share memory. Pass clones."
            )
        pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
        inputs = [other if tensor is None else tensor for tensor, other in pairs]
        with (
            _drawing_from(ctx.states),
            torch.autocast("cpu", enabled=False),
            torch.autocast("cuda", enabled=False),
        ):
            found = iter(ctx.gradients.compiled(inputs, list(seeds)))
        gradients = [next(found) if _needs_gradient(value) else None for value in inputs]
        return None, None, None, *gradients, *[None] * len(seeds)


def differentiable(module: GraphModule, run: Call, mutates: bool, backend: Call) -> Call:
    """`run` computes `module`, and `backend` compiles further graphs as it was compiled."""
    gradients = _Gradients(module, mutates, backend)
    examples = (node.meta.get("example_value") for node in module.graph.nodes)
    gpus = {it.device for it in examples if isinstance(it, Tensor) and it.is_cuda}
    devices = [torch.device("cpu"), *gpus]

    def call(*runtime_args: Any) -> Any:
        with torch.enable_grad():
            inputs = _copies(runtime_args) if mutates else runtime_args
        states = _random_states(devices)
        results = run(*runtime_args)
        # A view of an input has autograd's own history.
        given = set(_storages(runtime_args))
        computed = [
            it if _needs_gradient(it) and given.isdisjoint(_storages([it])) else None
            for it in results
        ]
        again = gradients if not mutates or _are_apart(runtime_args) else None
        with torch.enable_grad():
            wrapped = _Either.apply(again, states, len(inputs), *inputs, *computed)
        return [own if new is None else new for own, new in zip(results, wrapped, strict=True)]

    return call

"""What saved scripts call."""

import importlib
import os
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import torch

from thunder._torch.aot import aot_config
from thunder._torch.dynamo import mark_static, maybe_mark_dynamic
from thunder._torch.trees import tree_leaves
from thunder.backend.extend import resolve_executors
from thunder.backend.graphs import CompiledGraph
from thunder.front.api import jit
from thunder.front.repro.script import BACKENDS
from thunder.front.repro.script import CPU_BACKENDS as CPU_BACKENDS
from thunder.importer import ImportedGraph
from thunder.tools.repro.comparison import (
    assert_close_to_eager,
    requiring_grad,
    run_forward_backward,
)

__all__ = [
    "TracedFunction",
    "assert_close_to_eager",
    "compile_ir",
    "compile_with",
    "graphed",
    "load_objects",
    "mark_dynamic",
    "missing",
    "run_forward_backward",
    "warm_step",
]

_TRANSFORMS = {
    "thunder-nvtxprofile": (
        "thunder.tools.dev_utils.nvtx_profile_transform",
        "NvtxProfileTransform",
    ),
    "thunder-cudagraph": ("thunder.front.transforms.cudagraph", "CUDAGraphTransform"),
}

_WARM_UP_CALLS = 5


def compile_with(backend: str, module: torch.nn.Module, settings: Mapping[str, Any]) -> Any:
    """`settings` are the keywords of `thunder.jit` that the original run had."""
    if backend not in BACKENDS:
        raise ValueError(f"BACKEND must be one of {', '.join(BACKENDS)}; got {backend!r}")
    if backend == "eager":
        return module
    if backend in ("torch.compile", "dynamo-eager"):
        dynamic = settings.get("cache") == "symbolic values" or bool(settings.get("dynamic"))
        name = "inductor" if backend == "torch.compile" else "eager"
        return torch.compile(module, backend=name, dynamic=dynamic)
    settings = dict(settings)
    if backend == "thunder-no-torch.compile":
        from thunder.backend.executors.torch_compile import TorchCompileExecutor

        executors = resolve_executors(settings.get("executors"))
        settings = {k: v for k, v in settings.items() if not k.startswith("torch_compile_")}
        settings["executors"] = [ex for ex in executors if not isinstance(ex, TorchCompileExecutor)]
    if backend in _TRANSFORMS:
        holder, name = _TRANSFORMS[backend]
        kind = getattr(importlib.import_module(holder), name)
        if not any(isinstance(each, kind) for each in settings.get("transforms", ())):
            settings["transforms"] = [*settings.get("transforms", ()), kind()]
    return jit(module.forward, **settings)


def compile_ir(text: str, executors: Sequence[str] | None = None) -> Callable[..., list[Any]]:
    """A graph's MLIR as a function of its inputs."""
    imported = ImportedGraph(text, {}, {})
    program = CompiledGraph("graph", imported, resolve_executors(executors)).compile()
    return lambda *inputs: program(list(inputs))


def graphed(fn: Callable[..., Any], samples: Sequence[Any]) -> Callable[..., Any]:
    """`torch.cuda.make_graphed_callables`, with the inputs that are not on a GPU held constant."""
    positions = [i for i, x in enumerate(samples) if isinstance(x, torch.Tensor) and x.is_cuda]

    def of_tensors(*tensors: torch.Tensor) -> Any:
        given = dict(zip(positions, tensors, strict=True))
        return fn(*(given.get(position, sample) for position, sample in enumerate(samples)))

    tensors = tuple(samples[position] for position in positions)
    replayed: Any = torch.cuda.make_graphed_callables(
        of_tensors, tensors, num_warmup_iters=_WARM_UP_CALLS, allow_unused_input=True
    )
    return lambda *inputs: replayed(*(inputs[position] for position in positions))


def mark_dynamic(inputs: Sequence[Any], dims: Mapping[int, Sequence[int]]) -> None:
    """Makes these dimensions of the inputs at these positions symbolic, and no others."""
    for position, tensor in enumerate(inputs):
        for dim in range(tensor.dim() if isinstance(tensor, torch.Tensor) else 0):
            if dim in dims.get(position, ()):
                maybe_mark_dynamic(tensor, dim)
            else:
                mark_static(tensor, dim)


def warm_step(fn: Callable[..., Any], inputs: Sequence[Any], step: str) -> Callable[[], None]:
    """A function that runs `fn`, or for the step "backward" only that, and waits for any GPU."""
    on_gpu = any(isinstance(x, torch.Tensor) and x.is_cuda for x in inputs)
    differentiable = requiring_grad(inputs)
    # Inductor would otherwise overwrite the saved tensors that the next backward needs. Whichever
    # step comes first compiles for both.
    with aot_config.patch(donated_buffer=False):
        results = fn(*inputs)
    roots = requiring_grad(tree_leaves(results)) if step == "backward" else []
    ones = [torch.ones_like(root) for root in roots]

    def run() -> None:
        if step != "backward":
            fn(*inputs)
        elif roots:
            torch.autograd.grad(roots, differentiable, ones, retain_graph=True, allow_unused=True)
        if on_gpu:
            torch.cuda.synchronize()

    for _ in range(_WARM_UP_CALLS):
        run()
    return run


def load_objects(path: os.PathLike[str]) -> list[Any]:
    with open(path, "rb") as file:
        _operators, objects = pickle.load(file)
    return list(objects)


def missing(what: str) -> NoReturn:
    raise NotImplementedError(
        f"Thunder could not save {what}; put code for it in this call's place"
    )


class TracedFunction(torch.autograd.Function):
    """A user's `autograd.Function`, from the two graphs that Dynamo has made of it."""

    @staticmethod
    def forward(ctx: Any, forward: Any, backward: Any, constant: Sequence[int], *args: Any) -> Any:
        outputs, saved = forward(*args)
        ctx.save_for_backward(*[x for x in saved if isinstance(x, torch.Tensor)])
        ctx.numbers = [None if isinstance(x, torch.Tensor) else x for x in saved]
        ctx.function = backward
        if constant:
            ctx.mark_non_differentiable(*[outputs[position] for position in constant])
        return outputs

    @staticmethod
    def backward(ctx: Any, *cotangents: Any) -> Any:
        tensors = list(ctx.saved_tensors)
        saved = [tensors.pop(0) if number is None else number for number in ctx.numbers]
        return None, None, None, *ctx.function(*cotangents, *saved)

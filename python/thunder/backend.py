"""The backend that `torch.compile(..., backend="thunder")` finds through its entry point."""

import difflib
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config as aot_config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext
from torch.fx import GraphModule

from thunder import _C
from thunder.capture import training
from thunder.capture.inputs import InputNames
from thunder.capture.overlap import guard_storage_sharing
from thunder.graphs import compile_imported
from thunder.importer import import_graph

_OPTIONS = ("executors",)
_DEFAULT_EXECUTORS = ("cpu",)

_AOT_SETTINGS = {
    # Eager's backward runs outside autocast, so an f32 island in forward gets f32 gradients.
    "backward_pass_autocast": "off",
    # That cache's key leaves out the backend, storage sharing and the values of floats.
    "force_autograd_cache": False,
}


def _executors_of(options: Mapping[str, Any]) -> tuple[str, ...]:
    executors = options.get("executors")
    if executors is None:
        return _DEFAULT_EXECUTORS
    known = _C.executors()
    if not isinstance(executors, list | tuple) or any(name not in known for name in executors):
        raise ValueError(
            f"executors must be a list of names from {', '.join(known)}; got {executors!r}"
        )
    return tuple(executors)


def _warn_of_unused(mode: str | None, options: Mapping[str, Any]) -> None:
    if mode is not None:
        warnings.warn(f"Thunder has no modes, and ignores {mode!r}", stacklevel=1)
    for name in options:
        if name not in _OPTIONS:
            [nearest] = difflib.get_close_matches(str(name), _OPTIONS, n=1, cutoff=0)
            warnings.warn(
                f"Thunder has no option {name!r}; the nearest is {nearest!r}", stacklevel=1
            )


class _GraphCompiler:
    """Compiles the graphs that AOTAutograd derives from one graph of Dynamo's."""

    def __init__(self, dynamo_graph: GraphModule, executors: Sequence[str]) -> None:
        self._names = InputNames(dynamo_graph)
        self._executors = executors
        self.mutates_inputs = False

    def forward(self, module: GraphModule, _inputs: Sequence[Any]) -> _C.Program:
        context = TracingContext.try_get()
        if context and (metadata := context.fw_metadata):
            self.mutates_inputs |= any(info.mutates_data for info in metadata.input_info)
            # We overwrite no saved tensor, and any other value here forbids `retain_graph=True`.
            metadata.bw_donated_idxs = []
        return self._compile(module, "computation")

    def backward(self, module: GraphModule, _inputs: Sequence[Any]) -> _C.Program:
        return self._compile(module, "backward_fn")

    def _compile(self, module: GraphModule, name: str) -> _C.Program:
        imported = import_graph(module, name, self._names.of(module))
        program = compile_imported(imported, name, self._executors)
        # On the instance, because AOTAutograd's wrappers copy only `__dict__`.
        program._boxed_call = True
        return program


def thunder_backend(
    module: GraphModule,
    inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`options={"executors": [...]}` lists executors by priority; PyTorch runs what they refuse."""
    _warn_of_unused(mode, options or {})
    executors = _executors_of(options or {})
    compiler = _GraphCompiler(module, executors)
    trains_fused = (
        "cpu" in executors
        and torch.is_grad_enabled()
        and any(isinstance(value, torch.Tensor) and value.requires_grad for value in inputs)
    )
    with aot_config.patch(_AOT_SETTINGS):
        compiled = aot_autograd(
            fw_compiler=compiler.forward,
            bw_compiler=compiler.backward,
            decompositions=training.DECOMPOSITIONS if trains_fused else None,
            partition_fn=(
                training.partition_for_fusion
                if trains_fused
                else min_cut_rematerialization_partition
            ),
            keep_inference_input_mutations=True,
        )(module, inputs)
    if compiler.mutates_inputs:
        guard_storage_sharing(module)
    return compiled

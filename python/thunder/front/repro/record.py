"""All that a script needs to know about one graph, noted as it starts to compile."""

import copy
import dataclasses
import functools
import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import GraphModule

from thunder.backend import gpu
from thunder.backend.cache.pickling import pickled
from thunder.backend.compile_options import CompileOptions
from thunder.backend.extend import Executor
from thunder.front.repro.inputs import traced_inputs, with_values
from thunder.front.repro.metadata import ExampleInputMetaData
from thunder.front.repro.module_source import GraphCopy
from thunder.front.repro.switches import changed_switches


@dataclass(frozen=True)
class Modes:
    """The state of PyTorch that changes what a graph compiles to."""

    grad: str
    autocast: Mapping[str, torch.dtype]
    threads: int
    default_dtype: torch.dtype
    is_deterministic: bool
    matmul_precision: str
    is_emulated: bool
    switches: Sequence[str] = ()

    @staticmethod
    def current() -> "Modes":
        grad = "enable_grad" if torch.is_grad_enabled() else "no_grad"
        devices = filter(torch.is_autocast_enabled, ("cpu", "cuda"))
        return Modes(
            "inference_mode" if torch.is_inference_mode_enabled() else grad,
            {device: torch.get_autocast_dtype(device) for device in devices},
            torch.get_num_threads(),
            torch.get_default_dtype(),
            torch.are_deterministic_algorithms_enabled(),
            torch.backends.cuda.matmul.fp32_precision,
            gpu.is_emulated(),
            changed_switches(),
        )


def settings_of(executors: Sequence[Executor], options: CompileOptions) -> dict[str, Any]:
    """As keywords of `thunder.jit`, without the options that are about reproducers."""
    settings: dict[str, Any] = {"executors": list(executors)}
    settings |= {"transforms": list(options.transforms)} if options.transforms else {}
    settings |= {"cache": options.cache} if options.cache else {}
    values = options.values.items()
    return settings | {name: value for name, value in values if not str(name).startswith("repro_")}


class GraphRecord:
    """`settings` are keywords of `thunder.jit`. It holds elements only with `keep_inputs`."""

    def __init__(
        self,
        module: GraphModule,
        values: Sequence[Any],
        settings: Mapping[str, Any],
        *,
        keep_inputs: bool = False,
    ) -> None:
        self.graph = GraphCopy.of(module)
        self._pickled_graph = b""
        self.modes = Modes.current()
        self.inputs = with_values(traced_inputs(module.graph), values, keep=keep_inputs)
        self.settings = dict(settings)
        self._keeps_inputs = keep_inputs

    @functools.cached_property
    def graph(self) -> GraphCopy:
        """In another process, it is loaded only for a script."""
        return pickle.loads(self._pickled_graph)  # type: ignore[no-any-return]

    def note_values(self, values: Sequence[Any]) -> None:
        """Describes the inputs of another call."""
        self.inputs = with_values(self.inputs, values, keep=self._keeps_inputs)

    def for_another_process(self) -> "GraphRecord":
        """Without the settings and the storages. `note_values` finds the latter again."""
        other = self.with_settings({})
        other._pickled_graph = pickled(vars(other).pop("graph"))
        other.inputs = [dataclasses.replace(each, storage=None) for each in self.inputs]
        return other

    def with_settings(self, settings: Mapping[str, Any]) -> "GraphRecord":
        other = copy.copy(self)
        other.settings = dict(settings)
        return other

    def with_measures(self, passed: Sequence[Any]) -> list[Any]:
        """The graph's own arguments, from those of a script's module."""
        remaining = iter(passed)
        values = [each.value if each.measures else next(remaining) for each in self.inputs]
        return [
            torch.tensor(value, dtype=torch.float64) if each.is_boxed_float else value
            for each, value in zip(self.inputs, values, strict=True)
        ]

    @property
    def tensors(self) -> list[ExampleInputMetaData]:
        return [each.value for each in self.inputs if isinstance(each.value, ExampleInputMetaData)]

    @property
    def uses_cuda(self) -> bool:
        return any(tensor.device.type == "cuda" for tensor in self.tensors)

    @property
    def is_training(self) -> bool:
        return self.modes.grad == "enable_grad" and any(x.requires_grad for x in self.tensors)

    @property
    def is_dynamic(self) -> bool:
        return any(each.is_symbolic for each in self.inputs)

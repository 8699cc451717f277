"""What `ThunderCompiler` records about each graph."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake
from torch.fx import GraphModule


class CompilerType(enum.Enum):
    THUNDER = enum.auto()
    TORCH_INDUCTOR = enum.auto()


@dataclass(frozen=True)
class CompiledFunction:
    compiled_fn: Callable[..., Any]
    compiler: CompilerType


class SplitReasonType(enum.Enum):
    """Only the first occurs, since Thunder takes any operator. Scripts may name the others."""

    UNSUPPORTED_NODE = enum.auto()
    MISSING_OP_SUPPORT = enum.auto()
    EXCEPTION_PROXY_THUNDER_OP = enum.auto()
    EXCEPTION_META_THUNDER_OP = enum.auto()


@dataclass(frozen=True)
class SplitReason:
    reason_type: SplitReasonType
    info: str | None
    exception: str | None = None


@dataclass(frozen=True)
class ExampleInputMetaData:
    """A tensor without its elements. The range of values is None where they were not known."""

    requires_grad: bool
    layout: torch.layout
    device: torch.device
    dtype: torch.dtype
    shape: tuple[int, ...]
    storage_shape: tuple[int, ...]
    strides: tuple[int, ...]
    is_contiguous: bool
    _storage_offset: int
    min_val: float | None = None
    max_val: float | None = None

    def stride(self) -> tuple[int, ...]:
        return self.strides

    def storage_offset(self) -> int:
        return self._storage_offset


@dataclass(frozen=True)
class SubgraphInfo:
    """The submodules of the split graphs are named `thunder_<k>` and `inductor_<k>`."""

    original_graph_module: GraphModule
    original_split_graph_module: GraphModule
    # The same, with compiled functions in place of its submodules.
    split_graph_module: GraphModule
    thunder_compiled_fns: list[Callable[..., Any]]
    thunder_compiled_fns_example_inputs: list[list[Any]]
    submodule_to_compiled_functions: dict[GraphModule, CompiledFunction]
    split_reasons: list[SplitReason]


def _concrete(number: Any) -> Any:
    """Its value in the call that is being compiled, which adds no guard."""
    is_symbolic = isinstance(number, torch.SymInt | torch.SymFloat | torch.SymBool)
    return number.node.hint if is_symbolic else number


def _value_range(tensor: torch.Tensor) -> tuple[float, float] | tuple[None, None]:
    is_readable = type(tensor) in (torch.Tensor, torch.nn.Parameter) and not tensor.is_meta
    if not is_readable or is_fake(tensor) or tensor.numel() == 0:
        return None, None
    try:
        low, high = torch.aminmax(tensor.detach())
        return low.item(), high.item()
    except RuntimeError:  # Complex, 8-bit float and wide unsigned values have no such kernel.
        return None, None


def describe_example_input(value: object) -> Any:
    """Metadata for a strided tensor, a number for a number, and None for anything else."""
    if isinstance(value, int | float | torch.SymInt | torch.SymFloat | torch.SymBool):
        return _concrete(value)
    if not isinstance(value, torch.Tensor) or value.layout is not torch.strided or value.is_nested:
        return None
    shape = tuple(map(_concrete, value.shape))
    strides = tuple(map(_concrete, value.stride()))
    offset = _concrete(value.storage_offset())
    if None in (*shape, *strides, offset):
        return None
    layout = torch.empty_strided(shape, strides, dtype=torch.uint8, device="meta")
    return ExampleInputMetaData(
        value.requires_grad,
        value.layout,
        value.device,
        value.dtype,
        shape,
        (offset + layout.untyped_storage().nbytes(),),
        strides,
        layout.is_contiguous(),
        offset,
        *_value_range(value),
    )

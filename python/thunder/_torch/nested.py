"""Tracing a piece of a graph while AOTAutograd is tracing the whole."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch._dispatch.python import enable_python_dispatcher, no_python_dispatcher
from torch._functorch._aot_autograd.functional_utils import (
    from_fun,
    has_data_mutation,
    to_fun,
)
from torch._functorch._aot_autograd.logging_utils import setup_stacktrace_preservation_hooks
from torch._functorch._aot_autograd.utils import copy_fwd_metadata_to_bw_nodes
from torch._ops import HigherOrderOperator
from torch._subclasses.fake_tensor import FakeTensor, in_kernel_invocation_manager
from torch._subclasses.functional_tensor import FunctionalTensorMode
from torch.fx import Graph, Node, traceback
from torch.fx.experimental.proxy_tensor import get_proxy_mode, make_fx
from torch.fx.experimental.symbolic_shapes import PropagateUnbackedSymInts
from torch.overrides import _pop_mode_temporarily
from torch.utils._python_dispatch import _disable_current_modes


@contextlib.contextmanager
def running_nodes_with(run: Callable[[Any, Node, Callable[[], Any]], Any]) -> Iterator[None]:
    """`run` gets AOTAutograd's interpreter, a node, and what would run that node."""
    plain = PropagateUnbackedSymInts.run_node

    def run_node(interpreter: Any, node: Node) -> Any:
        return run(interpreter, node, lambda: plain(interpreter, node))

    with mock.patch.object(PropagateUnbackedSymInts, "run_node", run_node):
        yield


@contextlib.contextmanager
def apart(fake_mode: Any) -> Iterator[None]:
    """Hides from the running trace what happens meanwhile."""
    with contextlib.ExitStack() as stack:
        for _ in range(torch._C._len_torch_function_stack()):
            stack.enter_context(_pop_mode_temporarily())
        stack.enter_context(_disable_current_modes())
        stack.enter_context(mock.patch.object(traceback, "current_meta", {}))
        stack.enter_context(fake_mode)
        stack.enter_context(enable_python_dispatcher())
        yield


@contextlib.contextmanager
def functional() -> Iterator[Callable[[], bool]]:
    """Gives what tells whether an operator with an effect has run."""
    with FunctionalTensorMode(_allow_token_discovery=True) as mode:
        yield lambda: bool(mode._tokens)


def traced_graph() -> Graph:
    mode: Any = get_proxy_mode()
    return mode.tracer.graph  # type: ignore[no-any-return]


@contextlib.contextmanager
def making_fakes(fake_mode: Any) -> Iterator[Callable[[Tensor, Tensor | None], Tensor]]:
    """Gives what makes a tensor like its first argument, on the storage of the second or a new one.

    It goes around the fake mode's dispatch, which takes ten times as long.
    """

    def fake_like(like: Tensor, base: Tensor | None) -> Tensor:
        sizes, strides, offset = like.shape, like.stride(), like.storage_offset()
        with in_kernel_invocation_manager(fake_mode):
            meta = base
            if meta is None:
                meta = torch.empty_strided(sizes, strides, dtype=like.dtype, device="meta")
            if base is not None or not (isinstance(offset, int) and offset == 0):
                meta = meta.as_strided(sizes, strides, offset)
        return FakeTensor(fake_mode, meta, like.device)

    with _disable_current_modes(), no_python_dispatcher(), torch.no_grad():
        yield fake_like


def was_written(tensors: Sequence[Tensor]) -> bool:
    return any(map(has_data_mutation, tensors))


def writes_so_far(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version

"""What has to be settled about attention before AOTAutograd traces it.

PyTorch chooses its kernel for CUDA then, which is too early for executors to claim. And the CPU's
own kernel needs to know which sizes are equal.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.nn.attention import SDPBackend

from thunder._torch.attention import enabled_kernels, preferring, traced_sdpa_kernel
from thunder.backend.extend import get_default_executors
from thunder.importer.control import name_of, nodes_within

_FLASH, _EFFICIENT = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION
_CUDNN, _MATH = SDPBackend.CUDNN_ATTENTION, SDPBackend.MATH

_KERNELS = {"sdpa": (_FLASH, _EFFICIENT), "cudnn": (_CUDNN,)}
# PyTorch starts with the first order, and changes to the second on GPUs where cuDNN is faster.
_PYTORCH_ORDERS = ([_FLASH, _EFFICIENT, _MATH, _CUDNN], [_CUDNN, _FLASH, _EFFICIENT, _MATH])


def _user_has_chosen(module: GraphModule) -> bool:
    """By `sdpa_kernel` around the compiled function or within it, or by PyTorch's flags."""
    enabled = enabled_kernels()
    if [backend for backend in enabled if backend in _PYTORCH_ORDERS[0]] not in _PYTORCH_ORDERS:
        return True
    return any(node.target is traced_sdpa_kernel for node in nodes_within(module))


def _is_default_list(executors: Sequence[str]) -> bool:
    """That list leaves the choice to PyTorch, so that results and dropout match eager."""
    defaults = [executor.name for executor in get_default_executors()]
    return list(executors[: len(defaults)]) == defaults


def attention_priority(
    module: GraphModule, executors: Sequence[str]
) -> contextlib.AbstractContextManager[None]:
    """Puts the executors' kernels first."""
    preferred = [kernel for name in executors for kernel in _KERNELS.get(name, ())]
    if not preferred or _is_default_list(executors) or _user_has_chosen(module):
        return contextlib.nullcontext()
    return preferring(preferred)


def _examples_of_attention(node: Node) -> list[torch.Tensor]:
    """The query, key and value of attention on the CPU. Empty for any other node."""
    is_sdpa = node.target is torch.nn.functional.scaled_dot_product_attention
    if not (is_sdpa or name_of(node.target) == "flex_attention"):
        return []
    names = ("query", "key", "value")
    given = dict(zip(names, node.args, strict=False)) | dict(node.kwargs)
    found: list[Any] = [getattr(given.get(name), "meta", {}).get("example_value") for name in names]
    fits = all(
        isinstance(x, torch.Tensor) and x.is_cpu and x.ndim == 4 and not x.is_nested for x in found
    )
    return found if fits and not free_unbacked_symbols(found) else []


def guard_sizes_of_attention(module: GraphModule) -> None:
    """Sizes that have to agree may have symbols of their own. A guard on them makes them one."""
    for node in nodes_within(module):
        if found := _examples_of_attention(node):
            query, key, value = (x.shape for x in found)
            heads = [
                each.node.hint if isinstance(each, torch.SymInt) else each
                for each in (query[1], key[1])
            ]
            pairs = [*zip(key[:3], value[:3], strict=True), (query[3], key[3])]
            pairs += [(query[0], key[0]), (query[1], heads[0] // max(heads[1], 1) * key[1])]
            for one, other in pairs:
                bool(one == other)

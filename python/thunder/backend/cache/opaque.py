"""Finds code that tracing runs and a key cannot describe.

Dynamo's graph only names what it calls. For PyTorch's own code, the version says the rest.
"""

import os

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_aggregate

from thunder._torch.aot_cache import has_checkpoint_policy, is_described_by_key
from thunder._torch.modes import count_function_modes
from thunder._torch.operators import OpOverload, OpOverloadPacket, users_kernels_are_traced
from thunder.importer.control import nodes_within

_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_VERSIONED_MODULES = ("torch", "builtins", "_operator", "math")


def _is_versioned(function: object) -> bool:
    if isinstance(function, OpOverload | OpOverloadPacket):
        return str(function).partition(".")[0] in ("aten", "prims", "thunder")
    # `functools.wraps` gives a user's function the name and the module of PyTorch's.
    if code := getattr(function, "__code__", None):
        return bool(code.co_filename.startswith(_TORCH_FOLDER))
    module = getattr(getattr(function, "__objclass__", function), "__module__", None) or ""
    return module.partition(".")[0] in _VERSIONED_MODULES


def _functions_of(node: Node) -> list[object]:
    leaves: list[object] = []
    map_aggregate((node.args, node.kwargs), leaves.append)
    functions: list[object] = list(filter(callable, leaves))
    if node.op == "call_function":
        functions.append(node.target)
    elif node.op == "call_method":
        functions.append(getattr(torch.Tensor, str(node.target), None))
    return functions


def calls_users_code(node: Node) -> bool:
    """Such as an `allow_in_graph` function, or the gradient of a custom operator."""
    if node.op == "call_module":
        return not _names_a_subgraph(node)
    return not all(map(_is_versioned, _functions_of(node)))


def _names_a_subgraph(node: Node) -> bool:
    return isinstance(getattr(node.graph.owning_module, str(node.target), None), GraphModule)


def _why_opaque(node: Node) -> str | None:
    # PyTorch's key has a constant tensor's type, and not its elements.
    if node.op == "get_attr":
        return None if _names_a_subgraph(node) else f"it holds the constant {node.target}"
    if not calls_users_code(node) and is_described_by_key(node):
        return None
    name = getattr(node.target, "__name__", node.target)
    return f"it calls {name}, whose code the cache cannot watch"


def why_opaque(module: GraphModule) -> str | None:
    """What tracing this graph depends on beyond its text, its inputs and the settings."""
    if any(map(has_checkpoint_policy, module.modules())):
        return "a checkpoint has a policy"
    if users_kernels_are_traced():
        return "an operator of ATen's has a kernel from torch.library"
    if count_function_modes():
        return "a TorchFunctionMode is on"
    return next(filter(None, map(_why_opaque, nodes_within(module))), None)

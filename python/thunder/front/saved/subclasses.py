"""Weights that wrap plain tensors, as torchao's do. A program takes what they wrap."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor
from torch.fx import Node

from thunder._torch.tensors import is_traceable_wrapper_subclass


def _inner_tensors(wrapper: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for name in wrapper.__tensor_flatten__()[0]:
        if is_traceable_wrapper_subclass(inner := getattr(wrapper, name)):
            yield from _inner_tensors(inner, f"{prefix}{name}.")
        else:
            yield prefix + name, inner


def _wrapped_like(wrapper: Any, tensors: Iterator[Tensor]) -> Any:
    if not is_traceable_wrapper_subclass(wrapper):
        return next(tensors)
    names, context = wrapper.__tensor_flatten__()
    inner = {name: _wrapped_like(getattr(wrapper, name), tensors) for name in names}
    return type(wrapper).__tensor_unflatten__(inner, context, wrapper.size(), wrapper.stride())


def unwrap(placeholder: Node, weight: Any) -> list[tuple[Node, str, Tensor]]:
    """Replaces it by one for each inner tensor, which comes with its path in `weight`.

    The graph wraps these again, and so its next tracing sees what the wrapper does with them.
    """

    def wrap(*tensors: Tensor) -> Any:
        return _wrapped_like(weight, iter(tensors))

    graph, found = placeholder.graph, []
    traced = dict(_inner_tensors(placeholder.meta["val"]))
    for path, tensor in _inner_tensors(weight):
        with graph.inserting_before(placeholder):
            inner = graph.placeholder(f"{placeholder.name}_{path.replace('.', '_')}")
        inner.target, inner.meta["val"] = inner.name, traced[path]
        found.append((inner, path, tensor.detach()))
    with graph.inserting_after(graph.find_nodes(op="placeholder")[-1]):
        placeholder.replace_all_uses_with(
            graph.call_function(wrap, tuple(inner for inner, _, _ in found))
        )
    graph.erase_node(placeholder)
    return found

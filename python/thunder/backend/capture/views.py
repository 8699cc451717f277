"""Makes results that are views of one tensor known to autograd as such.

AOTAutograd does so only for those that need a gradient. The others may come to need one, when the
caller copies an activation into a slice of a buffer.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from thunder import _C
from thunder._torch.fakes import FakeTensor
from thunder._torch.tensors import base_of


def _example(node: object) -> Any:
    return node.meta.get("example_value") if isinstance(node, Node) else None


def _base(tensor: Tensor) -> Tensor:
    return tensor if (base := base_of(tensor)) is None else base


def _families(module: GraphModule) -> list[list[int]]:
    """The positions of the results that have one base, if that is new and needs no gradient."""
    inputs = map(_example, module.graph.find_nodes(op="placeholder"))
    given = {id(_base(each)) for each in inputs if isinstance(each, Tensor)}
    results: Any = module.graph.output_node().args[0]
    families: dict[int, list[int]] = {}
    for at, result in enumerate(map(_example, results if isinstance(results, Sequence) else ())):
        if type(result) is not FakeTensor or result.layout is not torch.strided:
            continue
        base = _base(result)
        is_inexact = result.is_floating_point() or result.is_complex()
        is_plain = result.dtype == base.dtype and not (result.is_conj() or result.is_neg())
        if is_inexact and is_plain and not base.requires_grad and id(base) not in given:
            families.setdefault(id(base), []).append(at)
    return [family for family in families.values() if len(family) > 1]


def has_related_views(module: GraphModule) -> bool:
    return torch.is_grad_enabled() and bool(_families(module))


def with_related_views(module: GraphModule, run: Callable[..., Any]) -> Callable[..., Any]:
    """`run` gives the results of `module`."""
    families = _families(module) if torch.is_grad_enabled() else []
    if not families:
        return run
    examples: Any = module.graph.output_node().args[0]
    bases = [
        next((at for at in family if base_of(_example(examples[at])) is None), None)
        for family in families
    ]

    def call(*runtime_args: Any) -> Any:
        results = list(run(*runtime_args))
        for family, position in zip(families, bases, strict=True):
            base = _whole_storage(results[family[0]]) if position is None else results[position]
            for at in family:
                if (view := results[at]) is not base:
                    results[at] = base.as_strided(view.shape, view.stride(), view.storage_offset())
        return results

    return call


def _whole_storage(view: Tensor) -> Tensor:
    whole: Tensor = _C.with_version_of(view.new_empty(0).set_(view.untyped_storage()), view)
    return whole

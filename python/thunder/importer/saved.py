"""The tensors that a backward graph gets from forward."""

import math
from dataclasses import dataclass

import torch
from torch.fx import GraphModule

from thunder._torch.descriptors import AOTInput, BackwardTokenAOTInput, TangentAOTInput
from thunder.importer.locations import last_frame
from thunder.importer.types import is_plain_tensor
from thunder.importer.values import leaves


@dataclass(frozen=True)
class SavedTensor:
    # Among the inputs of backward.
    position: int
    # Symbolic sizes have the values of the first call, and those that come from data are 1.
    shape: tuple[int, ...]
    dtype: torch.dtype
    # Whether it is an input of forward too, such as a weight.
    is_input: bool
    # The file, the number and the text of the line that made it.
    source: tuple[str, int, str] | None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _typical(size: int | torch.SymInt) -> int:
    hint = size.node.hint if isinstance(size, torch.SymInt) else size
    return 1 if hint is None else int(hint)


def saved_tensors_of(backward: GraphModule) -> tuple[SavedTensor, ...]:
    return tuple(
        SavedTensor(
            position,
            tuple(map(_typical, example.shape)),
            example.dtype,
            isinstance(node.meta.get("desc"), AOTInput),
            last_frame(node.meta.get("stack_trace") or ""),
        )
        for position, node in enumerate(backward.graph.find_nodes(op="placeholder"))
        if is_plain_tensor(example := node.meta.get("val"))
        and not isinstance(node.meta.get("desc"), TangentAOTInput)
    )


def saved_positions(module: GraphModule, *, is_backward: bool) -> tuple[int, ...]:
    """Of the saved tensors among a backward's inputs or a forward's results, sorted by name."""
    if is_backward:
        nodes = module.graph.find_nodes(op="placeholder")
        found = {each.position: nodes[each.position] for each in saved_tensors_of(module)}
        found = {
            at: x
            for at, x in found.items()
            if not isinstance(x.meta.get("desc"), BackwardTokenAOTInput)
        }
    else:
        end = module.graph.output_node()
        results = enumerate(zip(leaves(end.args), end.meta.get("desc", ()), strict=False))
        found = {
            at: node
            for at, (node, description) in results
            if type(description).__name__.startswith("SavedForBackwards")
            and is_plain_tensor(node.meta.get("val"))
        }
    return tuple(sorted(found, key=lambda at: found[at].name))

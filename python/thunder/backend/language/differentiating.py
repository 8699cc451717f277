"""Gradients as results of a function that is being compiled."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from thunder._torch.trees import tree_flatten, tree_leaves, tree_unflatten

_Function = Callable[..., Any]


def _is_inexact(value: object) -> bool:
    return isinstance(value, torch.Tensor) and (value.is_floating_point() or value.is_complex())


def _pull_back(
    function: _Function, primals: Sequence[Any], kwargs: Mapping[str, Any], cotangents: Any
) -> tuple[Any, Any]:
    """Without `cotangents`, they are all ones."""
    inputs, structure = tree_flatten(tuple(primals))
    positions = [at for at, leaf in enumerate(inputs) if _is_inexact(leaf)]
    if not positions:
        raise ValueError("a gradient needs an argument that is a tensor of floats")
    others: list[Any] = []

    def flat(*tensors: torch.Tensor) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        given = dict(zip(positions, tensors, strict=True))
        leaves = [given.get(at, leaf) for at, leaf in enumerate(inputs)]
        results, nest = tree_flatten(function(*tree_unflatten(leaves, structure), **kwargs))
        others.extend([nest, *(None if isinstance(x, torch.Tensor) else x for x in results)])
        others.append([(isinstance(x, torch.Tensor), _is_inexact(x)) for x in results])
        exact = [x for x in results if isinstance(x, torch.Tensor) and not _is_inexact(x)]
        return [x for x in results if _is_inexact(x)], exact

    roots, pull, exact = torch.func.vjp(flat, *[inputs[at] for at in positions], has_aux=True)  # type: ignore[misc]
    nest, *constants, kinds = others
    if cotangents is None:
        seeds = [torch.ones_like(root) for root in roots]
    else:
        seeds = tree_leaves(cotangents)
        if len(seeds) == len(kinds):
            seeds = [seed for seed, kind in zip(seeds, kinds, strict=True) if kind[1]]
        if len(seeds) != len(roots):
            raise ValueError(f"vjp got {len(seeds)} cotangents for {len(roots)} results")
    gradients = dict(zip(positions, pull(seeds), strict=True))
    roots, exact = list(roots), list(exact)
    results = [
        roots.pop(0) if is_inexact else exact.pop(0) if is_tensor else constant
        for (is_tensor, is_inexact), constant in zip(kinds, constants, strict=True)
    ]
    by_input = [gradients.get(at) for at in range(len(inputs))]
    return tree_unflatten(results, nest), tree_unflatten(by_input, structure)


def vjp(function: _Function) -> _Function:
    """`vjp(f)(primals, cotangents)` gives the results of `f(*primals)`, and the gradients.

    Those are nested as `primals` are, with None for what is no tensor of floats.
    """

    def results_and_gradients(primals: Sequence[Any], cotangents: Any, **kwargs: Any) -> Any:
        if not isinstance(primals, tuple | list):
            raise TypeError("vjp takes the function's arguments as a tuple")
        return _pull_back(function, primals, kwargs, [cotangents])

    return results_and_gradients


def value_and_grad(function: _Function) -> _Function:
    """As `vjp` with cotangents that are all ones, for a call with the function's own arguments."""

    def results_and_gradients(*args: Any, **kwargs: Any) -> Any:
        return _pull_back(function, args, kwargs, None)

    return results_and_gradients

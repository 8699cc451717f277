"""Calls programs without AOTAutograd's wrappers, for the graphs where those have nothing to do.

The wrappers cost tens of microseconds, and far more once a kernel has pushed them out of the cache.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import GraphModule

from thunder._torch.aot_wrappers import PlainConvention, mark_dynamic_dims
from thunder._torch.autograd import dual_level
from thunder.backend.capture.tangents import Tangents
from thunder.backend.capture.views import with_related_views

Call = Callable[..., Any]


def entry_point(module: GraphModule | None, run: Call, convention: PlainConvention | None) -> Call:
    """What Dynamo calls for `module`. `convention` is the work that `run` leaves undone.

    A graph from the disk cache has no `module`, and is guarded against the calls that need it.
    """
    mutated, dynamic = (convention.mutated, convention.dynamic) if convention else ((), ())
    run, tangents = (with_related_views(module, run), Tangents(module)) if module else (run, None)

    def call(*runtime_args: Any) -> Any:
        if dual_level() >= 0 and tangents and tangents.occur(runtime_args):
            return tangents.run(*runtime_args)
        if mutated:
            torch.autograd.graph.increment_version([runtime_args[at] for at in mutated])
        outputs = run(*runtime_args)
        for at, dims in dynamic:
            mark_dynamic_dims(outputs[at], dims)
        return outputs

    return call

"""Compiles a graph of Dynamo's again from what its tracing has left, without the graph."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch.fx import GraphModule

from thunder._torch.aot_cache import has_effect_tokens
from thunder._torch.stored_guards import NotStorable
from thunder.backend.cache.tracing import GraphCode, Traced, loaded_wrappers
from thunder.backend.capture import direct, streams
from thunder.backend.capture.node import extended_nodes
from thunder.backend.capture.views import has_related_views
from thunder.backend.compiler import GraphCompiler, direct_call


@dataclass(frozen=True)
class StoredGraph:
    """A forward graph that needs no wrappers, or else an entry of AOTAutograd's cache."""

    traced: Traced | bytes

    @staticmethod
    def of(compiler: GraphCompiler[Any], module: GraphModule) -> "StoredGraph":
        if streams.are_used(module):
            raise NotStorable("it uses streams")
        if has_related_views(module):
            raise NotStorable("its results are views of one another")
        forward, entry = compiler.traced_forward, compiler.cache_entry
        if not forward or forward.imported.callbacks:
            raise NotStorable("its graph calls Python")
        if forward.convention and not forward.convention.trains:
            return StoredGraph(forward)
        result = entry and entry()
        if not result or has_effect_tokens(content := pickle.dumps(result)):
            raise NotStorable("its graph is not cached")
        return StoredGraph(content)

    def compiled(self, compiler: GraphCompiler[Any]) -> Callable[..., Any]:
        """The compiler must have its reporter. Forward-mode derivatives need the graph itself."""
        wrapped: Any = None
        codes: list[GraphCode] = []
        with extended_nodes(lambda: any(code.traced.convention for code in codes)) as nodes:
            if isinstance(self.traced, Traced):
                codes.append(GraphCode(self.traced))
            else:
                wrapped = loaded_wrappers(self.traced, codes)
        forward = next(code for code in codes if not code.traced.is_backward)
        with compiler.reporter.compiling():
            compiler.build_all(codes)
        convention = forward.traced.convention
        run = convention and direct_call(convention, forward, nodes, wrapped)
        return direct.entry_point(None, run or wrapped, convention if run else None)

"""A trace as a Graphviz graph."""

import itertools
from typing import Any

from thunder.backend.language.proxies import TensorProxy
from thunder.backend.traces.symbol import BoundSymbol, Proxy
from thunder.backend.traces.trace import TraceCtx

_EXECUTOR_COLOURS = {
    "cpu": "lightblue",
    "nvvm": "palegreen",
    "python": "wheat",
    "torch": "lightsalmon",
    "torchcompile": "plum",
}
_SPARE_COLOURS = ("khaki", "aquamarine", "pink", "lavender", "tan")


def make_trace_dot(trace: TraceCtx, show_metadata: bool = False) -> Any:
    """A `graphviz.Digraph` of the data flow, with each region as a box in its executor's colour.

    `show_metadata` adds each tensor's shape and dtype to its edges.
    """
    try:
        import graphviz
    except ImportError as error:
        raise ImportError("make_trace_dot needs graphviz: pip install graphviz") from error
    dot = graphviz.Digraph(trace.name, node_attr={"shape": "box", "style": "filled"})
    drawing = _Drawing(graphviz.escape, show_metadata)
    for bsym in trace.bound_symbols:
        if bsym.sym.name != "python_del":
            drawing.add(dot, bsym)
    for tail, head, label in drawing.edges:
        dot.edge(tail, head, label)
    return dot


class _Drawing:
    def __init__(self, escape: Any, show_metadata: bool) -> None:
        # They go into the outermost graph, since an edge draws both its ends into its cluster.
        self.edges: list[tuple[str, str, str]] = []
        self._escape = escape
        self._show_metadata = show_metadata
        self._producers: dict[Proxy, str] = {}
        self._numbers = itertools.count()
        self._colours = dict(_EXECUTOR_COLOURS)
        self._spare_colours = itertools.cycle(_SPARE_COLOURS)

    def add(self, dot: Any, bsym: BoundSymbol) -> None:
        if not bsym.sym.is_fusion:
            self._connect(bsym, self._add_node(dot, bsym, self._colour(bsym)))
            return
        with dot.subgraph(name=f"cluster_{next(self._numbers)}") as box:
            box.attr(
                label=self._escape(bsym.sym.name), style="filled", fillcolor=self._colour(bsym)
            )
            for member in bsym.subsymbols:
                self._connect(member, self._add_node(box, member, "white"))

    def _add_node(self, dot: Any, bsym: BoundSymbol, colour: str) -> str:
        node = f"n{next(self._numbers)}"
        if bsym.sym.name == "unpack_trivial":
            label, shape = str(bsym.flat_proxy_outs[0].name), "ellipse"
        elif bsym.sym.name == "python_return":
            label, shape = "return", "ellipse"
        else:
            label, shape = bsym.sym.name, None
        dot.node(node, self._escape(label), shape=shape, fillcolor=colour)
        return node

    def _connect(self, bsym: BoundSymbol, node: str) -> None:
        for value in dict.fromkeys(bsym.flat_proxy_args):
            if value in self._producers:
                self.edges.append((self._producers[value], node, self._describe(value)))
        self._producers.update(dict.fromkeys(bsym.flat_proxy_outs, node))

    def _describe(self, value: Proxy) -> str:
        text = str(value.name)
        if self._show_metadata and isinstance(value, TensorProxy):
            dtype = str(value.dtype).removeprefix("torch.")
            text += f": {dtype}[{', '.join(map(str, value.shape))}]"
        return self._escape(text)  # type: ignore[no-any-return]

    def _colour(self, bsym: BoundSymbol) -> str:
        if bsym.sym.executor is None:
            return "white"
        name = bsym.sym.executor.name
        if name not in self._colours:
            self._colours[name] = next(self._spare_colours)
        return self._colours[name]

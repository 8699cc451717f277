"""Dynamo's tracer from within: a hook around each frame, and how it chooses symbols.

A patch lasts while one frame is traced, and Dynamo's lock keeps the others out.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

import torch
from torch._dynamo import config, eval_frame
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch._dynamo.variables import builder
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

# It is given the tracer of a frame, and gives the context in which that runs.
Surround = Callable[[Any], AbstractContextManager[object]]


def around_each_frame(surround: Surround) -> None:
    """Dynamo's own callbacks do not see the tracer, and `torch.compiler.reset` drops them."""
    run = InstructionTranslator.run

    @functools.wraps(run)
    def surrounded(tracer: Any) -> None:
        with surround(tracer):
            run(tracer)

    InstructionTranslator.run = surrounded  # type: ignore[method-assign,assignment]


@contextlib.contextmanager
def floats_fixed_at_first(is_chosen: Callable[[str], bool]) -> Iterator[None]:
    """A float whose source is chosen is a constant, until a call brings another value."""
    wrap = builder.VariableBuilder.wrap_symfloat

    def wrap_float(self: Any, value: float) -> Any:
        fixed = {"assume_static_by_default": True} if is_chosen(self.source.name) else {}
        with config.patch(fixed):
            return wrap(self, value)

    with mock.patch.object(builder.VariableBuilder, "wrap_symfloat", wrap_float):
        yield


@contextlib.contextmanager
def sizes_chosen_by(choose: Callable[[str, torch.Tensor], Sequence[str | None]]) -> Iterator[None]:
    """`choose` gets an input's source, and may name its dimensions.

    Equal sizes of one name share a symbol, and a size without a name starts as a constant.
    """
    automatic = builder._automatic_dynamic
    # The table in which Dynamo will note the first such size's symbol, and its key there.
    firsts: dict[tuple[str, int], tuple[dict[str, Any], str]] = {}

    def chosen(tensor: torch.Tensor, tracer: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        context: Any = automatic(tensor, tracer, source, *args, **kwargs)
        for dim, name in enumerate(choose(source.name, tensor)):
            if name is None:
                if context.dynamic_sizes[dim] is DimDynamic.DUCK:
                    context.dynamic_sizes[dim] = DimDynamic.STATIC
            elif context.dynamic_sizes[dim] in (DimDynamic.DUCK, DimDynamic.DYNAMIC):
                tables = context.shape_env_to_source_to_symbol_cache
                table = tables.setdefault(id(tracer.output.shape_env), {})
                key = f"{source.name}.size()[{dim}]"
                theirs, their_key = firsts.setdefault((name, tensor.size(dim)), (table, key))
                if their_key in theirs:
                    table.setdefault(key, theirs[their_key])
        return context

    with mock.patch.object(builder, "_automatic_dynamic", chosen):
        yield


@contextlib.contextmanager
def integers_named_by(name_of: Callable[[str], str | None]) -> Iterator[None]:
    """Equal integers share a symbol if their sources get the same name."""
    create = ShapeEnv.create_unspecified_symbol
    symbols: dict[tuple[object, ...], Any] = {}

    def shared(shapes: ShapeEnv, value: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
        if type(value) is not int or (name := name_of(source.name)) is None:
            return create(shapes, value, source, *args, **kwargs)
        if (key := (id(shapes), name, value)) not in symbols:
            symbols[key] = create(shapes, value, source, *args, **kwargs)
        return symbols[key]

    with mock.patch.object(ShapeEnv, "create_unspecified_symbol", shared):
        yield


def backend_of(tracer: Any) -> object:
    backend = eval_frame.innermost_backend(tracer.output.compiler_fn)
    return getattr(backend, "compiler_fn", backend)

"""Primitive operations, which neither promote nor broadcast. See docs/reference/prims.md."""

# ruff: noqa: F401  (every import is a public name)

import enum

import torch

from thunder._torch import operators
from thunder.backend.language import symbol as _symbol
from thunder.backend.language.prims.attention import attention
from thunder.backend.language.prims.draws import philox, uniform_philox
from thunder.backend.language.prims.elementwise import (
    abs,
    acos,
    acosh,
    add,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bitwise_and,
    bitwise_left_shift,
    bitwise_not,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    ceil,
    copysign,
    cos,
    cosh,
    digamma,
    div,
    eq,
    erf,
    erfc,
    erfcinv,
    erfinv,
    exp,
    exp2,
    expm1,
    floor,
    fma,
    fmod,
    frexp,
    ge,
    gt,
    hypot,
    imag,
    isfinite,
    le,
    lerp,
    lgamma,
    log,
    log1p,
    log2,
    log10,
    lt,
    maximum,
    minimum,
    mul,
    ndtri,
    ne,
    neg,
    nextafter,
    pow,
    py_abs,
    py_floordiv,
    real,
    reciprocal,
    remainder,
    round,
    rsqrt,
    sign,
    signbit,
    sin,
    sinh,
    sqrt,
    sub,
    tan,
    tanh,
    trunc,
    where,
    zeta,
)
from thunder.backend.language.prims.factories import (
    empty,
    full,
    iota,
    multinomial,
    randint,
    randn,
    tensor_from_sequence,
    uniform,
)
from thunder.backend.language.prims.indexing import (
    copy_with_setitem,
    embedding,
    embedding_backward,
    gather,
    index,
    index_add,
    index_copy,
    index_put,
    scatter,
    scatter_add,
    scatter_at,
    take,
    take_along_axis,
)
from thunder.backend.language.prims.reductions import (
    amax,
    amin,
    argmax,
    argmin,
    prod,
    scan,
    sort,
    std,
    sum,
    topk,
    var,
    var_mean,
)
from thunder.backend.language.prims.shapes import (
    bitcast,
    broadcast_in_dim,
    cat,
    clone,
    convert_element_type,
    copy_,
    device_put,
    flip,
    item,
    pad,
    reshape,
    shallow_copy,
    slice_prim,
    squeeze,
    stride_order,
    strided_view,
    transpose,
    unfold,
    update_slice,
    view,
)

# These mean what PyTorch's functions mean, and take the same arguments.
convolution = torch.convolution
linear = torch.nn.functional.linear
matmul = torch.matmul
_grouped_mm = operators.grouped_mm

PrimIDs = enum.Enum(  # type: ignore[misc]
    "PrimIDs",
    [name.removesuffix("_prim").upper() for name, value in globals().items() if callable(value)]
    + ["DEL", "RETURN", "UNPACK_TRIVIAL"],
)

OpTags = _symbol.OpTags


def _as_symbol(name: str) -> _symbol.Symbol:
    function = globals().get(name)
    member = PrimIDs[name.removeprefix("python_").removesuffix("_prim").upper()]
    prim = _symbol.LibrarySymbol(name, is_prim=True, id=member, fn=function)
    prim.spelling, prim.__doc__ = f"prims.{name}", function.__doc__
    return prim


globals().update(
    {
        name: _as_symbol(name)
        for name in list(globals())
        if name.removesuffix("_prim").upper() in PrimIDs.__members__
    }
)
# The lines that give a trace its structure.
python_del, python_return, unpack_trivial = map(
    _as_symbol, ("python_del", "python_return", "unpack_trivial")
)

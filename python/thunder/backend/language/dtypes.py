"""Thunder's names for dtypes. They are PyTorch's own objects, so nothing needs converting."""

from typing import Any

import torch

bool8 = torch.bool
uint8 = torch.uint8
int8 = torch.int8
int16 = torch.int16
int32 = torch.int32
int64 = torch.int64
bfloat16 = torch.bfloat16
float16 = torch.float16
float32 = torch.float32
float64 = torch.float64
float8_e5m2 = torch.float8_e5m2
float8_e5m2fnuz = torch.float8_e5m2fnuz
float8_e4m3fn = torch.float8_e4m3fn
float8_e4m3fnuz = torch.float8_e4m3fnuz
complex32 = torch.complex32
complex64 = torch.complex64
complex128 = torch.complex128


dtype = torch.dtype


def to_torch_dtype(value: Any) -> torch.dtype | None:
    """Of a dtype, a tensor, a proxy, or a number or its type."""
    if value is None or isinstance(value, torch.dtype):
        return value
    if isinstance(own := getattr(value, "dtype", None), torch.dtype):
        return own
    kind = value if isinstance(value, type) else getattr(value, "python_type", type(value))
    if kind not in (bool, int, float, complex):
        raise TypeError(f"{value!r} is no dtype, and has none")
    return torch.tensor(kind()).dtype


to_dtype = to_torch_dtype


def is_boolean_dtype(value: Any) -> bool:
    return to_dtype(value) == bool8


def is_float_dtype(value: Any) -> bool:
    return getattr(to_dtype(value), "is_floating_point", False)


def is_complex_dtype(value: Any) -> bool:
    return getattr(to_dtype(value), "is_complex", False)


def is_inexact_dtype(value: Any) -> bool:
    return is_float_dtype(value) or is_complex_dtype(value)


def is_integer_dtype(value: Any) -> bool:
    """Bool counts."""
    return value is not None and not is_inexact_dtype(value)


is_exact_dtype = is_integer_dtype


def is_low_precision_dtype(value: Any) -> bool:
    """Whether it is a float of fewer than 32 bits, or a pair of those."""
    found = to_dtype(value)
    return found is not None and is_inexact_dtype(found) and found.to_real().itemsize < 4

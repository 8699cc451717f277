"""How Python's and PyTorch's constants are written in MLIR."""

import ctypes
import math
import re

import torch

DTYPES = {
    torch.bool: "bool",
    torch.uint8: "u8",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
    torch.complex32: "c32",
    torch.complex64: "c64",
    torch.complex128: "c128",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.float8_e4m3fn: "f8_e4m3fn",
    torch.float8_e4m3fnuz: "f8_e4m3fnuz",
    torch.float8_e5m2: "f8_e5m2",
    torch.float8_e5m2fnuz: "f8_e5m2fnuz",
    torch.float8_e8m0fnu: "f8_e8m0fnu",
}

_BUILTIN_FLOATS = ("f16", "bf16", "f32", "f64")
_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]')


class UnspellableError(Exception):
    """A value has no form in the dialect, so only Python can hold it."""


def string(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        # A path that is not UTF-8 holds lone surrogates.
        return "".join(f"\\{byte:02X}" for byte in match[0].encode(errors="backslashreplace"))

    return f'"{_NEEDS_ESCAPE.sub(escape, text)}"'


def fits_int64(number: int) -> bool:
    return -(2**63) <= number < 2**63


def _float(number: float) -> str:
    text = repr(float(number))
    return text if "." in text or not math.isfinite(number) else text.replace("e", ".0e")


def literal(value: object) -> str:
    """An argument of a call that is neither a list nor computed by the graph."""
    match value:
        case None:
            return "none"
        case bool():
            return "true" if value else "false"
        case int() if fits_int64(value):
            return str(int(value))
        case float():
            return _float(value)
        case complex():
            return f"complex<{_float(value.real)}, {_float(value.imag)}>"
        case str():
            return string(value)
        case torch.dtype() if value in DTYPES:
            return f"dtype<{DTYPES[value]}>"
        case torch.device():
            return f"device<{string(str(value))}>"
        case torch.layout():
            return f"layout<{str(value).removeprefix('torch.')}>"
        case torch.memory_format():
            return f"memory_format<{str(value).removeprefix('torch.')}>"
    raise UnspellableError(value)


def dense_elements(tensor: torch.Tensor) -> str:
    """The elements in row-major order, as builtin floats or else as integers of their bits."""
    data = tensor.detach().cpu().contiguous()
    width = min(data.element_size(), 8)
    element = DTYPES[data.dtype] if DTYPES[data.dtype] in _BUILTIN_FLOATS else f"i{8 * width}"
    digits = f'"0x{ctypes.string_at(data.data_ptr(), data.nbytes).hex()}"' if data.nbytes else ""
    return f"dense<{digits}> : tensor<{data.nbytes // width}x{element}>"

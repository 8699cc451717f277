"""The inline math functions, against f64 results and at their special values."""

import math

import pytest
import torch

import thunder
from support import assert_executors, compile_with_thunder

# The largest error, in units in the last place.
BOUNDS = {
    "exp": 1.5,
    "exp2": 1.5,
    "expm1": 2,
    "log": 1.5,
    "log2": 2,
    "log1p": 2,
    "tanh": 3,
    "erf": 2,
    "sin": 2,
    "cos": 2,
}
SPECIAL = [0.0, 1.0, 2.0, 8.0, math.inf, math.nan, 1e-45, 1e-38, 88.7, 89.0, 103.0, 104.5, 3e38]


def samples(dtype):
    generator = torch.Generator().manual_seed(0)
    integers = torch.int32 if dtype == torch.float32 else torch.int64
    bits = torch.randint(torch.iinfo(integers).max, (20_000,), generator=generator, dtype=integers)
    ranges = [torch.linspace(0, top, 20_001, dtype=dtype) for top in (1, 10, 110, 750, 1e5)]
    positive = torch.cat([*ranges, bits.view(dtype), torch.tensor(SPECIAL, dtype=dtype)])
    return torch.cat((positive, -positive))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_error_bounds_and_special_values(dtype):
    def every_function(x):
        return [getattr(torch, name)(x) for name in BOUNDS]

    x = samples(dtype)
    with thunder.record_graphs() as graphs:
        results = compile_with_thunder(every_function)(x)
    assert_executors(graphs)
    for name, got, exact in zip(BOUNDS, results, every_function(x.double()), strict=True):
        rounded = exact.to(dtype)
        ordinary = rounded.isfinite() & (exact != 0)
        torch.testing.assert_close(
            got[~ordinary], rounded[~ordinary], rtol=0, atol=0, equal_nan=True
        )
        assert torch.equal(got[exact == 0].signbit(), rounded[exact == 0].signbit()), name
        unit = rounded.abs().nextafter(torch.tensor(math.inf, dtype=dtype)) - rounded.abs()
        errors = ((got - exact).abs() / unit)[ordinary]
        # The f64 reference is eager's own result, which may be one unit off itself.
        allowed = BOUNDS[name] + (dtype == torch.float64)
        assert errors.max() <= allowed, (name, errors.max(), x[ordinary][errors.argmax()])

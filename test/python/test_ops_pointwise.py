"""Elementwise operators against eager."""

import math

import pytest
import torch
import torch.nn.functional as F

from op_tables import check_table, without
from support import leaf, normal

aten = torch.ops.aten
HALVES = [torch.float16, torch.bfloat16]
SPECIAL = [math.nan, math.inf, -math.inf, -0.0, 0.0, 1.0, -1.0, 2.5]


def by_name(names):
    return {name: getattr(torch, name) for name in names.split()}


def all_pairs(left, right, dtype):
    pairs = torch.cartesian_prod(torch.tensor(left), torch.tensor(right)).to(dtype)
    return pairs[:, 0].contiguous(), pairs[:, 1].contiguous()


SIGNS_AND_ROUNDING = by_name("abs neg sign sgn signbit ceil floor round trunc isnan isinf") | {
    "nan_to_num": torch.nan_to_num,
    "nan_to_given_numbers": lambda x: x.nan_to_num(1.0, 2.7, -3.0),
    "relu": torch.relu,
}

FUNCTIONS = by_name(
    "reciprocal sqrt rsqrt exp exp2 expm1 log log10 log1p log2 sin cos tan asin acos atan "
    "sinh cosh tanh asinh acosh atanh erf erfc lgamma sigmoid frac"
)

POWERS = {
    f"power_{exponent}": lambda x, exponent=exponent: x**exponent
    for exponent in (0, 1, 2, 3, -1, -2, 0.5, -0.5)
}

ACTIVATIONS = {
    "relu": F.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "silu": F.silu,
    "mish": F.mish,
    "log_sigmoid": F.logsigmoid,
    "leaky_relu": lambda x: F.leaky_relu(x, 0.3),
    "elu": lambda x: F.elu(x, 0.7),
    "elu_in_place": lambda x: F.elu(x.clone(), 0.7, inplace=True),
    "selu": F.selu,
    "softplus": lambda x: F.softplus(x, 1.5, 4),
    "hardtanh": lambda x: F.hardtanh(x, -0.5, 2.5),
    "hardsigmoid": F.hardsigmoid,
    "hardswish": F.hardswish,
}

# These take floats and integers, and round as eager does to the last bit.
ARITHMETIC = {
    "add": lambda a, b: (a + b, a + 3, aten.add.Scalar(a, 2.7), torch.add(a, b, alpha=3)),
    "sub": lambda a, b: (a - b, aten.sub.Scalar(a, 2.7), torch.sub(a, b, alpha=3)),
    "rsub": lambda a, b: (2.7 - a, torch.rsub(a, b, alpha=3)),
    "mul": lambda a, b: (a * b, a * 2.7, aten.mul.Scalar(a, 3)),
    "div": lambda a, b: (a / b, a / 2.7, aten.div.Scalar(a, 3), torch.true_divide(a, b)),
    "floor_divide": lambda a, b: (a // b, a // 3, torch.div(a, b, rounding_mode="floor")),
    "trunc_divide": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    "remainder": lambda a, b: (a % b, a % 3),
    "fmod": lambda a, b: (a.fmod(b), a.fmod(3)),
    "copysign": torch.copysign,
    "addcmul": lambda a, b: (a.addcmul(a, b), a.addcmul(b, b, value=3)),
}

SELECTION = {
    "extremes": lambda a, b: (a.maximum(b), a.minimum(b)),
    "clamp": lambda a, b: (a.clamp(1, 2), a.clamp(2, 1), a.clamp_min(1), a.clamp_max(2)),
    "clamp_by_tensor": lambda a, b: (a.clamp(b, b + 1), a.clamp_min(b), a.clamp_max(b)),
    "where": lambda a, b: (torch.where(a > b, a, b), torch.where(a > 1, 2.5, b)),
    "masked_fill": lambda a, b: (a.masked_fill(b > 1, 7), a.masked_fill(b > 1, b.new_ones(()))),
}

PREDICATES = by_name("eq ne lt le gt ge logical_and logical_or logical_xor") | {
    "with_numbers": lambda a, b: (a == 1, a != 1, a < 2.5, a <= 1, a > -1, a >= 2.501),
    "logical_not": lambda a, b: a.logical_not(),
}

FLOAT_ONLY = {
    "pow": lambda a, b: (a**b, a**1.7, 1.7**b),
    "atan2": torch.atan2,
    "lerp": lambda a, b: (a.lerp(b, 0.3), a.lerp(b, 0.8), a.lerp(b, b)),
    "addcdiv": lambda a, b: a.addcdiv(a, b, value=0.3),
}

BITS = {
    "and_or_xor": lambda a, b: (a & b, a | b, a ^ b, a & 1, a | 1, a ^ 1),
    "not": lambda a, b: ~a,
}

INTEGER_ONLY = {
    "shifts": lambda a, b: (a << b, a >> b, a << 3, a >> 3),
    "named_shifts": lambda a, b: (a.bitwise_left_shift(b), a.bitwise_right_shift(b)),
    "pow": lambda a, b: (a**b, a**2, a**5, 2**b),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_unary(dtype):
    x = torch.cat([torch.tensor(SPECIAL), normal(56) * 2]).to(dtype)
    check_table(SIGNS_AND_ROUNDING | FUNCTIONS | POWERS, (x,), signed_zeros=True)


def test_unary_of_integers():
    table = SIGNS_AND_ROUNDING | by_name("reciprocal sqrt exp sigmoid")
    check_table(table, (torch.arange(-9, 10, dtype=torch.int32),))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_activations_and_gradients(dtype):
    x = torch.cat([torch.tensor([*SPECIAL, -100.0, 100.0, -3.0, 3.0]), normal(116) * 3])
    # With AVX-512, oneDNN makes NaN of gelu(inf). ATen's own kernel is right on any processor.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        check_table(ACTIVATIONS, (x.to(dtype).requires_grad_(),))


@pytest.mark.parametrize("dtype", [torch.float32, *HALVES])
def test_arithmetic_rounds_as_eager_does(dtype):
    check_table(
        ARITHMETIC, (normal(512, dtype=dtype) * 9, normal(512, seed=1, dtype=dtype)), exact=True
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_binary_at_special_values(dtype):
    pairs = all_pairs(SPECIAL, SPECIAL, dtype)
    check_table(ARITHMETIC | PREDICATES | FLOAT_ONLY, pairs, signed_zeros=True)
    # Which of two zeros is the larger depends on eager's vector width.
    check_table(SELECTION, pairs)


@pytest.mark.parametrize("dtype", [torch.int64, torch.int8, torch.uint8])
def test_binary_of_integers(dtype):
    pairs = all_pairs([-100, -13, -6, -1, 0, 1, 6, 127], [-5, -2, 1, 2, 3, 7, 8, 70], dtype)
    check_table(ARITHMETIC | SELECTION | PREDICATES | BITS | INTEGER_ONLY, pairs)


def test_binary_of_bools():
    table = PREDICATES | BITS | by_name("add mul div maximum minimum")
    check_table(table, all_pairs([False, True], [False, True], torch.bool))


def test_binary_gradients_with_broadcasting_and_strides():
    # floor_divide has no gradient, and PyTorch's metadata has other strides than eager's copysign.
    table = without(ARITHMETIC, "floor_divide", "copysign") | SELECTION | FLOAT_ONLY
    a = (normal(6, 5, dtype=torch.float64).abs() + 0.5).t().requires_grad_()
    check_table(table, (a, leaf(6, seed=1, dtype=torch.float64)))


def test_nextafter():
    check_table(by_name("nextafter"), all_pairs(SPECIAL, SPECIAL, torch.float32), exact=True)


def test_promotion():
    def mix(first, second):
        def combine(x):
            a, b, zero_dim = x.to(first), x.flip(0).to(second), x[3].to(second)
            return a + b, a * zero_dim, a < b, a >= zero_dim

        return combine

    pairs = [
        (torch.uint8, torch.int8),
        (torch.bool, torch.int16),
        (torch.int32, torch.int64),
        (torch.int64, torch.float16),
        (torch.float16, torch.bfloat16),
        (torch.bfloat16, torch.float64),
    ]
    table = {f"{first} and {second}": mix(first, second) for first, second in pairs}
    check_table(table, (torch.arange(64) * 1.37,), exact=True)


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_zero_dim_and_empty(shape):
    table = ARITHMETIC | {"kernel": lambda a, b: a.sum() + 1}
    check_table(table, (normal(*shape), normal(*shape, seed=1)))


def test_sizes_as_numbers():
    table = {
        "int": lambda x: (x + x.size(0), x // x.size(1), x.clamp(max=x.size(0) - 3), x < x.size(1)),
        "float": lambda x: (x * (x.size(0) / 3), x / math.sqrt(x.size(1))),
        "exponent": lambda x: x ** x.size(0),
        "alpha": lambda x: torch.add(x, x, alpha=x.size(1)),
    }
    check_table(
        table, (normal(4, 9) * 5,), (normal(5, 7) * 5,), dynamic=True, in_torch={"scalar_tensor"}
    )


def test_foreach():
    table = {
        "add": lambda x, y: (torch._foreach_add(x, y, alpha=2), torch._foreach_add(x, 2)),
        "sub": lambda x, y: (torch._foreach_sub(x, y), torch._foreach_sub(x, 2)),
        "mul": lambda x, y: (torch._foreach_mul(x, y), torch._foreach_mul(x, 2)),
        "mul_by_tensor": lambda x, y: torch._foreach_mul(x, y[1][0]),
        "div": lambda x, y: (torch._foreach_div(x, y), torch._foreach_div(x, 3)),
        "div_by_numbers": lambda x, y: torch._foreach_div(x, [3.0, 5.0]),
        "unary": lambda x, y: torch._foreach_neg(torch._foreach_reciprocal(torch._foreach_sqrt(x))),
        "pow": lambda x, y: (torch._foreach_pow(x, 2), torch._foreach_pow(0.9, x)),
        "lerp": lambda x, y: aten._foreach_lerp.Scalar(x, y, 0.1),
        "addcmul": lambda x, y: torch._foreach_addcmul(x, x, y, 0.1),
        "addcdiv": lambda x, y: torch._foreach_addcdiv(x, x, y, 0.1),
        "addcdiv_by_numbers": lambda x, y: torch._foreach_addcdiv(x, x, y, [0.1, 0.2]),
        "norm": lambda x, y: torch._foreach_norm(x),
    }
    lists = ([normal(3, 5, seed=seed), normal(7, seed=seed)] for seed in (0, 1))
    check_table(table, tuple(lists))

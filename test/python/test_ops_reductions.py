"""Reductions against eager."""

import math

import pytest
import torch

from op_tables import check_table, without
from support import check, leaf, normal, ramp

norm = torch.linalg.vector_norm

# Each takes a tensor of three dimensions.
TOTALS = {
    "sum": lambda x: (x.sum(), x.sum((0, -1), keepdim=True), x.sum(1, dtype=torch.float64)),
    "any": lambda x: (x.any(), x.any(1), x.any((0, 2), keepdim=True)),
    "all": lambda x: (x.all(), x.all(1, keepdim=True), x.all((0, 2))),
}

PRODUCTS = {"prod": lambda x: (x[:2, :2, :2].prod(), x.prod(0, keepdim=True))}

EXTREMES = {
    "amax": lambda x: (x.amax(), x.amax((0, 2)), x.max()),
    "amin": lambda x: (x.amin(-1, keepdim=True), x.min()),
    "with_positions": lambda x: (*x.max(1), *x.min(-1, keepdim=True)),
    "positions": lambda x: (x.argmax(), x.argmax(keepdim=True), x.argmin(0)),
}

STATISTICS = {
    "mean": lambda x: (x.mean(), x.mean((1, 2), keepdim=True)),
    "var": lambda x: (x.var(), x.var(1, correction=0), x.var((0, 2), correction=0.5)),
    "std": lambda x: x.std(-1, keepdim=True),
    "var_mean": lambda x: torch.var_mean(x, 0),
    "logsumexp": lambda x: (x.logsumexp(-1), x.logsumexp((0, 1), keepdim=True)),
    "norm": lambda x: (norm(x), norm(x, 1, 0), norm(x, 3, -1, keepdim=True), norm(x, 0, 1)),
    "extreme_norm": lambda x: (norm(x, math.inf, 1), norm(x, -math.inf, 2)),
}


def test_short_rows_of_broadcast_operands():
    def nearest(x, centres):
        return (x[:, None] - centres).abs().sum(-1).amin(1)

    check(nearest, normal(300, 19), normal(129, 19, seed=1))


def test_strided_input():
    check_table(TOTALS | PRODUCTS | EXTREMES | STATISTICS, (normal(19, 4, 5).permute(1, 2, 0),))


def test_gradients():
    table = TOTALS | STATISTICS | without(EXTREMES, "with_positions", "positions")
    check_table(without(table, "any", "all"), (leaf(4, 5, 19, dtype=torch.float64),))


def test_halves():
    table = TOTALS | EXTREMES | STATISTICS
    check_table(table, (normal(4, 5, 19, dtype=torch.bfloat16),))


def test_integers():
    check_table(TOTALS | PRODUCTS | EXTREMES, ((ramp(4, 5, 19) * 37 % 101).to(torch.uint8),))


def test_bools():
    check_table(TOTALS | PRODUCTS | without(EXTREMES, "positions"), (normal(4, 5, 19) > 1,))


def test_nan_and_infinities():
    x = normal(4, 5, 19)
    x[0, 1, 17], x[1, 2, 3], x[2, 3] = math.nan, math.inf, -math.inf
    # Eager's running mean turns an infinity into NaN or not, depending on where it lies.
    check_table(TOTALS | PRODUCTS | EXTREMES | without(STATISTICS, "var_mean"), (x,))


def test_dynamic_sizes():
    table = EXTREMES | without(STATISTICS, "norm", "extreme_norm")
    check_table(table, (normal(4, 5, 19),), (normal(3, 7, 40),), dynamic=True)


def test_empty():
    check_table(TOTALS | PRODUCTS | {"mean": STATISTICS["mean"]}, (normal(4, 0, 3),))


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
def test_zero_dim():
    table = {
        "totals": lambda x: (x.sum(0), x.prod(), x.mean(-1, keepdim=True), x.any(0)),
        "extremes": lambda x: (x.amax(), x.argmin(), *x.max(0)),
        "statistics": lambda x: (x.var(), x.logsumexp(0), norm(x), x.softmax(0), x.any(())),
    }
    check_table(table, (torch.tensor(-1.5),))


def test_later_passes_need_a_costly_value_that_is_the_same_along_a_row():
    def centered(x):
        rows = x.expand(9, 40).exp().tanh()
        return rows - rows.amin(), rows.softmax(0) - (rows * torch.arange(40)).amax()

    check(centered, normal(9, 1))

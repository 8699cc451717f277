"""Softmax, norms, losses and dropout against eager, with their gradients."""

import math

import pytest
import torch
import torch.nn.functional as F

from op_tables import check_table, without
from support import check, leaf, normal

aten = torch.ops.aten
DRAWS = {"empty_strided", "thunder_rng::bernoulli_"}

SOFTMAX = {
    "softmax": lambda x: x.softmax(-1),
    "softmax_of_columns": lambda x: x.softmax(0),
    "log_softmax": lambda x: x.log_softmax(-1),
    "log_softmax_of_columns": lambda x: x.log_softmax(1),
    "safe_softmax": lambda x: aten._safe_softmax(x, -1),
}


def batch_norm(x, weight, bias, *, training):
    mean, variance = bias.detach() * 0.5, weight.detach().abs() + 0.5
    return F.batch_norm(x, mean, variance, weight, bias, training, 0.3), mean, variance


# Each takes an input of sizes [n, 6, h, 6], and a weight and a bias of size 6.
NORMS = {
    "layer_norm": lambda x, w, b: F.layer_norm(x, (6,), w, b),
    "bare_layer_norm": lambda x, w, b: F.layer_norm(x, x.shape[-2:], eps=0.1),
    "layer_norm_with_only_a_bias": lambda x, w, b: F.layer_norm(x, (6,), None, b),
    "rms_norm": lambda x, w, b: F.rms_norm(x, (6,), w),
    "group_norm": lambda x, w, b: F.group_norm(x, 2, w, b),
    "bare_group_norm": lambda x, w, b: F.group_norm(x, 3),
    "batch_norm": lambda x, w, b: batch_norm(x, w, b, training=True),
    "frozen_batch_norm": lambda x, w, b: batch_norm(x, w, b, training=False),
    "bare_batch_norm": lambda x, w, b: F.batch_norm(x, None, None, training=True),
}

CLASS_LOSSES = {
    "cross_entropy": lambda x, t, w: F.cross_entropy(x, t, ignore_index=2),
    "weighted": lambda x, t, w: F.nll_loss(x, t, w),
    "summed": lambda x, t, w: F.nll_loss(x, t.masked_fill(t == 0, -100), reduction="sum"),
    "per_row": lambda x, t, w: F.nll_loss(x, t, w, ignore_index=2, reduction="none"),
    "one_row": lambda x, t, w: F.nll_loss(x[1], t[1], w, reduction="none"),
    "all_ignored": lambda x, t, w: F.nll_loss(x, torch.full_like(t, -100)),
}

ELEMENT_LOSSES = {
    "mse": F.mse_loss,
    "mse_per_element": lambda x, y: F.mse_loss(x, y, reduction="none"),
    "l1": F.l1_loss,
    "smooth_l1": lambda x, y: F.smooth_l1_loss(x, y, beta=0.7),
    "huber": lambda x, y: F.huber_loss(x, y, reduction="sum", delta=0.7),
    "logits": lambda x, y: F.binary_cross_entropy_with_logits(x * 40, y.sigmoid()),
    "weighted_logits": lambda x, y: F.binary_cross_entropy_with_logits(
        x, y.sigmoid(), y.detach().abs(), pos_weight=y[0].detach().abs(), reduction="none"
    ),
}


@pytest.mark.parametrize("dynamic", [False, True])
def test_softmax(dynamic):
    check_table(SOFTMAX, (leaf(4, 5, 19),), dynamic=dynamic)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_softmax_of_masked_and_extreme_rows(dtype):
    x = normal(4, 5, 19, dtype=dtype) * 4
    x[0, 0], x[1, 1, 3:], x[2, 2, 5], x[3, 3, 18] = -math.inf, -math.inf, math.nan, math.inf
    check_table(SOFTMAX, (x,))


@pytest.mark.parametrize(("dtype", "dynamic"), [(torch.float32, False), (torch.float64, True)])
def test_norms(dtype, dynamic):
    parameters = (leaf(6, seed=seed, dtype=dtype) for seed in (1, 2))
    check_table(NORMS, (leaf(3, 6, 2, 6, dtype=dtype), *parameters), dynamic=dynamic)


def test_norms_of_halves_in_channels_last():
    x = normal(3, 6, 2, 6, dtype=torch.bfloat16).contiguous(memory_format=torch.channels_last)
    # With no f32 parameters, eager's batch norm rounds its statistics and is the less accurate.
    table = without(NORMS, "bare_batch_norm")
    check_table(table, (x, normal(6, seed=1), normal(6, seed=2)))


@pytest.mark.parametrize(("dtype", "dynamic"), [(torch.float32, True), (torch.float64, False)])
def test_class_losses(dtype, dynamic):
    targets = torch.tensor([0, 18, 2, 7, 2])
    weights = normal(19, seed=1, dtype=dtype).abs()
    check_table(CLASS_LOSSES, (leaf(5, 19, dtype=dtype), targets, weights), dynamic=dynamic)


def test_class_loss_of_rows_counted_in_other_symbols():
    table = {"flattened": lambda x, t: F.cross_entropy(x.flatten(0, 1), t.flatten())}
    check_table(table, (leaf(2, 6, 19), torch.arange(12).view(3, 4)), dynamic=True)


def test_element_losses():
    check_table(ELEMENT_LOSSES, (leaf(5, 19), leaf(5, 19, seed=1)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_draws_as_eager_does(dtype):
    # Each draw also shows that those before it took as much from the generator as in eager.
    table = {
        "contiguous": lambda x: F.dropout(x, 0.1),
        "never": lambda x: F.dropout(x, 0.0) * 2,
        "transposed": lambda x: F.dropout(x.t(), 0.3),
        "always": lambda x: F.dropout(x, 1.0),
        "sliced": lambda x: F.dropout(x[1:, ::2], 0.7),
        "not_training": lambda x: F.dropout(x, 0.5, training=False) * 2,
        "twice": lambda x: (F.dropout(x, 0.5), F.dropout(x, 0.5)),
    }
    check_table(table, (normal(9, 37, dtype=dtype),), exact=True, in_torch=DRAWS)


@pytest.mark.parametrize("words_before", [0, 1, 623])
def test_dropout_goes_on_from_any_word_of_the_generator(words_before):
    def between_draws(x):
        return (
            torch.rand(words_before),
            F.dropout(x, 1 / 3),
            F.dropout(x[:312], 1e-9),
            torch.rand(3),
        )

    check(between_draws, normal(5000), in_torch={*DRAWS, "rand"}, rtol=0, atol=0)


def test_dropout_gradient_with_dynamic_sizes():
    table = {"dropout": lambda x: F.dropout(x.t(), 0.3)}
    check_table(table, (leaf(9, 37),), (leaf(5, 11),), dynamic=True, in_torch=DRAWS)

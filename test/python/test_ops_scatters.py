"""Scatters, scans, pooling and other rearrangements against eager."""

import pytest
import torch
import torch.nn.functional as F

from op_tables import check_table
from support import BAD_INDEX, EMULATED, check, compile_with_thunder, leaf, normal, ramp

aten = torch.ops.aten

# Each takes a tensor of sizes [4, 3, 5], and indices below 3 that repeat.
SCATTERS = {
    "index_put": lambda x, i: x.index_put((i[0], i[1]), x[0, 0], accumulate=True),
    "separated": lambda x, i: aten.index_put(x, [i[0], None, -i[0]], x[:3, :, 0]),
    "by_mask": lambda x, i: x.index_put((x[..., 0] > 0,), torch.tensor(2.0)),
    "index_add": lambda x, i: x.index_add(2, i[1], x[..., :3], alpha=2),
    "index_copy": lambda x, i: x.index_copy(1, i[0], x * 2),
    "index_fill": lambda x, i: x.index_fill(0, -i[1], 7),
    "scatter": lambda x, i: x[0].scatter(1, i[:1], x[1, :1, :3]),
    "scatter_add": lambda x, i: x.scatter_add(0, i[:, :, None].expand(-1, -1, 5), x[:2]),
    "scatter_mean": lambda x, i: x[0].scatter_reduce(
        0, i, x[1, :2, :3], "mean", include_self=False
    ),
    "scatter_amax": lambda x, i: x[0].scatter_reduce(1, i, x[1, :2, :3], "amax"),
    "embedding": lambda x, i: F.embedding(i, x[0], padding_idx=1),
    "gather": lambda x, i: x[0].gather(1, i),
    "take_and_put": lambda x, i: x.put(i[0] + 7, x.take(i[1])),
}
INDICES = torch.tensor([[2, 0, 1], [1, 1, 2]])

SCANS = {
    "along_rows": lambda x: (x * 2).cumsum(-1) + x,
    "down_columns": lambda x: x.cumsum(0),
    "of_a_reshape": lambda x: x.transpose(0, 1).reshape(-1, 5).cumsum(0),
    "of_a_mask": lambda x: (x > 0).cumsum(1),
    "cumprod": lambda x: x.detach().cumprod(1),
    "cummax": lambda x: tuple(x.detach().round().cummax(2)),
}

# Each takes images of sizes [2, 4, 7, 6].
WINDOWS = {
    "max_pool": lambda x: F.max_pool2d(x, 3, 2, 1, return_indices=True),
    "dilated": lambda x: F.max_pool2d(x, 2, 1, 1, 2, ceil_mode=True, return_indices=True),
    "avg_pool": lambda x: F.avg_pool2d(x, (3, 2), 2, 1, ceil_mode=True, count_include_pad=False),
    "large_avg_pool": lambda x: F.avg_pool2d(x, 6, 3, 1),
    "adaptive_avg": lambda x: F.adaptive_avg_pool2d(x, (3, 2)),
    "adaptive_max": lambda x: F.adaptive_max_pool2d(x, (2, 4), return_indices=True),
    "patches": lambda x: F.unfold(x, 2, 2, 1, 2),
    "reflect": lambda x: F.pad(x, (2, 1, -1, 3), "reflect"),
    "replicate": lambda x: F.pad(x, (0, 3, 2, 1), "replicate"),
    "nearest": lambda x: F.interpolate(x[0], scale_factor=1.5),
    "pixel_shuffle": lambda x: F.pixel_shuffle(x, 2),
    "unfold": lambda x: x.unfold(2, 3, 2) * 2,
    "diagonal": lambda x: x.diagonal(-1, 3, 1) * 2,
    "diagonal_scatter": lambda x: x.diagonal_scatter(x[..., 1:, 0], -1, 2, 3),
    "as_strided": lambda x: (x + 1)[1].as_strided((3, 4), (7, 2), 5) * 2,
}

RARER = {
    "logaddexp": lambda x: torch.logaddexp(x, x.flip(0)),
    "xlogy": lambda x: torch.xlogy(x.relu(), x.exp()),
    "logit": lambda x: x.sigmoid().logit(0.2),
    "hypot": lambda x: torch.hypot(x, x + 1),
    "glu": lambda x: F.glu(x, 0),
    "prelu": lambda x: F.prelu(x, x[0, :, 0]),
    "shrinks": lambda x: F.softshrink(x) + F.hardshrink(x) + F.threshold(x, 0.1, 3) + F.celu(x, 2),
    "weight_norm": lambda x: torch._weight_norm(x, x[:, :1, :1].contiguous(), 0),
    "nll_of_images": lambda x: F.nll_loss(x[..., None], (x[:, 0, :, None] > 0).long()),
    "nansum": lambda x: x.log().nansum(1).detach(),
    "linspace": lambda x: x * torch.linspace(-1, 2, 5),
}


def test_scatters_and_their_gradients():
    check_table(SCATTERS, (leaf(4, 3, 5), INDICES))


def test_scans_and_their_gradients():
    check_table(SCANS, (leaf(4, 3, 5),))


def test_windows_and_their_gradients():
    check_table(WINDOWS, (leaf(2, 4, 7, 6),))


@pytest.mark.skipif(EMULATED, reason="these are formulas, alike on both targets")
def test_rarer_operators_and_their_gradients():
    check_table(RARER, (leaf(4, 3, 5),))


@pytest.mark.skipif(EMULATED, reason="eager's CUDA kernels differ at NaN")
def test_angles_and_shrinks_at_special_values():
    # Enough of them for eager's vector loop.
    x = torch.tensor([-0.0, 0.0, torch.nan, -torch.inf]).repeat(16).requires_grad_()
    table = {"angle": lambda x: x.detach().angle(), "soft": F.softshrink}
    check_table(table, (x,))


def test_max_pool_finds_eagers_positions_among_ties_nans_and_infinities():
    x = normal(2, 4, 7, 6).round()
    x[0, 0], x[0, 1, 2:4] = -torch.inf, torch.nan
    table = {name: fn for name, fn in WINDOWS.items() if "max" in name or name == "dilated"}
    check_table(table, (x,), exact=True)


def test_long_scatters_and_scans_of_dynamic_sizes():
    """Threads share the columns, and the updates of each arrive in order."""
    table = {
        "index_add": lambda x, i: x.new_zeros(5, x.size(1)).index_add(0, i, x),
        "cumsum": lambda x, i: x.cumsum(0),
    }
    calls = [(normal(rows, 301), ramp(rows, dtype=torch.int64) % 5) for rows in (700, 90)]
    check_table(table, *calls, exact=True, dynamic=True, in_torch=table if EMULATED else ())


def test_a_bad_index_raises():
    compiled = compile_with_thunder(lambda x, i: x.index_add(0, i, x[:3]))
    with pytest.raises(BAD_INDEX):
        compiled(normal(4, 5), torch.tensor([0, 4, 1]))


def test_binary_cross_entropy_checks_its_probabilities():
    probabilities = leaf(4, 5).detach().sigmoid().requires_grad_()
    targets = normal(4, 5, seed=1).sigmoid()
    check(F.binary_cross_entropy, probabilities, targets, grad=True, in_torch={"_assert_async"})
    with pytest.raises(RuntimeError, match="all elements of input should be between 0 and 1"):
        compile_with_thunder(F.binary_cross_entropy)(probabilities * 3, targets)

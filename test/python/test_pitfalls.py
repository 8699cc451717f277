"""Ways in which tensor compilers have gone wrong for their users. The right answer is eager's."""

import pytest
import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

import thunder
from support import (
    BAD_INDEX,
    assert_executors,
    check_calls,
    compile_with_thunder,
    leaf,
    normal,
    ramp,
)

NAN = float("nan")
INF = float("inf")


def all_pairs(left, right, dtype):
    pairs = torch.cartesian_prod(torch.tensor(left, dtype=dtype), torch.tensor(right, dtype=dtype))
    return pairs[:, 0].contiguous(), pairs[:, 1].contiguous()


# Type promotion


def test_zero_dim_double_does_not_widen():
    def fn(x, temperature):
        return x / temperature, torch.maximum(temperature, x)

    check_calls(fn, [(leaf(5, 7), torch.tensor(0.75, dtype=torch.float64))], grad=True)


# Integer division, remainder, power, shift


def test_remainder_and_fmod_signs():
    def fn(a, b):
        return a % b, torch.fmod(a, b), a % 4, a % -4

    dtypes = (torch.int32, torch.int64, torch.float32)
    check_calls(fn, [all_pairs([-13, -6, -1, 0, 1, 6, 13], [-5, -3, -1, 2, 6], t) for t in dtypes])


def test_floor_divide_rounds_down():
    def fn(a, b):
        return a // b, torch.div(a, b, rounding_mode="trunc"), a // 4, a // -4

    small = all_pairs([-13, -8, -1, 0, 1, 8, 13], [-5, -2, -1, 3, 4], torch.int32)
    beyond_double = all_pairs([-(2**60) - 1, 2**60 + 3, -7], [-3, 1, 7], torch.int64)
    check_calls(fn, [small, beyond_double])


def test_shift_float_bits():
    def fn(x):
        bits = x.view(torch.int32)
        return bits >> 31, (bits >> 23) & 255, ((bits >> 16) << 16).view(torch.float32) * 2

    check_calls(fn, [(normal(37),)])


# NaN, infinity, negative zero


def test_nan_through_minimum_maximum_clamp():
    def fn(a, b):
        return (
            torch.maximum(a, b),
            torch.minimum(a, b),
            a.clamp(min=0.25),
            a.clamp(-1, 1),
            a.clamp(min=b),
            a.relu(),
        )

    values = [NAN, -INF, -2.0, 0.5, 3.0, INF]
    check_calls(fn, [all_pairs(values, values, t) for t in (torch.float32, torch.float16)])


def test_max_of_all_negative_infinity():
    def fn(x):
        return x.amax(1), (-x).amin(1), x.max(1).values, x.logsumexp(1), x.softmax(1)

    x = torch.full((3, 37), -INF)
    x[1, 36] = -4.0
    x[2, 20:] = normal(17)
    check_calls(fn, [(x,)])


def test_times_zero_is_not_zero():
    def fn(x):
        product = x * 0
        return product, product.signbit() & x.isfinite()

    check_calls(fn, [(torch.tensor([NAN, INF, -INF, -2.0, 2.0, -0.0, 0.0]).repeat(5),)])


# Argmax and argmin


def test_argmin_ties_far_apart():
    def fn(x):
        return x.argmin(1), (-x).argmax(1), x.argmin(), x.argmin(0)

    def build(extreme):
        x = torch.ones(3, 4099)
        for row, columns in enumerate([(15, 16, 4098), (2050, 3001), (4097, 4098)]):
            x[row, list(columns)] = extreme
        return (x,)

    check_calls(fn, [build(-1.0), build(NAN)])


# Empty and 0-d tensors


def test_reduce_empty_along_both_axes():
    def fn(x):
        y = x.float() * 3 + 1
        return y.sum(0), y.sum(1), y.prod(1), y.mean(1), (y > 0).all(1)

    check_calls(fn, [(torch.zeros(4, 0, dtype=torch.bfloat16),), (torch.zeros(0, 3),)])


# Input layouts


def test_reduce_expanded_input():
    def fn(x):
        return x.sum(0), x.sum(1), x.cos()

    check_calls(
        fn,
        [
            (torch.tensor(1.5).expand(6, 19),),
            (normal(19).expand(6, 19),),
            (normal(6, 1).expand(6, 19),),
        ],
    )


def test_view_of_offset_input():
    def fn(x):
        return x[:, 3], x[1:, 2] + 0.5

    # The first three differ only in storage offset.
    check_calls(
        fn,
        [
            (ramp(3, 5, 7)[1],),
            (ramp(3, 5, 7)[2],),
            (ramp(3, 5, 7)[0],),
            (ramp(15, 14)[2::3, 1::2],),
        ],
    )


# Output strides


def test_output_with_padded_rows():
    def fn(x):
        out = torch.empty_strided((5, 6), (8, 1))
        out.copy_(x * 3)
        return out, out.as_strided((5,), (9,)) + 1

    check_calls(fn, [(ramp(5, 6),)], in_torch={"copy"})


# Mutation and aliasing


def test_overwrite_with_own_reverse():
    def fn(x):
        x.copy_(x.flip(-1) + 1)
        return x[..., 0] * 2

    check_calls(fn, [(ramp(101),), (ramp(3, 40),)], in_torch={"copy_"})


def test_mutate_base_and_its_row():
    def fn(table, row):
        row.mul_(3)
        table.sub_(1)
        return table.sum(0) + row

    table = ramp(4, 9)
    check_calls(fn, [(table, table[2])], in_torch={"as_strided_scatter", "copy_"})


def test_inputs_overlap_only_on_second_call():
    def fn(a, b):
        a.add_(10)
        return a * b

    shared = ramp(9)
    check_calls(
        fn, [(ramp(6), ramp(6)), (shared[:6], shared[3:])], in_torch={"as_strided_scatter", "copy_"}
    )


# Bfloat16 and float16


def test_half_sum_accumulates_in_float():
    def fn(x):
        return x.sum(), x.sum(0), x.mean()

    check_calls(fn, [((1 + normal(6000, 3) / 16).to(t),) for t in (torch.float16, torch.bfloat16)])


def test_bf16_value_equals_its_own_max():
    def fn(x):
        y = x / 2.7
        return (y == y.amax(-1, keepdim=True)).sum(-1)

    # Values are far enough apart that rounding cannot create a tie.
    x = (ramp(5, 67) * 13 % 67 - 50) * (1.1 + ramp(5, 1) / 3)
    check_calls(fn, [(x.bfloat16(),)])


# Accuracy of reductions


def test_long_float_sum():
    def fn(x):
        return x.sum(), x.mean()

    check_calls(fn, [(torch.full((2048, 2049), 0.1),)], rtol=2e-5, atol=0)


def test_variance_with_large_mean():
    def fn(x):
        return F.layer_norm(x, x.shape[-1:]), x.var(-1), x.std(0)

    check_calls(fn, [(normal(24, 70) + 3000,)], rtol=5e-3, atol=5e-3)


# Bool and uint8


def test_uint8_wraps_before_widening():
    def fn(a, b):
        return (a + b).int(), (a - b).float(), (a * b) > 100, (a - 7) // 2, (-a).sum()

    values = [0, 1, 6, 127, 130, 255]
    check_calls(fn, [all_pairs(values, values, torch.uint8)])


# Indices


def test_negative_tensor_indices_wrap():
    def fn(x, index):
        return x[index] + 1, x[:, index] * 2, x[index, index]

    check_calls(fn, [(ramp(7, 18), torch.tensor([-1, 0, -7, 6, -3]))])


def test_embedding_rejects_id_past_end():
    def fn(ids, table):
        return F.embedding(ids, table).sum(-1)

    # The table is the front of a larger buffer, so an unchecked read is silent.
    table = ramp(8, 5)[:6]
    with thunder.record_graphs() as graphs, pytest.raises(BAD_INDEX):
        compile_with_thunder(fn)(torch.tensor([1, 6, 2]), table)
    assert_executors(graphs)


# Scatter with repeated indices


def test_index_put_with_repeats():
    def fn(x, index, values):
        once = x.clone()
        once[index] += 1  # Repeats all write the same value, so their order is irrelevant.
        return once, x.index_put((index,), values, accumulate=True)

    check_calls(
        fn, [(ramp(6), torch.tensor([4, 4, 0, 4, 2, 0] * 6), ramp(36))], in_torch={"index_put"}
    )


# Cat, pad, slice


def test_cat_onto_rank_one_empty():
    def fn(history, step):
        return torch.cat((history, step * 2), -2)

    check_calls(fn, [(torch.empty(0), normal(2, 3, length, 5)) for length in (4, 0)])


def test_assign_to_open_ended_slices():
    def fn(tokens):
        out = torch.full_like(tokens, -1)
        out[:, 2:] = tokens[:, :-2]
        out[-100:1, -3:100] = 99
        out[:, 5:2] = 77
        return out

    check_calls(fn, [(ramp(3, 11, dtype=torch.int64),)])


# Vector tails


def test_remainder_tail_has_no_zero_divisor():
    def fn(a, b):
        return a % b, a // b

    shapes = [(3, torch.int64), (19, torch.int64), (7, torch.int32), (37, torch.int32)]
    check_calls(fn, [(ramp(4, n, dtype=t) - 9, ramp(n, dtype=t) + 2) for n, t in shapes])


# Dynamic shapes and numbers


def test_clamp_bound_changes_between_calls():
    def fn(x, bound):
        return x.clamp(-bound, bound) * x.sigmoid()

    check_calls(
        fn, [(leaf(4, 13), bound) for bound in (0.3, 0.9, 1.7, 0.6)], dynamic=True, grad=True
    )


# Backward


def test_gradient_through_column_updates():
    def fn(x):
        y = x * 2
        y[:, 1] += x[:, 3].abs()
        y[:, 2] = x[:, 0].square()
        return y.sum()

    check_calls(fn, [(leaf(5, 4),)], grad=True)


# Randomness (each bound is more than ten standard deviations wide)


def test_dropout_masks_are_independent():
    def fn(x):
        y = x.permute(0, 2, 1).contiguous()
        first, second = F.dropout(y, 0.5) != 0, F.dropout(y, 0.5) != 0
        coins = (
            first,
            first == second,
            first[..., 1:] == first[..., :-1],
            first[:, 1:] == first[:, :-1],
        )
        return torch.stack([(c.float().mean() - 0.5).abs() < 0.03 for c in coins])

    check_calls(
        fn, [(torch.ones(4, 64, 256),)], in_torch={"thunder_rng::bernoulli_", "empty_strided"}
    )


# Checkpointing


def test_recomputed_dropout_reuses_mask():
    def block(x):
        return F.dropout(x, 0.5)

    def fn(x, identity):
        y = checkpoint(block, x, use_reentrant=False)
        # The matmul keeps this copy of the forward mask from being recomputed too.
        dropped = (y.detach() @ identity) == 0
        # Always 2 * x; the gradient is 2 only if backward sees the forward's mask.
        return y + 2 * x * dropped

    draws = {
        "empty_strided",
        "thunder_rng::bernoulli_",
        "thunder_rng::get_state",
        "thunder_rng::swap_state",
    }
    check_calls(
        fn, [((ramp(8, 16) + 1).requires_grad_(), torch.eye(16))], grad=True, in_torch=draws
    )


# Autocast


def test_float32_island_inside_autocast():
    def fn(x, first, head):
        with torch.autocast("cpu", dtype=torch.float16):
            hidden = x @ first
            with torch.autocast("cpu", enabled=False):
                out = hidden.float() @ head
        return out * 2**17  # Too large for float16, in either direction.

    check_calls(
        fn,
        [(ramp(3, 4), ramp(4, 5) % 3, (ramp(5, 2) / 8).requires_grad_())],
        grad=True,
        in_torch={"mm"},
    )

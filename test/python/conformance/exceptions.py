"""Differences from eager that stay. They count as wrong, but do not fail a sweep."""

import re

# Operators, the variant, and what the difference looks like.
_EXCEPTIONS = (
    # At NaN, eager's vector loop and its scalar tail give different gradients. Ours is the loop's.
    ("nn.functional.hardswish", "extremes", r"gradient .* nan should be"),
    ("logit", "extremes", r"gradient .* -?0.0 should be nan"),
    ("nn.functional.(relu6|hardtanh)", "extremes", r"gradient .* -?0.0 should be"),
    # Eager's running mean turns an infinity into NaN, unless it comes last. Ours is that of `mean`.
    ("(var|std)_mean.*", "extremes", r"output 1.* -?inf should be nan"),
    (".*(batch|group|layer)_norm.*", "extremes", r"output .* -?inf should be nan"),
    # Eager's vector `fmod` gives NaN where the quotient overflows, and C's is exact.
    ("__rmod__|fmod|remainder", "extremes", r"output .* should be nan"),
    # Over two elements the gradient cancels, down to the rounding of the saved statistics.
    (".*batch_norm.*", "recorded|emulator", r"gradient 0: 2 of 2 .* -?0\.00\d* should be -?0\.0$"),
    ("native_layer_norm", "recorded", r"gradient 0: 2 of 2 .* (0\.\d{3})\d* should be \1"),
    # An ill-conditioned gradient, whose matrix products we sum in another order.
    ("linalg.householder_product", "extremes", r"gradient .* -639\.08\d* should be -639\.08"),
    # A gradient that reaches 49, and whose products we sum in another order.
    (
        "nn.functional.scaled_dot_product_attention",
        "recorded",
        r"gradient .* 1\.8886\d* should be 1\.8886",
    ),
    # The input's gradient is a padded convolution, whose zeros meet a weight that is not finite.
    ("nn.functional.conv3d", "extremes", r"gradient 0: .* nan should be"),
    # Eager's kernel takes a short row of NaN scores for a masked one. Its `math` form gives NaN.
    (".*_flash_attention_for_cpu", "extremes", r".* (nan should be 0.0|0.0 should be nan)"),
    # One element, as large scores magnify the order of a product's sum.
    (
        "nn.functional.scaled_dot_product_attention",
        ".*",
        r"\w+ 0: 1 of .* (-?\d\.\d{3})\d* should be \1",
    ),
)


def is_exception(record, note):
    # Unless the last stride is 1, which its own callers see to, eager reads other memory.
    if record["operator"].endswith("_attention_for_cpu") and "non-contiguous" in note["sample"]:
        return True
    return any(
        re.fullmatch(operator, record["operator"])
        and re.fullmatch(variant, record["variant"])
        and re.match(difference, note["detail"])
        for operator, variant, difference in _EXCEPTIONS
    )

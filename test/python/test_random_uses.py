"""A slice of `./dev fuzz --uses`, and proof that it can fail."""

import pytest

from random_graphs.uses.check import check_use, random_use, text_of


def seeds_with(*features):
    for seed in range(400):
        if set(features) <= {name for line in random_use(seed) for name in line.features}:
            yield seed


def test_random_uses():
    # In the last, a sine of a large product magnifies a rounding beyond the default tolerance.
    records = [check_use(seed) for seed in (*range(7), 516)]
    for record in records:
        assert record["outcome"] in ("same", "loud"), f"{record['fault']}\n{record['program']}"
    assert sum(record["kernels"] for record in records) > 5
    features = {name for record in records for name in record["features"]}
    assert {"gradients", "a write to a result", "a later call"} <= features
    assert text_of(random_use(3)) == text_of(random_use(3))


def _refuse(*_args):
    raise RuntimeError("planted")


# What to replace, with what, the features of the uses to try, and the outcome.
FAULTS = {
    "an unused result gets a seed of zeros": (
        "thunder.backend.compiler.pruned",
        lambda backward, _seeds, _absent: backward,
        ("gradients of some results", "a gradient that is None"),
        "silent",
    ),
    "the cache keeps a trace of an opaque function": (
        "thunder.backend.cache.tracing.why_opaque",
        lambda _module: None,
        ("a restart with an edited helper",),
        "silent",
    ),
    "exported state is read after it is overwritten": (
        "thunder.front.saved.writes._copy_of",
        lambda value: value,
        ("export: assigned or swapped buffers", "export: state that changes"),
        "silent",
    ),
    "compiling raises": (
        "thunder.backend.compiler.import_graph",
        _refuse,
        ("a later call",),
        "needless",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name, monkeypatch):
    target, replacement, features, outcome = FAULTS[name]
    with monkeypatch.context() as patch:
        patch.setattr(target, replacement)
        seed = next(it for it in seeds_with(*features) if check_use(it)["outcome"] == outcome)
    record = check_use(seed)
    assert record["outcome"] in ("same", "loud")
    assert record["kernels"]

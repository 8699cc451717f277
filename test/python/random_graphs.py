"""Seeded random programs of views, pointwise ops and reductions, to compare with eager.

Values are small integers held in floats, so that every order of summation gives the same result.
`./dev fuzz` runs a long search.
"""

import math
import random
import sys

import torch

from support import check_calls

SIZES = (1, 2, 3, 4, 5, 8, 12, 16, 17, 33, 40, 64, 70, 130)
MAX_ELEMENTS = 300_000
LARGEST_EXACT = 2**20


def factors_of(rng, count):
    shape = []
    while count > 1 and len(shape) < 3:
        shape.append(rng.choice([d for d in range(1, min(count, 200) + 1) if count % d == 0]))
        count //= shape[-1]
    return (*shape, count)


def random_view(rng, x, t):
    dim, other = rng.randrange(t.dim()), rng.randrange(t.dim())
    start = rng.randrange(t.shape[dim])
    skipped = ":, " * dim
    return rng.choice(
        [
            f"{x}.transpose({dim}, {other})",
            f"{x}.transpose({dim}, {other}).contiguous()",
            f"{x}[{skipped}{start}::{rng.choice((1, 1, 2, 3))}]",
            f"{x}[{skipped}:{start + 1}]",
            f"{x}.select({dim}, {start})",
            f"{x}.reshape({factors_of(rng, t.numel())})",
            f"{x}.flatten({min(dim, other)}, {max(dim, other)})",
            f"{x}.unsqueeze({dim}).expand({(-1,) * dim + (3,) + (-1,) * (t.dim() - dim)})",
            f"{x}.flip({dim})",
            f"{x}.roll({start}, {dim})",
            f"torch.cat(({x} * 2, -{x}[{skipped}{start}:]), {dim})",
            f"torch.stack(({x}, {x} + 1), {rng.choice((dim, -1))})",
            f"F.pad({x}, ({rng.randrange(-1, 4)}, {rng.randrange(4)}), value=2.0)",
            f"{x}.slice_scatter({x}[{skipped}{start}::2] + 1, {dim}, {start}, None, 2)",
            f"{x}.index_select({dim}, torch.arange(9) * 7 % {t.shape[dim]})",
            f"{x}.gather({dim}, {x}.long().abs() % {t.shape[dim]})",
        ]
    )


def random_reduction(rng, x, t):
    dims = tuple(rng.sample(range(t.dim()), rng.choice((1, 1, 1, rng.randint(1, t.dim())))))
    keep = rng.random() < 0.5
    kind = rng.choice(("sum", "sum", "amax", "amin"))
    return rng.choice(
        [
            f"{x}.{kind}({dims}, keepdim={keep})",
            f"{x} - {x}.{kind}({dims}, keepdim=True)",
            f"({x} - {x}.amax({dims}, keepdim=True)).sum({dims}, keepdim=True) + {x}",
            f"{x}.{rng.choice(('argmax', 'argmin'))}({dims[0]}, keepdim={keep}).to({x}.dtype)",
            f"({x} > 2).any({dims[0]}).to({x}.dtype)",
        ]
    )


def random_pointwise(rng, x, y):
    return rng.choice(
        [
            f"{x} + {y}",
            f"{x} * {y}",
            f"torch.maximum({x}, {y})",
            f"torch.where({x} > {y}, {x}, 1 - {y})",
            f"({x}.int() // 2 + {x}.int() % 3).to({x}.dtype)",
            f"({x} / 2).floor().abs().clamp(max=5)",
            f"{x}.sign().exp2().ceil()",
            f"{x}.double().add(1).to({x}.dtype)",
        ]
    )


def random_input(rng, shape):
    generator = torch.Generator().manual_seed(rng.randrange(2**30))
    order = list(range(len(shape)))
    if rng.random() < 0.3:
        rng.shuffle(order)
    padding = rng.choice((0, 0, 0, 3))
    stored = [shape[dim] for dim in order]
    values = torch.randint(-4, 5, (*stored[:-1], stored[-1] + padding), generator=generator).float()
    return values[..., padding:].permute([order.index(dim) for dim in range(len(shape))])


def random_program(seed):
    """The source of a function `fn`, and its arguments."""
    rng = random.Random(seed)
    shape = [rng.choice(SIZES) for _ in range(rng.randint(1, 4))]
    if rng.random() < 0.2:
        shape[rng.randrange(len(shape))] = rng.choice((300, 2048, 4500, 20_000))
    while math.prod(shape) > MAX_ELEMENTS // 3:
        shape.pop(rng.randrange(len(shape)))
    shape = shape or [257]
    shapes = [shape, shape, [rng.choice((size, 1)) for size in shape]]
    values = {f"a{i}": random_input(rng, s) for i, s in enumerate(shapes)}
    arguments = dict(values)
    lines = []
    for _ in range(rng.randint(4, 24)):
        x = rng.choice(list(values)[-4:] if rng.random() < 0.7 else list(values))
        kind = rng.choice((random_view, random_reduction, None, None)) if values[x].dim() else None
        text = kind(rng, x, values[x]) if kind else random_pointwise(rng, x, rng.choice([*values]))
        try:
            probe = eval(text, {**NAMESPACE, **{k: v.to("meta") for k, v in values.items()}})
            if probe.numel() > MAX_ELEMENTS:
                continue
        except (RuntimeError, IndexError):
            pass  # Meta tensors refuse a few valid mixtures of devices.
        try:
            result = eval(text, {**NAMESPACE, **values})
        except (RuntimeError, IndexError):
            continue
        if 0 < result.numel() <= MAX_ELEMENTS and result.abs().sum() < LARGEST_EXACT * 8:
            lines.append(f"    t{len(lines)} = {text}")
            values[f"t{len(lines) - 1}"] = result
    names = list(values)
    outputs = {names[-1], *rng.sample(names[3:] or names, min(3, len(lines) or 1))}
    header = f"def fn({', '.join(arguments)}):"
    footer = f"    return {', '.join(sorted(outputs))}, {names[-1]} + 1"
    return "\n".join([header, *lines, footer]), tuple(arguments.values())


NAMESPACE = {"torch": torch, "F": torch.nn.functional}


def check_seed(seed):
    """Every third program has symbolic sizes, which may leave a few ops to PyTorch."""
    source, arguments = random_program(seed)
    scope = dict(NAMESPACE)
    exec(source, scope)
    dynamic = seed % 3 == 0
    unprovable = ("add", "cat", "clone", "gather", "maximum", "mul", "gt", "where", "slice_scatter")
    try:
        check_calls(
            scope["fn"],
            [arguments],
            dynamic=dynamic,
            in_torch=unprovable if dynamic else (),
            rtol=0,
            atol=0,
        )
    except Exception as error:
        error.add_note(f"{source}\n{[(tuple(a.shape), a.stride()) for a in arguments]}")
        raise


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    failures = 0
    for seed in range(first, first + count):
        try:
            check_seed(seed)
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {str(error)[:500]}", *getattr(error, "__notes__", ()), sep="\n")
    print(f"{count - failures} passed, {failures} failed")
    sys.exit(failures > 0)

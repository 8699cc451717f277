"""Each prim has one meaning, eagerly and under every executor."""

import math

import pytest
import torch
import torch.nn.functional as F

import thunder
from support import assert_same, check, leaf, normal, observe, ramp, torch_calls
from thunder.core import prims
from thunder.core.prims.library import IN_ATEN

BOOL, I32, I64 = torch.bool, torch.int32, torch.int64
BF16, F32, F64, C64 = torch.bfloat16, torch.float32, torch.float64, torch.complex64

# Every value is valid for every prim that takes its dtype, though some give NaN.
VALUES = {
    BOOL: ([True, False, True, False], [True] * 4, [False, True, True, False]),
    I64: ([-7, 7, 2**53 + 1, 0], [2, 3, 1, 5], [1, 0, -4, 2]),
    I32: ([-7, 7, 9, 0], [2, 3, 1, 5], [1, 0, -4, 2]),
    F32: ([-7.0, 0.5, 2.5, math.nan], [2.0, -0.25, 2.5, 3.0], [0.25, 1.0, -3.0, 0.75]),
    C64: ([1 + 2j, -0.5j, 3 + 0j, 1j], [2 + 0j, 1 - 1j, 3 + 0j, 2j], [0.5j, 1 + 0j, 2j, 0j]),
}
VALUES[F64] = VALUES[BF16] = VALUES[F32]


def by_element(function, dtype=None):
    """A reference that owes nothing to PyTorch's arithmetic."""

    def reference(*tensors):
        rows = zip(*(tensor.tolist() for tensor in tensors), strict=True)
        return torch.tensor([function(*row) for row in rows], dtype=dtype or tensors[0].dtype)

    return reference


def c_div(a, b):
    return (
        a / b if isinstance(a, float | complex) else (abs(a) // abs(b)) * (-1 if a * b < 0 else 1)
    )


def twins(names, arity, *dtypes):
    return {name: (arity, dtypes, getattr(torch, name)) for name in names.split()}


# The number of operands, the dtypes, and a reference on tensors.
ELEMENTWISE = {
    **twins("acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh", 1, F32),
    **twins("exp exp2 expm1 log log10 log1p log2 sqrt rsqrt reciprocal", 1, F32),
    **twins("erf erfc erfinv lgamma digamma round trunc", 1, F32),
    **twins("ceil floor isfinite", 1, F32, BF16),
    **twins("abs neg", 1, I32, BF16, F32, C64),
    **twins("sign signbit", 1, BOOL, I32, F32),
    **twins("bitwise_not", 1, BOOL, I64),
    **twins("real imag", 1, C64),
    "ndtri": (1, (F32,), torch.special.ndtri),
    "erfcinv": (1, (F32,), lambda a: torch.erfinv(1 - a)),
    **twins("add mul maximum minimum", 2, BOOL, I64, F32),
    **twins("pow fmod", 2, I32, F32),
    **twins("atan2 hypot copysign nextafter", 2, F32),
    **twins("bitwise_and bitwise_or bitwise_xor", 2, BOOL, I32),
    **twins("bitwise_left_shift bitwise_right_shift", 2, I32),
    **twins("eq ne lt le gt ge", 2, I64, BF16),
    "sub": (2, (BOOL, I64, F32), by_element(lambda a, b: a - b)),
    "div": (2, (BOOL, I32, I64, F32, F64, C64), by_element(c_div)),
    "remainder": (2, (BOOL, I64, F32), by_element(lambda a, b: a % b)),
    "zeta": (2, (F32,), torch.special.zeta),
    "lerp": (3, (F32,), torch.lerp),
    "fma": (3, (F64,), by_element(lambda a, b, c: a * b + c)),
}
WITHOUT_KERNEL = {"digamma", "erfcinv", "erfinv", "imag", "ndtri", "real", "zeta"}

# With a position, the operand there is a Python number.
CASES = [
    (name, dtype, position)
    for name, (arity, dtypes, _) in ELEMENTWISE.items()
    for dtype in dtypes
    for position in (None, *range(arity))
    if position is None or name == "div" or (arity > 1 and dtype == dtypes[-1])
]


def run_cases(cases, tensors):
    results = []
    for name, dtype, position in cases:
        operands = list(tensors[dtype][: ELEMENTWISE[name][0]])
        if position is not None:
            operands[position] = VALUES[dtype][position][0]
        results.append(getattr(prims, name)(*operands))
    return results


def expected(name, dtype, position):
    arity, _, reference = ELEMENTWISE[name]
    columns = [[row[0]] * 4 if i == position else row for i, row in enumerate(VALUES[dtype])]
    return reference(*(torch.tensor(column, dtype=dtype) for column in columns[:arity]))


def assert_cases(cases, compile_function):
    tensors = {t: [torch.tensor(row, dtype=t) for row in rows] for t, rows in VALUES.items()}
    results = compile_function(lambda tensors: run_cases(cases, tensors))(tensors)
    got = dict(zip(cases, results, strict=True))
    torch.testing.assert_close(got, {case: expected(*case) for case in cases}, equal_nan=True)


def compiler(**options):
    return lambda fn: torch.compile(fn, backend="thunder", fullgraph=True, options=options)


def executors_of_prims(graphs):
    operations = [op for graph in graphs for op in graph.operations("claim")]
    return [op.executor for op in operations if op.target.startswith("thunder::")]


def test_the_table_has_every_elementwise_prim():
    others = {"where", "philox", "sum", "prod", "amax", "amin", "argmax", "argmin"}
    assert set(ELEMENTWISE) | others == set(IN_ATEN)


def test_elementwise_outside_a_compiled_function():
    assert_cases(CASES, lambda fn: fn)


@pytest.mark.parametrize("executor", ["cpu", "torch", "torchcompile"])
def test_elementwise_by_executor(executor):
    options = {"torch_compile_backend": "aot_eager"} if executor == "torchcompile" else {}
    with thunder.record_graphs() as graphs:
        assert_cases(CASES, compiler(executors=[executor], **options))
    assert executors_of_prims(graphs) == [
        "torch" if executor == "cpu" and (name in WITHOUT_KERNEL or dtype == C64) else executor
        for name, dtype, _ in CASES
    ]


def test_div_by_numbers_that_change():
    compiled = compiler()(lambda x, y, n, f: (prims.div(n, x), prims.div(y, f)))
    x, y = torch.tensor([2, -2]), torch.tensor([1.0, 3.0])
    with thunder.record_graphs() as graphs:
        for n, f in [(-7, 2.0), (9, 4.0), (11, 0.5)]:
            whole, real = compiled(x, y, n, f)
            assert whole.tolist() == [c_div(n, 2), c_div(n, -2)]
            assert real.tolist() == [1 / f, 3 / f]
    assert set(executors_of_prims(graphs)) == {"cpu"}


def test_numbers_give_numbers():
    got = [
        *(prims.div(-7, 2), prims.div(-7.0, 2.0), prims.fmod(-7, 2), prims.remainder(-7, 2)),
        *(prims.pow(2, -1), prims.ceil(1.5), prims.round(2.5), prims.where(False, 1, 2)),
        *(prims.py_floordiv(-7, 2), prims.py_abs(-3), prims.convert_element_type(2.5, I32)),
    ]
    want = [-3, -3.5, -1.0, 1, 0.5, 2, 2, 2, -4, 3, 2]
    assert [(x, type(x)) for x in got] == [(x, type(x)) for x in want]


def test_a_number_overflows_as_a_conversion_does():
    assert prims.add(torch.zeros(1), 1e300).item() == math.inf
    assert prims.full((), 3.40282355e38, device="cpu", dtype=F32) == torch.finfo(F32).max
    assert prims.add(torch.zeros(1, dtype=torch.int8), 200).item() == -56


def test_gradients():
    def with_prims(x, y):
        mixed = prims.where(prims.gt(x, 0.0), prims.div(1.0, prims.exp(y)), prims.mul(x, x))
        return prims.sum(prims.div(mixed, y), (1,)), prims.amax(prims.tanh(x), (0, 1))

    def with_torch(x, y):
        return (torch.where(x > 0, 1 / y.exp(), x * x) / y).sum(1), x.tanh().amax()

    args = (leaf(3, 5, dtype=F64), leaf(3, 5, seed=1, dtype=F64))
    assert_same(observe(with_prims, args, grad=True), observe(with_torch, args, grad=True))
    assert torch.autograd.gradgradcheck(with_prims, args)
    check(with_prims, *args, grad=True)


CPU_F32 = {"device": thunder.devices.cpu, "dtype": F32}
CPU_I64 = {"device": "cpu", "dtype": I64}

# Of a 3x4 tensor and of a 3x4 index into its rows: a prim's call, and the same in PyTorch.
STRUCTURAL = [
    (lambda x, i: prims.where(i > 0, x, 2.0), lambda x, i: torch.where(i > 0, x, 2.0)),
    (lambda x, i: prims.where(i > 0, 1, 2), lambda x, i: torch.where(i > 0, 1, 2)),
    (lambda x, i: prims.frexp(x), lambda x, i: tuple(x.frexp())),
    (lambda x, i: prims.sum(i.int(), (1,)), lambda x, i: i.sum(1).int()),
    (lambda x, i: prims.prod(x, (1, 0)), lambda x, i: x.prod()),
    (lambda x, i: prims.amax(x, (0,)), lambda x, i: x.amax(0)),
    (lambda x, i: prims.amin(x[0, 0], ()), lambda x, i: x[0, 0]),
    (lambda x, i: prims.argmax(x, None), lambda x, i: x.argmax()),
    (lambda x, i: prims.argmin(x, 0), lambda x, i: x.argmin(0)),
    (lambda x, i: prims.var(x, (1,), correction=0), lambda x, i: x.var(1, correction=0)),
    (lambda x, i: prims.std(x, (0,), correction=1), lambda x, i: x.std(0)),
    (lambda x, i: prims.var_mean(x, (1,), correction=1), lambda x, i: (x.var(1), x.mean(1))),
    (lambda x, i: prims.sort(x, 1, True, True), lambda x, i: tuple(x.sort(1, True))),
    (lambda x, i: prims.topk(x, 2, 1, False, True), lambda x, i: tuple(x.topk(2, 1, False))),
    (
        lambda x, i: prims.broadcast_in_dim(x, (3, 2, 4), (0, 2)),
        lambda x, i: torch.stack([x, x], 1),
    ),
    (lambda x, i: prims.reshape(x.T, (2, 6)), lambda x, i: x.T.reshape(2, 6)),
    (lambda x, i: prims.view(x, (12,)), lambda x, i: x.flatten()),
    (lambda x, i: prims.transpose(x, (1, 0)), lambda x, i: x.T),
    (lambda x, i: prims.squeeze(x[:1], (0,)), lambda x, i: x[0]),
    (lambda x, i: prims.flip(x, (1,)), lambda x, i: x.flip(1)),
    (lambda x, i: prims.cat([x, x], 1), lambda x, i: x.repeat(1, 2)),
    (lambda x, i: prims.slice_prim(x, (1, 0), (3, 4), (1, 2)), lambda x, i: x[1:, ::2]),
    (
        lambda x, i: prims.update_slice(x, -x[:, :2], (0, 1), (1, 2)),
        lambda x, i: x.slice_scatter(-x[:, :2], 1, 1, 4, 2),
    ),
    (
        lambda x, i: prims.pad(x, 0.0, ((-1, 2, 0), (1, -1, 1))),
        lambda x, i: F.pad(torch.stack([x * 0, x], 2).flatten(1), (0, -1, -1, 2)),
    ),
    (lambda x, i: prims.unfold(x, 1, 2, 2), lambda x, i: x.view(3, 2, 2)),
    (lambda x, i: prims.stride_order(x, (0, 1)).stride(), lambda x, i: (1, 3)),
    (lambda x, i: prims.convert_element_type(x, BF16), lambda x, i: x.bfloat16()),
    (lambda x, i: prims.bitcast(x, I32) + 1, lambda x, i: x.view(I32) + 1),
    (lambda x, i: prims.shallow_copy(prims.clone(prims.device_put(x, "cpu"))), lambda x, i: x),
    (lambda x, i: prims.copy_(x, x * 0, grad_enabled=False), lambda x, i: x),
    (lambda x, i: prims.full((2,), 3.0, **CPU_F32), lambda x, i: torch.tensor([3.0, 3.0])),
    (lambda x, i: prims.empty((2, 0), **CPU_F32), lambda x, i: torch.ones(2, 0)),
    (lambda x, i: prims.iota(3, start=5, step=-2, **CPU_I64), lambda x, i: torch.tensor([5, 3, 1])),
    (lambda x, i: prims.tensor_from_sequence([1, 2], **CPU_I64), lambda x, i: torch.arange(1, 3)),
    (lambda x, i: prims.uniform((4,), 1.0, 2.0, **CPU_F32), lambda x, i: torch.rand(4) + 1),
    (lambda x, i: prims.randn((4,), **CPU_F32), lambda x, i: torch.randn(4)),
    (lambda x, i: prims.randint(0, 9, (4,), **CPU_I64), lambda x, i: torch.randint(9, (4,))),
    (lambda x, i: prims.multinomial(x.abs(), 2, True), lambda x, i: x.abs().multinomial(2, True)),
    (lambda x, i: prims.take(x, i[0], 0), lambda x, i: x[i[0]]),
    (lambda x, i: prims.take_along_axis(x, i, 0), lambda x, i: x.gather(0, i)),
    (lambda x, i: prims.gather(x, i, 0), lambda x, i: x.gather(0, i)),
    (lambda x, i: prims.index(x, [i], (-1, 1), check="gather"), lambda x, i: x.gather(0, i)),
    (lambda x, i: prims.scatter(x, i, -x, 0), lambda x, i: x.scatter(0, i, -x)),
    (lambda x, i: prims.scatter_add(x, i, x, 0), lambda x, i: x.scatter_add(0, i, x)),
    (lambda x, i: prims.index_add(x, i[:, 1], x, 0), lambda x, i: x + x.roll(1, 0)),
    (lambda x, i: prims.index_copy(x, i[:, 1], x, 0), lambda x, i: x.roll(1, 0)),
    (lambda x, i: prims.index_put(x, [i[:, 1]], x, False), lambda x, i: x.roll(1, 0)),
    (lambda x, i: prims.copy_with_setitem(x, 0, 0.0), lambda x, i: F.pad(x[1:], (0, 0, 1, 0))),
    (lambda x, i: prims.embedding(i, x), lambda x, i: x[i]),
    (lambda x, i: prims.embedding_backward(x, i[:, 0], 3, -1, False, False), lambda x, i: x),
    (lambda x, i: prims.linear(x, x, None), lambda x, i: prims.matmul(x, x.T)),
]


@pytest.mark.parametrize("executor", [None, "cpu", "torch", "torchcompile"])
def test_structural(executor):
    def with_prims(x, i):
        return [call(x, i) for call, _ in STRUCTURAL]

    args = (normal(3, 4), ramp(3, 4, dtype=I64) % 3)
    want = observe(lambda x, i: [same(x, i) for _, same in STRUCTURAL], args)
    options = {"torch_compile_backend": "aot_eager"} if executor == "torchcompile" else {}
    compiled = compiler(executors=[executor], **options)(with_prims) if executor else with_prims
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(observe(compiled, args), want)
    assert set(executors_of_prims(graphs)) == ({executor} if executor else set())


def test_a_trace_runs_the_prims_of_decompositions_as_it_spells_them():
    def fn(x, i):
        joined = torch.cat([F.pad(x, (1, -1), value=2.0), x.flip(0).tril()]).half().float()
        picked = x.gather(0, i) + x[i[0] - 1, :].sum(0) + x.slice_scatter(-x[:, :2], 1, 0, 4, 2)
        picked = picked.index_add(0, i[0, :3], x.cumsum(1)) + x.unfold(1, 2, 2).sum()
        return joined.softmax(0), picked.addcmul(x, x).argmax(), (x.view(I32) >> 3) * x.size(0)

    args = (normal(3, 4), ramp(3, 4, dtype=I64) % 3)
    jitted = thunder.jit(fn)
    jitted(*args)
    [trace] = [trace for trace in thunder.last_traces(jitted) if trace.stage == "decompose"]
    called = {bsym.sym.name for bsym in trace.bound_symbols if bsym.sym.is_prim}
    assert called >= {"argmax", "bitcast", "cat", "fma", "index", "iota", "pad", "update_slice"}
    assert called >= {"scan", "scatter_at", "strided_view"}
    torch.testing.assert_close(trace.python_callable()(*args), fn(*args))


def test_the_source_line_is_the_callers():
    [graph] = check(lambda x: prims.div(x, 2), ramp(4, dtype=I64))
    assert {op.file for op in graph.operations("import") if op.target} == {__file__}
    assert "prims.div(x, t0)" in graph.trace("import", depth=1)
    assert not torch_calls([graph])


X = torch.ones(2, 3)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: prims.div(1, X), r"div does not promote.*got 1, cpu torch.float32\[2, 3\]"),
        (lambda: prims.add(X, X.double()), r"float32\[2, 3\], cpu torch.float64\[2, 3\]"),
        (lambda: prims.mul(X, X[0]), r"does not broadcast.*\[2, 3\], cpu torch.float32\[3\]"),
        (lambda: prims.add(X.half(), X.half()), "narrower than float32.*float16"),
        (lambda: prims.sin(X.int()), "takes float or complex.*int32"),
        (lambda: prims.lt(X.cfloat(), 1j), "takes bool or int or float"),
        (lambda: prims.add(1, 1.0), "does not promote"),
        (lambda: prims.add(X, "1"), "takes bool or int or float or complex"),
        (lambda: prims.add(X), r"takes 2 operand"),
        (lambda: prims.where(X, X, X), "bool predicate"),
        (lambda: prims.sum(X, ()), "needs a dimension"),
        (lambda: prims.amax(X, (2,)), r"distinct dimensions.*\[2, 3\], \[2\]"),
        (lambda: prims.broadcast_in_dim(X, (3, 2), (1, 0)), "rising order"),
        (lambda: prims.slice_prim(X, (0, 0), (2, 4)), "within the tensor"),
        (lambda: prims.cat([X, X.int()], 0), "does not promote"),
        (lambda: prims.iota(2, start=0, step=1, **CPU_F32), "only integers"),
    ],
)
def test_misuse_names_the_operands(misuse, message):
    with pytest.raises(RuntimeError, match=message):
        misuse()


@pytest.mark.parametrize("fullgraph", [False, True])
def test_misuse_in_a_compiled_function(fullgraph):
    compiled = torch.compile(lambda x: prims.div(1, x), backend="thunder", fullgraph=fullgraph)
    with pytest.raises(RuntimeError, match=r"got 1, cpu torch.float32\[2, 3\]"):
        compiled(X)


def test_clang_and_ltorch_promote_and_broadcast():
    from thunder import clang
    from thunder import torch as ltorch

    def fn(x, i):
        return clang.add(x, i), ltorch.mul(i, 0.5), clang.maybe_convert_to_dtype(i, F64)

    check(fn, normal(2, 3), ramp(3, dtype=I32))
    for namespace in (clang, ltorch):
        with pytest.raises(AttributeError, match="no operation 'nonesuch'"):
            _ = namespace.nonesuch

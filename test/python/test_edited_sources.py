"""Traces before differentiation: what they show, and that what a transform makes of one runs."""

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn
from torch.utils.checkpoint import checkpoint

import thunder
import thunder.torch as ltorch
from editing import Before, line, names, position
from support import assert_executors, assert_same, leaf, normal, observe
from thunder import TensorProxy, TraceError, prims
from thunder.core import utils
from thunder.core.symbol import Symbol
from thunder.core.trace import TraceProvenance, from_trace, tracectx
from thunder.core.transform_common import dce
from thunder.core.transforms import VISIT_TYPE, insert_inplace, replace_inplace, visitor_transform
from thunder.dev_utils.check_trace import check_trace
from thunder.dynamo import thunderfx
from thunder.executors.passes import del_last_used
from thunder.extend import OperatorExecutor


def check_edit(fn, edit, like, *calls, grad=True, in_torch=(), **settings):
    """With the edit, `fn` is `like`."""
    jitted = thunder.jit(fn, transforms=[Before(edit)], fullgraph=True, **settings)
    with thunder.record_graphs() as graphs:
        for args in calls:
            assert_same(observe(jitted, args, grad=grad), observe(like, args, grad=grad))
    assert_executors(graphs, in_torch=in_torch)
    return jitted


def captured(fn, *args, **settings):
    seen = []
    thunder.jit(fn, transforms=[Before(seen.append)], **settings)(*args)
    return seen[0]


def cos_for_sin(trace):
    for bsym in trace.bound_symbols:
        if bsym.sym == ltorch.sin:
            bsym.sym = ltorch.cos


def test_the_trace_has_the_calls_as_they_were_written():
    def fn(x, w):
        first, second = F.linear(x, w).chunk(2, dim=-1)
        return F.relu(first, inplace=False).view(2, 4) / second.t().sum()

    args = normal(4, 8), normal(4, 8, seed=1)
    trace = captured(fn, *args)
    assert names(trace) == ["linear", "chunk", "relu", "view", "t", "sum", "div"]
    linear, chunk = trace.bound_symbols[2:4]
    assert linear.sym is ltorch.linear
    assert (linear.args, linear.output.shape, chunk.kwargs) == (trace.args, (4, 4), {"dim": -1})
    assert 't0 = ltorch.linear(x, w)  # t0: "cpu f32[4, 4]"' in str(trace)
    assert "(t1, t2) = ltorch.chunk(t0, 2, dim=-1)" in str(trace)
    assert "first, second = F.linear" in str(trace)
    assert "aten.mm" in trace.mlir() or "aten::mm" in trace.mlir()
    assert utils.producers(trace)[chunk.output[1]] is chunk
    assert utils.consumers(trace)[linear.output] == [chunk]
    for function in (trace.python_callable(), thunder.jit(trace.python_callable(), fullgraph=True)):
        torch.testing.assert_close(function(*args), (fn(*args),))


def test_a_call_is_not_printed_as_an_operator_that_means_something_else():
    def fn(x, ids):
        return F.elu(x, 0.5, False), F.embedding(ids, x), x.where(x > 0, -x), x.view(12).std(0)

    args = normal(4, 3), torch.tensor([[1, 0]])
    trace = captured(fn, *args)
    assert line(trace, "embedding").sym == ltorch.embedding
    assert "torch.nn.functional.embedding(ids, x)" in str(trace)
    torch.testing.assert_close(trace.python_callable()(*args), fn(*args))


def by_new_lines(trace):
    new = from_trace(trace)
    for bsym in trace.bound_symbols:
        new.bound_symbols.append(bsym.from_bsym(sym=ltorch.cos) if bsym.sym == torch.sin else bsym)
    new.set_provenance(TraceProvenance("new\nlines"))
    assert str(new).startswith("# Constructed by new\n# lines\n")
    return new


def by_binding(trace):
    old = line(trace, "sin")
    trace.bound_symbols[position(trace, "sin")] = prims.cos.bind(*old.args, output=old.output)


def by_swapping_proxies(trace):
    new, swaps = from_trace(trace), {}
    with tracectx(new):
        for bsym in trace.bound_symbols:
            if bsym.sym.id == ltorch.sin.id:
                swaps[thunder.core.proxies.variableify(bsym.output)] = bsym.args[0].cos()
            else:
                new.add_bound_symbol(bsym.from_bsym_swap_proxies(swaps))
    return del_last_used(new)


def by_a_visitor(trace):
    def visit(bsym):
        if bsym.sym.name != "sin":
            return VISIT_TYPE.NO_OP
        1 - 2 * torch.sin(bsym.args[0] / 2) ** 2
        return VISIT_TYPE.REPLACE

    return visitor_transform(trace, visit)


def by_a_symbol_with_a_meta(trace):
    own = Symbol("own_cos", meta=lambda x: ltorch.cos(x))
    replace_inplace(trace, position(trace, "sin"), lambda bsym: own(*bsym.args))
    assert [bsym.sym for bsym in line(trace, "own_cos").subsymbols] == [ltorch.cos]


@pytest.mark.parametrize(
    "edit",
    [
        cos_for_sin,
        by_new_lines,
        by_binding,
        by_swapping_proxies,
        by_a_visitor,
        by_a_symbol_with_a_meta,
    ],
)
def test_each_way_to_edit_gives_new_results_and_gradients(edit):
    check_edit(lambda x: x.sin() * x, edit, lambda x: x.cos() * x, [leaf(3, 4)])


@pytest.mark.parametrize(
    "compile_fn",
    [
        lambda fn, t: torch.compile(fn, backend="thunder", options={"transforms": t}),
        lambda fn, t: thunderfx(fn, transforms=t),
        lambda fn, t: thunder.jit(fn, transforms=t, double_backward=True),
    ],
)
def test_every_entry_point_edits_once(compile_fn):
    def double(trace):
        end = trace.bound_symbols.pop()
        with tracectx(trace):
            trace.add_bound_symbol(prims.python_return.bind((end.args[0][0] * 2,), output=None))

    with thunder.record_graphs() as graphs:
        got = observe(compile_fn(torch.sin, [Before(double)]), [leaf(4)], grad=True)
    assert_same(got, observe(lambda x: x.sin() * 2, [leaf(4)], grad=True))
    assert_executors(graphs)


def test_the_disk_cache_tells_edits_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("THUNDER_CACHE_DIR", str(tmp_path))

    def fn(x):
        return x.sin() + 1

    for edit, like in [(cos_for_sin, lambda x: x.cos() + 1), (lambda trace: None, fn)] * 2:
        check_edit(fn, edit, like, [leaf(3)])


def test_symbolic_sizes_stay_symbolic():
    def mean_for_sum(trace):
        def mean(bsym):
            [x] = bsym.args
            return x.reshape(x.numel).sum() / (x.shape[0] * x.size(1))

        replace_inplace(trace, position(trace, "sum"), mean)
        sizes = [3 if proxy.value.node.hint == 3 else 4 for proxy in trace.args[:-1]]
        torch.testing.assert_close(
            trace.python_callable()(*sizes, normal(3, 4))[0], normal(3, 4).mean()
        )

    calls = [leaf(3, 4)], [leaf(5, 6)]
    jitted = check_edit(lambda x: x.sum(), mean_for_sum, torch.mean, *calls, dynamic=True)
    assert thunder.cache_misses(jitted) == 1


def test_a_new_type_reaches_the_lines_that_follow():
    def widen(trace):
        replace_inplace(trace, position(trace, "exp"), lambda bsym: bsym.args[0].double().exp())

    def fn(x):
        return x.exp().split(2)[1].max(0).values

    check_edit(fn, widen, lambda x: fn(x.double()), [leaf(4, 3)], in_torch=["max"])


def test_a_real_tensor_stays_live():
    scale = torch.full((4,), 2.0, requires_grad=True)

    def scaled(trace):
        replace_inplace(trace, position(trace, "sin"), lambda bsym: bsym.args[0].sin() * scale)

    jitted = check_edit(torch.sin, scaled, lambda x: x.sin() * scale, [leaf(4)])
    scale.detach().add_(1)
    torch.testing.assert_close(result := jitted(leaf(4)), leaf(4).sin() * 3)
    torch.testing.assert_close(torch.autograd.grad(result.sum(), scale)[0], leaf(4).sin())


def test_writes_draws_autocast_and_bodies_survive():
    def with_activation(activation):
        def fn(x, w):
            y = F.dropout(activation(x), 0.5)
            y[0] += 1
            with torch.autocast("cpu", torch.bfloat16):
                low = activation(y @ w)
            with torch.no_grad():
                scale = activation(w).amax()
            saved = checkpoint(lambda z: activation(z) * 2, y, use_reentrant=False)
            return (
                low,
                saved * scale,
                torch.cond(x.sum() > 0, lambda z: activation(z), torch.exp, (x,)),
            )

        return fn

    args = [leaf(4, 4), leaf(4, 4, seed=1)]
    in_torch = ["empty_strided", "thunder_rng::bernoulli_", "mm", "_local_scalar_dense"]
    check_edit(
        with_activation(torch.sin), cos_for_sin, with_activation(torch.cos), args, in_torch=in_torch
    )


def test_a_whole_model_is_rebuilt_as_it_was():
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "vocab_size": 32}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=1, **sizes))
    ids = torch.arange(6)[None]

    def call_each_anew(trace):
        def visit(bsym):
            if not isinstance(bsym.output, TensorProxy) or bsym.sym == prims.unpack_trivial:
                return VISIT_TYPE.NO_OP
            bsym.sym(*bsym.args, **bsym.kwargs)
            return VISIT_TYPE.REPLACE

        return dce(visitor_transform(trace, visit))

    def step(module):
        loss = module(ids, labels=ids, use_cache=False).loss
        return loss, torch.autograd.grad(loss, list(model.parameters()))

    compiled = thunder.compile(model, transforms=[Before(call_each_anew)], fullgraph=True)
    torch.testing.assert_close(step(compiled), step(model))
    assert "cpuFusion" in str(thunder.last_backward_traces(compiled)[-1])


def test_an_executor_claims_what_a_transform_has_put_in():
    executor, seen = OperatorExecutor("noting"), []
    opaque = Symbol("opaque", meta=lambda x: TensorProxy(like=x), id="own.opaque")
    kernel = executor.register_operator("kernel", like=torch.cos, fn=torch.cos)
    note = executor.register_operator(
        "note", meta=lambda x: None, fn=lambda x: seen.append(x.clone())
    )
    executor.register_implementation("own.opaque", kernel)

    def edit(trace):
        old = line(trace, "sin")
        replace_inplace(trace, position(trace, "sin"), lambda bsym: opaque(*bsym.args))
        insert_inplace(trace, -1, lambda: note(old.output))

    def fn(x):
        return x.sin() + 1

    x = normal(4)
    jitted = check_edit(
        fn, edit, lambda x: x.cos() + 1, [x], grad=False, executors=[executor, "cpu"]
    )
    assert kernel in [bsym.sym for bsym in thunder.last_traces(jitted)[-1].bound_symbols]
    torch.testing.assert_close(seen, [x.cos()])
    with pytest.raises(RuntimeError, match="meta of opaque only declares its results"):
        thunder.jit(fn, transforms=[Before(edit)])(x)


def set_line(name, **changes):
    def edit(trace):
        made = {key: change(line(trace, name), trace) for key, change in changes.items()}
        trace.bound_symbols[position(trace, name)] = line(trace, name).from_bsym(**made)

    return edit


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (
            lambda t: t.bound_symbols.__delitem__(1),
            r"t0 is read, but no line .*\n  line 1: t1 = ltorch.mul\(t0",
        ),
        (lambda t: t.bound_symbols.insert(1, t.bound_symbols[1]), "t0 is defined for the second"),
        (lambda t: t.bound_symbols.__delitem__(-1), "does not end with a return"),
        (lambda t: t.bound_symbols.append(t.bound_symbols[-1]), "further lines follow its return"),
        (lambda t: t.bound_symbols.insert(1, "print()"), "no BoundSymbol"),
        (lambda t: from_trace(t), "it has no lines"),
        (set_line("sin", sym=lambda *_: torch.cos), "which is no Symbol"),
        (
            set_line("sin", sym=lambda *_: ltorch.sum),
            r"gives cpu f32\[\], not cpu f32\[3\]\n.*ltorch.sum",
        ),
        (
            set_line("sin", sym=lambda *_: ltorch.mm),
            r"a call raises .*\n(.*\n)*  line 1: t0 = ltorch.mm",
        ),
        (
            set_line("python_return", args=lambda b, _: (b.args[0] * 2,)),
            "returns 2 values in place of 1",
        ),
        (lambda t: visitor_transform(t, print), "must return a VISIT_TYPE; got None"),
    ],
)
def test_an_ill_formed_trace_names_its_line_and_its_transform(edit, message):
    class Innocent(Before):
        pass

    transforms = [Innocent(lambda trace: None), Before(edit), Innocent(lambda trace: None)]
    with pytest.raises(TraceError, match=message) as caught:
        thunder.jit(lambda x: x.sin() * 2, transforms=transforms)(normal(3))
    assert "Innocent" not in str(caught.value)
    assert "editing.Before()" in str(caught.value) or "VISIT_TYPE" in message


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda p, c: c, "must return a prologue, a computation and an epilogue"),
        (lambda p, c: (p, None, None), "must return a trace; got NoneType"),
        (lambda p, c: (from_trace(p), c, None), "changes the prologue"),
        (lambda p, c: (p, c, c), "changes the epilogue"),
    ],
)
def test_a_hook_that_returns_something_else(result, message):
    class Odd(thunder.Transform):
        def transform_traces_pre_prologue(self, prologue, computation, epilogue, **kwargs):
            return result(prologue, computation)

    with pytest.raises(TraceError, match=rf"Odd\(\) {message}"):
        thunder.jit(torch.sin, transforms=[Odd()])(normal(3))


def test_the_prologue_shows_the_guards():
    class Scaled(nn.Linear):
        def forward(self, x, scale):
            return super().forward(x) * scale

    jitted = thunder.jit(Scaled(4, 2))
    jitted(normal(3, 4), 5)
    [prologue] = thunder.last_prologue_traces(jitted)
    text = str(prologue)
    compile(text, "prologue", "exec")
    assert "def prologue(L, G):" in text
    assert "x = unpack(\"L['x']\")" in text
    assert "check_tensor_shape_and_metadata(x, (3, 4), 'cpu', torch.float32, False" in text
    assert "guard(\"L['scale'] == 5\")" in text
    with pytest.raises(TypeError, match="read-only"):
        prologue.bound_symbols.pop()


def test_a_function_is_traced_without_being_compiled():
    model = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4))

    def fn(x, *, shift):
        return {"y": model(x) + torch.ones(4) * shift}

    x, shift = normal(2, 4), normal(4)
    for trace in (thunder.trace(fn, x, shift=shift), thunder.trace()(fn, x, shift=shift)):
        check_trace(trace)
        assert names(trace) == ["linear", "layer_norm", "ones", "mul", "add"]
        assert trace.output["y"].shape == (2, 4)
        torch.testing.assert_close(trace.python_callable()(x, shift=shift), fn(x, shift=shift))
    trace.bound_symbols.insert(-1, prims.python_del.bind(trace.output["y"], output=None))
    with pytest.raises(TraceError, match="read after it has been deleted"):
        check_trace(trace)
    with pytest.raises(TypeError, match="not known while tracing"):
        thunder.trace(lambda x: x if x.sum() > 0 else -x, x)
    for branching in (lambda x: x if x.sum() else -x, lambda x: x if x.sum().item() == 0 else -x):
        with pytest.raises(TypeError, match="not known while tracing"):
            thunder.trace(branching, x)


def test_proxies_compare_and_write_as_tensors_do_while_tracing():
    def fn(x):
        y = x * (x != 1) + (x.flip(0) == x)
        row = y[0]
        row += 1
        return y

    x = torch.tensor([[1.0, 2.0], [1.0, 3.0]])
    trace = thunder.trace(fn, x)
    torch.testing.assert_close(trace.python_callable()(x), fn(x))
    own = Symbol("own", meta=fn)
    check_edit(lambda x: own(x), lambda _: None, fn, [x], grad=False)
    [given] = trace.args
    assert given in [trace.output, 1, given]
    assert (given != trace.output, bool(given), len({given, trace.output})) == (True, True, 2)


def test_a_line_written_as_an_operator_takes_its_symbols_keywords_or_another_function():
    def edit(trace):
        line(trace, "add").kwargs["alpha"] = 2
        line(trace, "sin")._call_ctx["sin"] = torch.cos

    check_edit(lambda x: x + x.sin(), edit, lambda x: x + 2 * x.cos(), [leaf(3)])

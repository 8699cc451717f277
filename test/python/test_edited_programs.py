"""Edits of compiled graphs: between their regions, and by fusion executors."""

import copy

import pytest
import torch

import thunder
import thunder.torch as ltorch
from editing import After, line, names, position
from support import FUSION, assert_executors, assert_same, leaf, normal, observe
from thunder import TensorProxy, TraceError
from thunder.core.trace import TraceTag, from_trace, tracectx
from thunder.core.transforms import VISIT_TYPE, insert_inplace, replace_inplace, visitor_transform
from thunder.core.vjp_utils import get_saved_for_backward_tensors, set_saved_for_backward_tensors
from thunder.dev_utils.profile_transform import ProfileTransform
from thunder.examine import get_fusions
from thunder.extend import FusionExecutor, OperatorExecutor

executor = OperatorExecutor("inserted")


def sorted_waves(x):
    return (x.sin().sort(0).values + 1).cos()


def edited(fn, *edits, **settings):
    return thunder.jit(fn, transforms=list(map(After, edits)), fullgraph=True, **settings)


def test_calls_between_regions_run_in_their_places():
    events = []
    note = executor.register_operator("note", meta=lambda *_: None, fn=lambda *x: events.append(x))

    def after_each_region(trace):
        def visit(bsym):
            if bsym.sym.is_fusion:
                note({"any": object}, bsym.sym.name, bsym.flat_proxy_outs[0])
            return VISIT_TYPE.INSERT_AFTER

        return visitor_transform(trace, visit)

    x, jitted = normal(5, 3), edited(sorted_waves, after_each_region)
    torch.testing.assert_close(jitted(x), sorted_waves(x))
    assert [event[:2] for event in events] == [({"any": object}, f"{FUSION}{n}") for n in (0, 1)]
    torch.testing.assert_close([event[2] for event in events], [x.sin(), sorted_waves(x)])
    final = thunder.last_traces(jitted)[-1]
    assert names(final) == [f"{FUSION}0", "note", "sort", f"{FUSION}1", "note"]
    assert line(final, "note").sym is note
    torch.testing.assert_close(final.python_callable()(x), (sorted_waves(x),))


@pytest.mark.parametrize("dynamic", [False, True])
def test_new_operations_are_compiled(dynamic):
    def flip_for_sort(trace):
        old = line(trace, "sort")
        at, x = position(trace, "sort"), old.args[0]
        del trace.bound_symbols[at]
        made = []
        insert_inplace(trace, at, lambda: made.append((x.T.flip(1) / (2 * x.shape[0])).T))
        swaps = {old.output[0]: made[0]}
        trace.bound_symbols = [bsym.from_bsym_swap_proxies(swaps) for bsym in trace.bound_symbols]

    def like(x):
        return (x.sin().flip(0) / (2 * len(x)) + 1).cos()

    jitted = edited(sorted_waves, flip_for_sort, dynamic=dynamic)
    with thunder.record_graphs() as graphs:
        for x in (normal(5, 3), normal(7, 4)):
            torch.testing.assert_close(jitted(x), like(x))
    assert_executors(graphs)
    assert len(graphs) == 2 - dynamic


def test_a_region_and_a_call_are_replaced():
    kernel = executor.register_operator("tangent", meta=lambda x: TensorProxy(like=x), fn=torch.tan)
    shift = torch.ones(3)

    def first(trace):
        replace_inplace(trace, position(trace, FUSION), lambda x: kernel(*x.args).mul_(2) + shift)

    def second(trace):
        assert "tangent" in names(trace)
        sort = line(trace, "sort")
        sort.args = (*sort.args[:2], True)

    x, jitted = normal(5, 3), edited(sorted_waves, first, second)
    for _ in range(2):
        want = ((x.tan() * 2 + shift).sort(0, descending=True).values + 1).cos()
        torch.testing.assert_close(jitted(x), want)
        shift += 1


def test_a_region_can_be_taken_apart_and_a_trace_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("THUNDER_CACHE_DIR", str(tmp_path))

    def without_the_addition(trace):
        region = line(trace, f"{FUSION}1")
        [add, cos] = region.subsymbols
        trace.bound_symbols[position(trace, f"{FUSION}1")] = cos.from_bsym(args=add.args[:1])

    x = normal(5, 3)
    for _ in range(2):
        got = edited(sorted_waves, without_the_addition)(x)
        torch.testing.assert_close(got, x.sin().sort(0).values.cos())
        torch.testing.assert_close(edited(sorted_waves, copy.copy)(x), sorted_waves(x))


def test_a_region_gets_another_function_or_other_members_in_place():
    def edit(trace):
        first, second = line(trace, f"{FUSION}0"), line(trace, f"{FUSION}1")
        compiled = first._call_ctx[first.sym.name]
        first._call_ctx[first.sym.name] = lambda x: [2 * compiled(x)[0]]
        [add, cos] = second.subsymbols
        second.subsymbols = [add, cos.from_bsym(sym=ltorch.exp)]
        functions.append(trace.python_callable())

    x, functions = normal(5, 3), []
    want, jitted = ((2 * x.sin()).sort(0).values + 1).exp(), edited(sorted_waves, edit)
    torch.testing.assert_close((jitted(x), *functions[0](x)), (want, want))
    assert get_fusions(thunder.last_traces(jitted)[-1])


def test_dce_of_a_compiled_trace_drops_a_region():
    def edit(trace):
        trace.bound_symbols[-1].args = ((line(trace, f"{FUSION}0").output[0],),)
        return thunder.core.transform_common.dce(trace)

    jitted = edited(sorted_waves, edit)
    torch.testing.assert_close(jitted(normal(5, 3)), normal(5, 3).sin())
    assert names(thunder.last_traces(jitted)[-1]) == [f"{FUSION}0"]


def halve_saved(trace):
    saved = get_saved_for_backward_tensors(trace)
    if TraceTag.AUGMENTED_FORWARD in trace.tags:
        made = []
        insert_inplace(trace, -1, lambda: made.extend(x.to(torch.float16) for x in saved))
        set_saved_for_backward_tensors(trace, made)
        return
    halves = [x.replace(f"half_{x.name}", dtype=torch.float16) for x in saved]
    set_saved_for_backward_tensors(trace, halves)
    for half, x in zip(halves, saved, strict=True):
        trace.bound_symbols.insert(len(trace.args), ltorch.to.bind(half, x.dtype, output=x))


@pytest.mark.parametrize("dynamic", [False, True])
def test_saved_tensors_may_change_their_type(dynamic):
    def fn(x, w):
        return torch.special.i0e(x * w)

    # Halves hold these and their products exactly, so only the saved result is rounded.
    args = [torch.tensor([[0.5, 1.0], [2.0, -1.5]], requires_grad=True) for _ in range(2)]
    jitted, dtypes = edited(fn, halve_saved, dynamic=dynamic), []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: dtypes.append(x.dtype) or x, lambda x: x
    ):
        got = torch.autograd.grad(jitted(*args).sum(), args)
    assert set(dtypes) == {torch.float16}
    with torch.autograd.graph.saved_tensors_hooks(torch.Tensor.half, torch.Tensor.float):
        torch.testing.assert_close(got, torch.autograd.grad(fn(*args).sum(), args))


def wider_operand(trace):
    replace_inplace(trace, position(trace, FUSION), lambda bsym: bsym.args[0].double())


def wider_result(trace):
    made = []
    insert_inplace(trace, -1, lambda: made.append(trace.output[0].double()))
    trace.bound_symbols[-1].args = ((made[0], *trace.bound_symbols[-1].args[0][1:]),)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (wider_operand, r"is cpu f64\[5, 3\], not cpu f32\[5, 3\]\n  line \d: \[.*Fusion1"),
        (wider_result, r"its result 0 is cpu f64\[5, 3\], not cpu f32"),
        (lambda t: t.bound_symbols.__delitem__(position(t, "sort")), "is read, but no line"),
        (lambda t: setattr(line(t, FUSION), "subsymbols", []), "none of its members gives"),
        (lambda t: line(t, FUSION)._call_ctx.update(other=print), "under the name that it calls"),
        (lambda t: setattr(line(t, FUSION), "args", (1.0,)), "a region keeps its arguments"),
        (
            lambda t: (t.tags & {TraceTag.BACKWARD} and halve_saved(t)) or None,
            "saves its tensor 0 as it was",
        ),
    ],
)
def test_an_edit_that_does_not_fit(edit, message):
    def fn(x):
        return sorted_waves(x) if x.size(0) == 5 else x.exp()

    x = leaf(2) if "saves" in message else normal(5, 3)
    with pytest.raises(TraceError, match=rf"editing.After\(\) made is ill-formed: .*{message}"):
        edited(fn, edit)(x)


def test_a_view_refuses_edits_and_gives_a_copy_that_takes_them():
    x, jitted = normal(5, 3), thunder.jit(sorted_waves)
    jitted(x)
    view = thunder.last_traces(jitted)[0]
    for edit in (
        lambda: view.bound_symbols.pop(),
        lambda: setattr(view, "bound_symbols", []),
        lambda: setattr(view.bound_symbols[1], "sym", ltorch.cos),
        lambda: view.set_provenance("mine"),
    ):
        with pytest.raises(TypeError, match="read-only view"):
            edit()
    own = from_trace(view)
    own.bound_symbols = [bsym.from_bsym() for bsym in view.bound_symbols]
    line(own, "sin").sym = ltorch.cos
    line(own, "cos").header = "was\nsin"
    assert "  # was\n  # sin\n  t0 = ltorch.cos(x)" in str(own)
    torch.testing.assert_close(own.python_callable()(x), ((x.cos().sort(0).values + 1).cos(),))
    with tracectx(view), pytest.raises(TypeError, match="read-only view"):
        view.args[0].cos()


class Replaying(FusionExecutor):
    def __init__(self):
        super().__init__("replaying")
        for symbol in (ltorch.sin, thunder.prims.cos, thunder.prims.add):
            self.register_supported(symbol)

    def fuse(self, region, fusion_counter):
        parts = {"inputs": region.inputs, "outputs": region.outputs, "bsyms": region.bound_symbols}
        function = region.as_trace().python_callable()
        return self.register_temporary_operation(f"Replay{fusion_counter}", function, **parts)


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_fusion_executor_takes_operations_by_their_decompositions(dynamic):
    jitted = thunder.jit(sorted_waves, executors=[Replaying(), "cpu"], dynamic=dynamic)
    args = [leaf(5, 3)]
    assert_same(observe(jitted, args, grad=True), observe(sorted_waves, args, grad=True))
    final = thunder.last_traces(jitted)[-1]
    assert [name for name in names(final) if name[:3] in ("Rep", "sor")] == [
        "Replay0",
        "sort",
        "Replay1",
    ]
    region = line(final, "Replay1")
    assert (region.sym.executor.name, [x.sym for x in region.subsymbols]) == (
        "replaying",
        [ltorch.add, ltorch.cos],
    )
    assert "Replay0" in names(thunder.last_backward_traces(jitted)[-1])


def test_fuel_caps_the_regions():
    fuser = Replaying()
    fuser.set_fuel(1)
    jitted = thunder.jit(sorted_waves, executors=[fuser, "cpu"])
    torch.testing.assert_close(jitted(normal(5, 3)), sorted_waves(normal(5, 3)))
    assert [name for name, _ in get_fusions(thunder.last_traces(jitted)[-1])] == [
        "Replay0",
        f"{FUSION}0",
    ]
    with pytest.raises(ValueError, match="count of regions"):
        fuser.set_fuel(-1)


def test_a_profile_holds_the_chosen_lines_of_the_chosen_runs():
    def steps(profile):
        known = (f"{FUSION}0", "aten::sort", f"{FUSION}1")
        return [
            event.name for event in profile.events() if event.name in known and not event.cpu_parent
        ]

    transform = ProfileTransform(warmup_runs=1, number_runs=2, start_idx=2)
    x, jitted = normal(5, 3), thunder.jit(sorted_waves, transforms=[transform])
    jitted(x)
    with pytest.raises(RuntimeError, match="only warm up"):
        transform.get_profile()
    plugin = thunder.plugins.Profile("^x$")
    compiled = thunder.compile(lambda x: sorted_waves(x) * x, plugins=plugin)
    for _ in range(4):
        torch.testing.assert_close((jitted(x), compiled(x)), (sorted_waves(x), sorted_waves(x) * x))
    assert steps(transform.get_profile()) == ["aten::sort", f"{FUSION}1"] * 2
    assert steps(plugin.profile) == [f"{FUSION}0", "aten::sort"]

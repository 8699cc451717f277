"""The executors whose regions go to `torch.compile`, and the options that reach it."""

import pytest
import torch
import torch.nn.functional as F

import thunder
import thunder.torch as ltorch
from support import assert_same, fusions, leaf, normal, observe, torch_calls
from thunder import prims
from thunder.executors import torch_compile

COMPILE = torch.compile


def run(fn, *calls, executors=("torchcompile",), grad=False, dynamic=None, **options):
    """Compares each call with eager, and gives the graphs."""
    options = {"executors": executors, **options}
    compiled = COMPILE(fn, backend="thunder", fullgraph=True, dynamic=dynamic, options=options)
    with thunder.record_graphs() as graphs:
        for args in calls:
            assert_same(observe(compiled, args, grad=grad), observe(fn, args, grad=grad))
    return graphs


def regions(graphs):
    operations = [op for graph in graphs for op in graph.operations("fuse")]
    return [(op.label, op.executor) for op in operations if op.label.startswith("TorchCompile")]


@pytest.fixture
def received(monkeypatch):
    """The keywords of each call of `torch.compile`, which is spared the work."""
    calls = []
    monkeypatch.setattr(torch, "compile", lambda fn, **keywords: calls.append(keywords) or fn)
    return calls


def rotary(x, cos, sin):
    first, second = x.exp().chunk(2, -1)
    return (torch.cat([-second, first], -1) * sin + cos).tanh() * 2


def test_inductor_compiles_prims_div_with_fullgraph_forward_and_backward():
    from torch._inductor import metrics

    def fn(x, i):
        whole = prims.div(i, 2), prims.div(-7, i), prims.div(i > 0, True)
        return prims.div(1.0, prims.div(x, 3.0)), *whole

    before = metrics.generated_kernel_count
    args = (leaf(4), torch.tensor([-7, 2, -3, 2**53 + 3]))
    graphs = run(fn, args, grad=True, torch_compile_fullgraph=True)
    assert regions(graphs) == [("TorchCompile0", "torchcompile")] * 2
    assert metrics.generated_kernel_count >= before + 2
    assert not torch_calls(graphs)


def a_backend(graph, inputs):
    return graph


@pytest.mark.parametrize(
    ("options", "keywords", "in_mlir", "in_trace"),
    [
        ({}, {}, "{fullgraph = true}", "fullgraph=True"),
        ({"fullgraph": False}, {"fullgraph": False}, "fullgraph = false", "fullgraph=False"),
        ({"backend": "eager"}, {"backend": "eager"}, 'backend = "eager"', 'backend="eager"'),
        ({"backend": a_backend}, {"backend": a_backend}, '"a_backend"', 'backend="a_backend"'),
        ({"backend": "reduce-overhead"}, {"mode": "reduce-overhead"}, "mode = ", 'mode="reduce-'),
        ({"mode": "max-autotune"}, {"mode": "max-autotune"}, "mode = ", 'mode="max-autotune"'),
        ({"dynamic": True}, {"dynamic": True}, "dynamic = true", "dynamic=True"),
        ({"dynamic": False}, {"dynamic": False}, "dynamic = false", "dynamic=False"),
        (
            {"options": {"cpp.threads": 1}},
            {"options": {"cpp.threads": 1}},
            "options = {cpp.threads = 1",
            'options={"cpp.threads": 1}',
        ),
    ],
)
def test_each_option_reaches_torch_compile(received, options, keywords, in_mlir, in_trace):
    options = {f"torch_compile_{key}": value for key, value in options.items()}
    [graph] = run(torch.tanh, (normal(4),), **options)
    assert received == [{"fullgraph": True, **keywords}]
    [launch] = [line for line in graph.mlir().splitlines() if "thunder.launch" in line]
    assert in_mlir in launch
    assert in_trace in graph.trace()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "inductr"}, "backend must be one of .*'inductor'.*'reduce-overhead'"),
        ({"mode": "fast"}, "mode must be one of 'default', .*got 'fast'"),
        ({"fullgraph": "yes"}, "must be one of True, False"),
        ({"dynamic": "yes"}, "must be one of True, False, None"),
        ({"options": ["x"]}, "must be a dict"),
        ({"mode": "default", "options": {}}, "not both"),
        ({"mode": "default", "backend": "max-autotune"}, "two modes"),
    ],
)
def test_a_bad_option_lists_the_valid_values(options, message):
    with pytest.raises(Exception, match=message):
        run(torch.tanh, (normal(4),), **{f"torch_compile_{k}": v for k, v in options.items()})


def test_a_region_is_compiled_once_with_grad_and_autocast_off():
    states = []

    def backend(graph, inputs):
        states.append((torch.is_grad_enabled(), torch.is_autocast_enabled("cpu")))
        return graph

    args = (leaf(4, 4),)
    with torch.autocast("cpu"):
        graphs = run(lambda x: x @ x, args, args, torch_compile_backend=backend)
    assert regions(graphs) == [("TorchCompile0", "torchcompile")]
    assert states == [(False, False)]


def test_effects_stay_in_pytorch_and_sizes_reach_the_region():
    def fn(x):
        noisy = x.sin().flatten() + torch.rand(x.numel())
        return noisy.view(x.size(0), -1).split(8, 1)[0] * x.size(0)

    calls = [(normal(rows, 3),) for rows in (4, 5, 6)]
    graphs = run(fn, *calls, dynamic=True, torch_compile_backend="aot_eager")
    assert [label for label, _ in regions(graphs)] == ["TorchCompile0", "TorchCompile1"]
    assert list(torch_calls(graphs)) == ["rand"]


def test_torchcompile_cat_takes_only_groups_with_a_cat():
    assert thunder.torchcompile_cat_executor is torch_compile.torch_compile_cat_ex
    args = (normal(4, 8), normal(8, seed=1), normal(8, seed=2))
    executors = ["torchcompile_cat", "cpu"]
    [graph] = run(rotary, args, executors=executors, torch_compile_backend="aot_eager")
    taken = [op.target for op in graph.operations("claim") if op.executor == "torchcompile_cat"]
    assert [target[6:].split(".")[0] for target in taken] == ["split", "neg", "cat", "mul", "add"]
    assert len(fusions([graph])) == 2


def test_variants_share_one_numbering(received):
    variant = torch_compile.TorchCompileExecutor("variant", [ltorch.cumsum], mode="max-autotune")
    assert torch_compile.torch_compile_executor is thunder.get_executor("torchcompile")
    executors = [torch_compile.torch_compile_xentropy_ex, variant, "cpu"]

    def fn(x, target):
        return F.cross_entropy(x.cumsum(0), target).exp()

    graphs = run(fn, (normal(3, 5), torch.tensor([1, 0, 4])), executors=executors)
    assert regions(graphs) == [
        ("TorchCompile0", "variant"),
        ("TorchCompile1", "torchcompile_xentropy"),
    ]
    assert [keywords.get("mode") for keywords in received] == [None, "max-autotune"]
    assert fusions(graphs) == ["cpuFusion0"]


def test_a_trace_offers_its_regions_and_their_options():
    jitted = thunder.jit(rotary, executors=["torchcompile"], torch_compile_backend="aot_eager")
    args = (normal(4, 8), normal(8, seed=1), normal(8, seed=2))
    want = jitted(*args)
    trace = thunder.last_traces(jitted)[-1]
    assert trace.python_ctx()["TorchCompile0"].options == {
        "backend": "aot_eager",
        "fullgraph": True,
    }
    by_name = dict(zip(["x", "cos", "sin"], args, strict=True))
    [got] = trace.python_callable()(*(by_name[proxy.name] for proxy in trace.args))
    torch.testing.assert_close((got, want), (rotary(*args),) * 2)


def test_make_compiled_takes_the_members_of_a_fusion(request):
    jitted = thunder.jit(lambda x: (x * 2).softmax(-1), cache="symbolic values")
    jitted(normal(4, 8))
    received = request.getfixturevalue("received")
    [fusion] = [b for b in thunder.last_traces(jitted)[-1].bound_symbols if b.sym.is_fusion]
    region = torch_compile.make_compiled(
        fusion.subsymbols, fusion.flat_proxy_args, fusion.flat_proxy_outs, mode="lite"
    )
    torch.testing.assert_close(region(normal(3, 5)), ((normal(3, 5) * 2).softmax(-1),))
    assert received[-1] == {"fullgraph": True, "mode": "lite"}

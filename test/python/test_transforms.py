"""Transforms, plugins and recipes, and the lines of a trace as they see them."""

import copy

import pytest
import torch
import torch.nn.functional as F

import thunder
from support import assert_executors, leaf, normal
from thunder.core.recipe import Lookaside, PluginPolicy
from thunder.core.transforms import add_transform
from thunder.dev_utils.debug_transform import DebugTransform, debug_execution_trace
from thunder.dev_utils.nvtx_profile_transform import NvtxProfileTransform
from thunder.dynamo import ThunderCompiler, thunderfx
from thunder.transforms.cudagraph import CUDAGraphTransform


def model(x, w):
    return torch.special.zeta(torch.tanh(x) + 3, w).sort(0, descending=True)[0] * 2


def kinds(transforms):
    return [type(transform) for transform in transforms]


class Log(thunder.Transform):
    def __init__(self):
        self.events = []

    def transform_module(self, model):
        self.events.append(type(model).__name__)

    def transform_traces_pre_prologue(self, prologue, computation, epilogue, **kwargs):
        self.events.append(("captured", "cpuFusion" in str(computation)))
        assert "cpu" in [executor.name for executor in kwargs["executors_list"]]
        return prologue, computation, epilogue

    def transform_trace_post_optimization(self, trace, **kwargs):
        self.events.append((trace.graph.name, "cpuFusion" in str(trace)))
        return trace

    def transform_state_dict_for_submodule(self, model, submodule_name, state_dict):
        return {name.lower(): value for name, value in state_dict.items()}

    def reverse_transform_state_dict_for_submodule(self, model, submodule_name, state_dict):
        return {name.upper(): value for name, value in state_dict.items()}


class TestHooks:
    def test_each_runs_in_its_turn(self):
        log = Log()
        module = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh())
        jitted = thunder.jit(module, transforms=[log])
        jitted(normal(2, 4))
        stages = [("captured", False), ("computation", True), ("backward_fn", True)]
        assert log.events == ["ThunderModule", *stages]
        assert [trace.name for trace in thunder.last_prologue_traces(jitted)] == ["prologue"]

        assert list(jitted.original_state_dict()) == ["0.WEIGHT", "0.BIAS"]
        jitted.load_original_state_dict({"0.WEIGHT": torch.eye(4), "0.BIAS": torch.ones(4)})
        assert module[0].bias.tolist() == [1] * 4

        more = add_transform(jitted, transform=CUDAGraphTransform())
        assert kinds(thunder.list_transforms(copy.deepcopy(more))) == [Log, CUDAGraphTransform]
        assert thunder.list_transforms(jitted) == [log]
        assert log.events.count("ThunderModule") == 1

    def test_a_repr_evaluates(self):
        for transform in (CUDAGraphTransform(), NvtxProfileTransform()):
            assert type(eval(repr(transform))) is type(transform)

    @pytest.mark.parametrize(
        "compile_fn",
        [
            lambda fn: torch.compile(fn, backend="thunder", mode="reduce-overhead"),
            lambda fn: torch.compile(fn, backend=ThunderCompiler(), mode="reduce-overhead"),
            lambda fn: torch.compile(
                fn, backend="thunder", options={"transforms": [CUDAGraphTransform()]}
            ),
            lambda fn: thunderfx(fn, mode="reduce-overhead", transforms=[CUDAGraphTransform()]),
            lambda fn: thunder.compile(fn, plugins="reduce-overhead"),
        ],
    )
    @pytest.mark.filterwarnings("error::UserWarning")
    def test_every_way_to_ask_for_cuda_graphs(self, compile_fn):
        with thunder.record_graphs() as graphs:
            torch.testing.assert_close(compile_fn(torch.exp)(normal(3)), normal(3).exp())
        assert [kinds(graph.options.transforms) for graph in graphs] == [[CUDAGraphTransform]]

    def test_parameters_are_static_in_both_directions(self):
        with thunder.record_graphs() as graphs:
            thunder.jit(torch.nn.LayerNorm(4))(leaf(2, 4))
        for graph in graphs:
            inputs = thunder.core.trace.TraceCtx(graph, "import").args
            static = [inputs[position] for position in graph.static_inputs]
            assert static
            assert static == [proxy for proxy in inputs if proxy.shape == (4,)]


class TestDebugTransform:
    def test_callbacks_see_real_values_and_leave_comments(self):
        before, after = {}, {}

        def pre(bsym, *args, **kwargs):
            before[bsym.sym.name] = (args, kwargs)
            return f"reads {len(args)}\nprint('text')"

        def post(bsym, output, *args, **kwargs):
            after[bsym.sym.name] = (output, args)

        x, w = normal(3, 4), normal(4).exp()
        jitted = debug_execution_trace(thunder.jit(model), pre, post)
        torch.testing.assert_close(jitted(x, w), model(x, w))
        torch.testing.assert_close(before["cpuFusion0"], ((x,), {}))
        operands = (x.tanh() + 3, w)
        torch.testing.assert_close(after["special_zeta"], (torch.special.zeta(*operands), operands))
        # The last kernel would otherwise write its result over its input.
        [last] = [name for name in after if "Fusion" in name][-1:]
        torch.testing.assert_close(after[last], ((model(x, w),), (model(x, w) / 2,)))
        assert before["sort"][0][1:] == (0, True)

        trace = thunder.last_traces(jitted)[-1]
        assert "  # reads 1\n  # print('text')\n  [t" in str(trace)
        torch.testing.assert_close(trace.python_callable()(x, w)[0], model(x, w))

    def test_backward_and_symbolic_sizes(self):
        seen = []

        def post(bsym, output, *args, **kwargs):
            seen.append((bsym.sym.name, output))

        def fn(x):
            return torch.special.i1(x.reshape(-1).sin())

        transform = DebugTransform(post_callback=post)
        jitted = thunder.jit(fn, transforms=[transform], cache="symbolic values")
        x = leaf(3, 4)
        result = jitted(x)
        seen.clear()
        result.sum().backward()
        assert len(seen) > 1
        torch.testing.assert_close(seen[-1][1][0].view(3, 4), x.grad)

    def test_errors(self):
        with pytest.raises(RuntimeError, match="needs a pre_callback"):
            debug_execution_trace(thunder.jit(torch.exp))
        with pytest.raises(TypeError, match="must be callable"):
            DebugTransform(pre_callback="print")
        with pytest.raises(TypeError, match="must return a str or None"):
            debug_execution_trace(thunder.jit(torch.exp), lambda *_: 1)(normal(3))


def test_the_profiler_shows_each_region_by_name():
    executor = thunder.extend.OperatorExecutor("profiled")
    halve = executor.register_operator("halve", like=lambda x: x / 2, fn=lambda x: x / 2)
    jitted = thunder.jit(lambda x: halve(x.sin()).cos(), executors=[executor, "cpu"])
    jitted(normal(4))
    with torch.profiler.profile() as profile:
        jitted(normal(4))
    names = [event.name for event in profile.events()]
    assert {"cpuFusion0", "cpuFusion1"} <= set(names)
    assert any("halve" in name for name in names)


def test_arguments_and_ids_of_bound_symbols():
    jitted = thunder.jit(lambda x, w: torch.add(x.tanh(), w, alpha=2).sum([0], dtype=torch.double))
    jitted(normal(3, 4), normal(4))
    first, *_, last = thunder.last_traces(jitted)
    unpack, _, tanh, add, total, returned = first.bound_symbols
    assert (tanh.sym.id, add.sym.id) == ("torch.tanh", "torch.add")
    assert (add.args, add.kwargs) == ((tanh.output, first.args[1]), {"alpha": 2})
    assert total.flat_args == [add.output, 0, torch.double]
    assert returned.args == ((total.output,),)
    ids = thunder.prims.PrimIDs
    symbols = (unpack, tanh.subsymbols[0], returned)
    assert [bsym.sym.id for bsym in symbols] == [ids.UNPACK_TRIVIAL, ids.TANH, ids.RETURN]
    region = last.bound_symbols[2]
    assert (region.sym.id, set(region.args)) == ("cpuFusion0", set(last.args))


def helper(x):
    return x + 1


class TestRecipes:
    def test_plugins_surround_the_recipe(self):
        class Early(thunder.Plugin):
            def setup_transforms(self):
                return [NvtxProfileTransform()]

        class Own(thunder.Recipe):
            def setup_transforms(self):
                return [Log()]

            def setup_config(self):
                return {"cache": "symbolic values"}

        assert Early.policy is PluginPolicy.PRE
        recipe = Own()
        jitted = thunder.compile(torch.exp, recipe, plugins=["reduce-overhead", Early()])
        expected = [NvtxProfileTransform, Log, CUDAGraphTransform]
        assert kinds(thunder.list_transforms(jitted)) == expected
        assert thunder.cache_option(jitted).value == "symbolic values"
        assert recipe.plugins == []

    @pytest.mark.parametrize("interpreter", ["thunder.jit", "thunder.fx"])
    def test_lookasides_replace_calls_and_their_gradients(self, interpreter):
        class Swap(thunder.Plugin):
            def setup_lookasides(self):
                return [Lookaside(F.gelu, torch.sin), Lookaside(helper, lambda x: x * 3)]

        def fn(x):
            return helper(F.gelu(x))

        x = leaf(5)
        recipe = thunder.recipes.BaseRecipe(interpreter=interpreter, plugins=Swap())
        result = thunder.compile(fn, recipe)(x)
        result.sum().backward()
        torch.testing.assert_close((result, x.grad), (x.sin() * 3, x.cos() * 3))
        torch.testing.assert_close(thunder.jit(fn)(x), fn(x))

    def test_auto_picks_the_longest_key_that_validates(self, monkeypatch):
        monkeypatch.setattr(thunder.Recipe, "_by_class_path", {})

        @thunder.Recipe.register("torch.nn")
        class Short(thunder.Recipe):
            pass

        @thunder.Recipe.register("torch.nn.modules.linear")
        class Long(thunder.Recipe):
            @classmethod
            def validate(cls, model):
                return model.bias is None

        pick = thunder.Recipe.get_for_model
        assert type(pick(torch.nn.Linear(2, 2, bias=False))) is Long
        assert type(pick(torch.nn.Linear(2, 2))) is Short

    def test_bad_registrations(self):
        with pytest.raises(ValueError, match="cannot name one"):
            thunder.recipes.register_recipe("auto", thunder.Recipe)
        with pytest.raises(TypeError, match=r"subclass of thunder\.Plugin"):
            thunder.plugins.register_plugin("mine", print)


def test_around_call_sees_each_call_once_even_of_a_forward_that_is_wrapped_again():
    calls = []

    class Counting(thunder.Transform):
        def around_call(self, model, call):
            return lambda *args: calls.append(1) or call(*args)

    model, x = torch.nn.Sequential(torch.nn.Tanh()), normal(3)
    jitted = thunder.jit(model, transforms=[Counting()])
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close([jitted(x), jitted.forward(x)], [x.tanh()] * 2)
        jitted.forward = inner = jitted.forward
        assert model.forward is not inner
        jitted.forward = lambda x: inner(x) + 1
        torch.testing.assert_close([jitted(x), jitted.forward(x)], [x.tanh() + 1] * 2)
    assert len(calls) == 4
    assert_executors(graphs)

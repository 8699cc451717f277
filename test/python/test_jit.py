"""`thunder.jit`, its module, its cache and its options."""

import copy
import itertools
import pickle
import subprocess
import sys
import warnings

import pytest
import torch
from torch import nn

import thunder
from support import assert_executors, fusions, leaf, normal
from thunder.core.compile_data import get_compile_option
from thunder.core.options import CACHE_OPTIONS
from thunder.dynamo import thunderfx


def scaled_tanh(x, scale=2):
    """Has a docstring."""
    return torch.tanh(x) * scale


def graphs_of(jitted):
    traces = thunder.last_traces(jitted) + thunder.last_backward_traces(jitted)
    return list(dict.fromkeys(trace.graph for trace in traces))


def counts(jitted):
    return thunder.cache_hits(jitted), thunder.cache_misses(jitted)


def test_importing_is_lazy_and_every_name_resolves():
    script = (
        "import sys, thunder\n"
        "assert 'torch._dynamo' not in sys.modules\n"
        "[getattr(thunder, name) for name in dir(thunder)]\n"
        "assert thunder.float32 is sys.modules['torch'].float32 and thunder.__version__\n"
        "assert thunder.torch.__name__ == 'thunder.torch'\n"
        "assert not hasattr(thunder, 'no_such_name')\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class TestFunctions:
    def test_values_gradients_and_name(self):
        jitted, x = thunder.jit(scaled_tanh), leaf(5)
        assert (jitted.__name__, jitted.__doc__) == ("scaled_tanh", "Has a docstring.")
        got, want = jitted(x, scale=3), scaled_tanh(x, scale=3)
        torch.testing.assert_close(got, want)
        torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (got, want)))
        assert_executors(graphs_of(jitted))

    def test_no_tensor_work_has_no_traces_and_spoils_nothing(self):
        jitted = thunder.jit(lambda x, works: x.exp() if works else x)
        assert jitted(3, False) == 3
        assert jitted(torch.ones(()), False) == 1
        assert thunder.last_traces(jitted) == []
        jitted(normal(3), True)
        assert_executors(graphs_of(jitted))

    def test_a_graph_break_lists_graph_after_graph(self, capsys):
        def fn(x):
            y = x.sin()
            print("between")
            return y.cos()

        jitted = thunder.jit(fn)
        for _ in range(2):
            jitted(normal(3))
        assert capsys.readouterr().out == "between\n" * 2
        firsts = thunder.last_traces(jitted)[:: len(thunder.stages())]
        assert [trace.bound_symbols[1].sym.name for trace in firsts] == ["sin", "cos"]
        assert counts(jitted) == (1, 1)

    def test_an_inner_jit_is_inlined(self):
        inner = thunder.jit(scaled_tanh, executors=[])
        outer = thunder.jit(lambda x: inner(inner(x)) + 1)
        with pytest.warns(UserWarning, match="scaled_tanh is called from compiled code") as caught:
            torch.testing.assert_close(outer(normal(3)), scaled_tanh(scaled_tanh(normal(3))) + 1)
        assert len(caught) == 1
        assert len(graphs_of(outer)) == 1
        assert_executors(graphs_of(outer))

    def test_disable_torch_autograd(self):
        jitted = thunder.jit(scaled_tanh, disable_torch_autograd=True)
        assert not jitted(leaf(3)).requires_grad
        assert thunder.last_backward_traces(jitted) == []

    def test_grad(self):
        x, scale = leaf(4), leaf(4, seed=1)
        gradients = thunder.grad(scaled_tanh)
        want = torch.autograd.grad(scaled_tanh(x, scale).sum(), (x, scale))
        torch.testing.assert_close(gradients(x, scale), list(want))
        assert_executors(graphs_of(gradients))
        with pytest.raises(ValueError, match="requires grad"):
            thunder.grad(lambda x: x)(normal(3))

    @pytest.mark.parametrize("ask", [thunder.last_traces, thunder.last_backward_traces])
    def test_questions_need_a_compiled_and_called_function(self, ask):
        with pytest.raises(TypeError, match="doesn't seem to be a thunder compiled function"):
            ask(scaled_tanh)
        with pytest.raises(TypeError, match="doesn't seem to have been called yet"):
            ask(thunder.jit(scaled_tanh))
        assert thunder.compile_stats(scaled_tanh) is thunder.compile_data(scaled_tanh) is None


class TestModules:
    @pytest.fixture
    def model(self):
        model = nn.Sequential(nn.Linear(4, 4), nn.Tanh())
        model.title = "tiny"
        return model

    def test_it_shares_the_models_state_under_its_names(self, model):
        jitted = thunder.jit(model)
        assert isinstance(jitted, thunder.ThunderModule)
        assert (jitted._model, jitted.title) == (model, "tiny")
        assert list(jitted.state_dict()) == list(dict(jitted.named_parameters()))
        assert jitted.get_parameter("0.weight") is model[0].weight
        assert jitted.get_submodule("0") is model[0]
        assert (jitted.eval().training, model.training) == (False, False)
        jitted.load_state_dict({"0.weight": torch.eye(4), "0.bias": torch.ones(4)})
        assert model[0].bias.tolist() == [1] * 4
        parent = nn.ModuleDict({"child": jitted})
        assert not parent.load_state_dict(parent.state_dict()).missing_keys

    def test_it_trains_and_its_copy_has_its_own_weights(self, model):
        jitted, x = thunder.compile(model), normal(2, 4)
        want = torch.autograd.grad(model(x).sum(), list(model.parameters()))
        torch.testing.assert_close(thunder.grad(jitted)(x), list(want))
        assert_executors(graphs_of(jitted), in_torch={"addmm", "mm"})
        assert "t_0_weight" in str(thunder.last_traces(jitted)[0])
        twin = copy.deepcopy(jitted).requires_grad_(False)
        twin._model[0].weight.zero_()
        torch.testing.assert_close(twin(x)[0], model[0].bias.tanh())
        assert model[0].weight.any()
        assert isinstance(pickle.loads(pickle.dumps(jitted)), thunder.ThunderModule)


class TestCache:
    def test_constant_values_and_traces_on_a_hit(self):
        jitted = thunder.jit(scaled_tanh)
        for args in [(leaf(2, 2),), (normal(2, 2).t(),), (leaf(2, 2), 2.0), (leaf(2, 2),)]:
            jitted(*args)
            assert bool(thunder.last_backward_traces(jitted)) == args[0].requires_grad
        assert counts(jitted) == (1, 3)
        stats = thunder.compile_stats(jitted)
        assert (stats.calls, len(stats.last_prologue_traces)) == (4, 1)
        assert stats.last_trace_construction_time() == 0
        assert stats.last_cache_lookup_time() > 0
        assert stats.last_prologue_execution_time() > 0
        assert stats.last_computation_execution_time() > 0

    @pytest.mark.parametrize(
        ("cache", "sizes", "expected"),
        [
            ("No Caching", [3, 3], (0, 2)),
            (CACHE_OPTIONS.SYMBOLIC_VALUES, [3, 4, 5], (2, 1)),
            ("same input", [3, 3], (1, 1)),
        ],
    )
    def test_modes(self, cache, sizes, expected):
        jitted = thunder.jit(scaled_tanh, cache=cache)
        for size in sizes:
            torch.testing.assert_close(jitted(normal(size), size), scaled_tanh(normal(size), size))
        assert counts(jitted) == expected
        assert isinstance(thunder.cache_option(jitted), CACHE_OPTIONS)
        assert_executors(graphs_of(jitted))

    @pytest.mark.parametrize("settings", [{"cache": "symbolic values"}, {"dynamic": True}])
    def test_sizes_that_start_equal_may_part(self, settings):
        jitted, fx = thunder.compile(scaled_tanh, **settings), thunderfx(scaled_tanh, **settings)
        for fn, shape in itertools.product((jitted, fx), ((4, 4), (4, 5), (6, 3))):
            torch.testing.assert_close(fn(normal(*shape)), scaled_tanh(normal(*shape)))
        assert (counts(jitted), len(fx._backend.subgraph_infos)) == ((2, 1), 1)
        assert thunder.cache_option(jitted) is CACHE_OPTIONS.SYMBOLIC_VALUES
        assert_executors(graphs_of(jitted))

    def test_dynamic_overrides_a_mode_that_contradicts_it(self):
        with pytest.warns(UserWarning, match="dynamic=False overrides cache='symbolic values'"):
            jitted = thunder.jit(scaled_tanh, cache="symbolic values", dynamic=False)
        assert thunder.cache_option(jitted) is CACHE_OPTIONS.CONSTANT_VALUES

    def test_values_that_depend_on_data_compile_once(self):
        def fn(x):
            return x * x.sum().item() + x[x > 0].numel()

        jitted = thunder.jit(fn)
        for seed in range(3):
            torch.testing.assert_close(jitted(normal(9, seed=seed)), fn(normal(9, seed=seed)))
        assert counts(jitted) == (2, 1)
        assert fusions(graphs_of(jitted))

    def test_past_the_recompile_limit_it_says_why_and_goes_on(self):
        fused, plain = thunder.jit(scaled_tanh), thunder.jit(scaled_tanh, executors=[])
        with torch._dynamo.config.patch(recompile_limit=1, accumulated_recompile_limit=1):
            with pytest.warns(UserWarning, match="recompile limit of 1.*size mismatch") as caught:
                [fused(normal(size)) for size in (2, 3, 4)]
            plain(normal(2))
        assert len(caught) == 1
        assert_executors(graphs_of(fused))
        assert_executors(graphs_of(plain), in_torch={"tanh", "mul"}, fused=False)


class Curious(thunder.Executor):
    def pin(self, dynamo_graph):
        self.colour = get_compile_option("colour", "What to paint.")


class TestOptions:
    def test_queries_are_answered_and_reported(self, capsys):
        executor = Curious("curious")
        jitted = thunder.jit(scaled_tanh, executors=[executor], colour="red", color="blue")
        with pytest.warns(UserWarning, match="no option 'color'; the nearest is 'colour'"):
            jitted(normal(3))
        assert (executor.colour, get_compile_option("colour", "")) == ("red", None)
        assert thunder.compile_stats(jitted).last_compile_reasons["colour"] == ["What to paint."]
        assert thunder.compile_data(jitted).executors_list[0] is executor
        thunder.last_compile_options(jitted)
        assert capsys.readouterr().out == (
            "Used compile options:\n\tcolour. What to paint.\nUnused compile options:\n\tcolor\n"
        )

    @pytest.mark.filterwarnings("error::UserWarning")
    def test_fullgraph_and_disable(self):
        def broken(x):
            torch._dynamo.graph_break()
            return x.sin()

        with pytest.raises(torch._dynamo.exc.Unsupported):
            thunder.jit(broken, fullgraph=True)(normal(3))
        for disable in (True, False):
            jitted = thunder.jit(scaled_tanh, fullgraph=True, disable=disable)
            jitted(normal(3))
            assert bool(fusions(graphs_of(jitted))) != disable

    def test_lightning_thunders_other_settings_pass_in_silence(self):
        debug = thunder.DebugOptions(check_traces=True)
        with warnings.catch_warnings(action="error", category=UserWarning):
            jitted = thunder.jit(
                scaled_tanh, record_history=False, sharp_edges="warn", debug_options=debug
            )
            jitted(normal(3))
        assert_executors(graphs_of(jitted))
        with pytest.warns(UserWarning, match="old name for 'executors'"):
            jitted = thunder.jit(scaled_tanh, executors_list=[])
        assert [ex.name for ex in thunder.compile_data(jitted).executors_list] == [
            "torch",
            "python",
        ]

    @pytest.mark.parametrize(
        ("settings", "error", "message"),
        [
            ({"cache": "always"}, ValueError, "'no caching', 'same input'.*got 'always'"),
            ({"executors": ["gpu"]}, ValueError, "cpu.*got \\['gpu'\\]"),
            ({"fusion_type": "all"}, ValueError, "'consecutive', 'dataflow'"),
            ({"nv_store_fusion_inputs": "yes"}, ValueError, "True, False"),
            ({"sharp_edges": "blunt"}, ValueError, "'allow', 'warn', 'error'"),
            ({"transforms": [print]}, ValueError, "thunder.Transform instances"),
            ({"debug_options": {}}, TypeError, "DebugOptions"),
            ({"use_cudagraphs": True}, RuntimeError, "removed"),
        ],
    )
    def test_bad_settings_raise_at_once(self, settings, error, message):
        with pytest.raises(error, match=message):
            thunder.jit(scaled_tanh, **settings)

    def test_other_bad_arguments(self):
        with pytest.raises(TypeError, match="only a callable"):
            thunder.jit(3)
        with pytest.raises(ValueError, match="'auto', 'default', 'hf-transformers'"):
            thunder.compile(scaled_tanh, recipe="fast")
        with pytest.raises(ValueError, match="needs a PreTrainedModel"):
            thunder.compile(scaled_tanh, recipe="hf-transformers")
        with pytest.raises(ValueError, match=r"'reduce-overhead'.*got 'fp7'"):
            thunder.compile(scaled_tanh, plugins="fp7")

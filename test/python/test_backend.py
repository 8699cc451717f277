"""`torch.compile(backend="thunder")`: discovery, options, autograd, errors and threads."""

import ast
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from torch._dynamo.exc import BackendCompilerFailed
from torch.fx.experimental.proxy_tensor import make_fx

import thunder
from support import (
    assert_executors,
    assert_same,
    check,
    check_calls,
    compile_with_thunder,
    fusions,
    leaf,
    normal,
    observe,
    ramp,
    torch_calls,
)
from thunder.extend import resolve_executors
from thunder.importer import import_graph


def compile_graph(graph):
    return thunder.CompiledGraph(
        "computation", import_graph(graph), resolve_executors(None)
    ).compile()


def test_the_entry_point_needs_no_import():
    script = (
        "import os, sys, torch\n"
        "os.environ['THUNDER_PRINT_TRACES'] = '1'\n"
        "assert 'thunder' not in sys.modules\n"
        "print(torch.compile(lambda x: x * 2 + 1, backend='thunder')(torch.ones(2)).tolist())\n"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "[3.0, 3.0]\n"), done.stderr
    assert "cpuFusion0(x)" in done.stderr


class TestOptions:
    @pytest.mark.parametrize("executors", [[], ["torch"], ["torch", "cpu"]])
    def test_torch_first_leaves_nothing_to_fuse(self, executors):
        graphs = check(torch.exp, normal(4), executors=executors, in_torch={"exp"}, fused=False)
        assert set(torch_calls(graphs)) == {"exp"}

    @pytest.mark.parametrize("executors", [["gpu"], "cpu", ["cpu until=claim"], [1]])
    def test_bad_executors_list_the_good_ones(self, executors):
        with pytest.raises(BackendCompilerFailed, match=r"ValueError: executors must be .*torch"):
            compile_with_thunder(torch.exp, executors=executors)(normal(4))

    def test_a_misspelt_option_warns(self):
        compiled = torch.compile(torch.exp, backend="thunder", options={"executor": ["cpu"]})
        with pytest.warns(UserWarning, match="no option 'executor'; the nearest is 'executors'"):
            compiled(normal(4))

    def test_a_mode_warns(self):
        with pytest.warns(UserWarning, match="ignores 'lite'"):
            torch.compile(torch.exp, backend="thunder", mode="lite")(normal(4))


class TestStages:
    def test_each_prints_as_python_and_as_mlir(self):
        def fn(x, w):
            return F.layer_norm(x @ w, (4,)).softmax(-1)

        graphs = check(fn, leaf(3, 5), leaf(5, 4), grad=True, dynamic=True, in_torch={"mm"})
        assert [graph.name for graph in graphs] == ["computation", "backward_fn"]
        for graph in graphs:
            for stage in thunder.stages():
                assert ast.parse(graph.trace(stage)).body[-1].name == graph.name
                assert f"func.func @{graph.name}" in graph.mlir(stage)

    def test_an_unknown_one_lists_the_others(self):
        [graph] = check(torch.exp, normal(4))
        with pytest.raises(ValueError, match="unknown stage 'last'; the stages are import, claim"):
            graph.trace("last")


class TestMutation:
    def test_reads_see_the_old_value(self):
        def fn(x, y):
            old = x * 2
            x.add_(y)
            y.copy_(old)
            return old + x

        check(fn, normal(9), normal(9, seed=1), in_torch={"copy_"})

    def test_the_version_counter_moves(self):
        x = ramp(4)
        compile_with_thunder(lambda x: x.add_(1))(x)
        assert x._version > 0

    def test_an_aliased_output_writes_through(self):
        def fn(x):
            y = x + 1
            return y, y.view(2, 2), x.t()

        x = ramp(4)
        y, view, same = compile_with_thunder(fn)(x)
        view.zero_()
        same.fill_(7)
        assert y.tolist() == [0] * 4
        assert x.tolist() == [7] * 4

    @pytest.mark.parametrize("dynamic", [False, True])
    def test_each_overlap_gets_its_own_graph(self, dynamic):
        def fn(a, b):
            a.add_(10)
            return a * b

        def inputs(start):
            shared = ramp(12)
            return shared[:6], ramp(6) if start is None else shared[start : start + 6]

        compiled = compile_with_thunder(fn, dynamic=dynamic)
        with thunder.record_graphs() as graphs:
            for start in (3, None, 2, 6, 3):
                assert_same(observe(compiled, inputs(start)), observe(fn, inputs(start)))
        assert_executors(graphs, in_torch={"copy_", "as_strided_scatter"})
        assert len(graphs) == 4

    def test_overlap_is_free_without_mutation(self):
        shared = ramp(9)
        assert len(check_calls(torch.mul, [(ramp(6), ramp(6)), (shared[:6], shared[3:])])) == 1


class TestAutograd:
    @pytest.mark.parametrize("dynamic", [False, True])
    def test_retain_graph(self, dynamic):
        x = leaf(4, 5)
        with thunder.record_graphs() as graphs:
            loss = compile_with_thunder(lambda x: (x @ x.t()).tanh().sum(), dynamic=dynamic)(x)
            first, second = (torch.autograd.grad(loss, x, retain_graph=True) for _ in range(2))
        assert_executors(graphs, in_torch={"mm"})
        torch.testing.assert_close(first, second, rtol=0, atol=0)
        torch.testing.assert_close(first, torch.autograd.grad((x @ x.t()).tanh().sum(), x))

    def test_inference_mode(self):
        with torch.inference_mode():
            check(lambda x: x.mul_(2).exp()[1:], normal(5), in_torch={"copy_"})
            assert compile_with_thunder(torch.exp)(normal(5)).is_inference()

    @pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
    def test_cross_entropy_saves_no_log_probabilities(self, dtype):
        logits = normal(6, 50, dtype=dtype)
        logits[0, 3] = -torch.inf
        args = (logits.requires_grad_(), torch.tensor([1, 49, -100, 0, 7, 7]))
        check(F.cross_entropy, *args, grad=True)

        saved = []
        with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda _: None):
            compile_with_thunder(F.cross_entropy)(*args)
        assert [t.data_ptr() for t in saved if t.numel() == logits.numel()] == [logits.data_ptr()]

    @pytest.mark.parametrize(
        "norm",
        [
            lambda x, scale: F.layer_norm(x, (4,), scale, scale),
            lambda x, scale: F.group_norm(x, 2, scale, scale),
            lambda x, scale: F.batch_norm(
                x, scale.new_zeros(4), scale.new_ones(4), scale, scale, True
            ),
        ],
        ids=["layer", "group", "batch"],
    )
    def test_mixed_precision_norms_save_f32_statistics(self, norm):
        """Eager's layer norm sums this gradient in bf16, so the reference is computed in f64."""
        x, scale = (normal(3, 4, 4) + 30).bfloat16(), leaf(4)
        seed = normal(3, 4, 4, seed=1, dtype=torch.bfloat16)
        with thunder.record_graphs() as graphs:
            got = torch.autograd.grad(compile_with_thunder(norm)(x, scale), scale, seed)
        assert_executors(graphs)
        want = torch.autograd.grad(norm(x.double(), scale.double()), scale, seed.double())
        torch.testing.assert_close(got, want, rtol=1e-5, atol=1e-4)

    def test_equal_random_calls_draw_separately(self):
        def fn(x):
            return x * torch.empty(64).exponential_() + x * torch.empty(64).exponential_()

        check(fn, leaf(64), grad=True, in_torch={"empty", "exponential"})


class TestErrors:
    def test_a_bad_index_raises_and_the_graph_lives_on(self):
        def fn(x, index):
            return x[index] + 1

        compiled = compile_with_thunder(fn)
        with thunder.record_graphs() as graphs, pytest.raises(IndexError) as raised:
            compiled(ramp(4), torch.tensor([1, 4]))
        assert_executors(graphs)
        assert "index 4 is out of bounds" in str(raised.value)
        assert f"{__file__}:{fn.__code__.co_firstlineno + 1}" in str(raised.value)
        assert compiled(ramp(4), torch.tensor([1, 3])).tolist() == [2, 4]

    def test_division_by_zero_raises_and_the_graph_lives_on(self):
        compiled = compile_with_thunder(lambda a, b: a // b + 1)
        with (
            thunder.record_graphs() as graphs,
            pytest.raises(RuntimeError, match="ZeroDivisionError"),
        ):
            compiled(torch.tensor([4, 5]), torch.tensor([2, 0]))
        assert_executors(graphs)
        assert compiled(torch.tensor([4, 5]), torch.tensor([2, 1])).tolist() == [3, 6]

    def test_a_graph_that_cannot_compile_names_the_users_line(self):
        graph = make_fx(torch.exp)(ramp(3))
        [node] = graph.graph.find_nodes(op="call_function", target=torch.ops.aten.exp.default)
        node.meta["stack_trace"] = 'File "model.py", line 7, in forward\n    y = x.exp(2)\n'
        node.args += (2,)
        with pytest.raises(thunder.CompileError, match=r"model.py:7: .*\n    y = x.exp\(2\)"):
            compile_graph(graph)

    def test_a_warning_reaches_python(self):
        compiled = compile_with_thunder(lambda x: x.var(), executors=[])
        with pytest.warns(UserWarning, match="degrees of freedom"):
            compiled(ramp(1))
        with pytest.warns(UserWarning, match="degrees of freedom"):
            compiled(ramp(1))


class TestProgram:
    @pytest.fixture
    def program(self):
        return compile_graph(make_fx(torch.exp)(ramp(3)))

    def test_it_takes_the_inputs_from_its_caller(self, program):
        inputs = [ramp(3)]
        alive = weakref.ref(inputs[0])
        torch.testing.assert_close(program(inputs), [ramp(3).exp()])
        assert inputs == []
        assert alive() is None

    @pytest.mark.parametrize("inputs", [[], [1], [ramp(4)], [ramp(3).int()], ["x"], (ramp(3),)])
    def test_wrong_inputs_raise(self, program, inputs):
        with pytest.raises((RuntimeError, TypeError, ValueError)):
            program(inputs)


def test_overlapping_calls_with_fullgraph_leave_later_graph_breaks_compiled():
    entered, may_leave = ([threading.Event() for _ in range(2)] for _ in range(2))

    @torch.library.custom_op("thunder_tests::pause", mutates_args=())
    def pause(turn: torch.Tensor) -> torch.Tensor:
        if (number := int(turn)) < 2:
            entered[number].set()
            assert may_leave[number].wait(60)
        return turn.clone()

    def broken(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()

    pause.register_fake(torch.empty_like)
    compiled = compile_with_thunder(lambda turn: pause(turn) + 1)
    compiled(torch.tensor(2))
    with ThreadPoolExecutor(2) as pool:
        calls = []
        for turn in range(2):
            calls.append(pool.submit(compiled, torch.tensor(turn)))
            assert entered[turn].wait(60)
        for event, call in zip(may_leave, calls, strict=True):
            event.set()
            call.result()
    with thunder.record_graphs() as graphs:
        torch.compile(broken, backend="thunder")(normal(4))
    assert len(fusions(graphs)) == 2


def test_threads_share_one_graph():
    def fn(x, w):
        return (x @ w).softmax(-1) * x.sum()

    compiled = compile_with_thunder(fn)
    calls = [(normal(64, 64, seed=seed), torch.eye(64)) for seed in range(8)] * 20
    with thunder.record_graphs() as graphs:
        alone = [compiled(*args) for args in calls]
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(lambda args: compiled(*args), calls))
    assert_executors(graphs, in_torch={"mm"})
    assert len(graphs) == 1
    torch.testing.assert_close(alone[0], fn(*calls[0]))
    torch.testing.assert_close(together, alone, rtol=0, atol=0)

"""`thunder.dynamo.report`."""

import io

import pytest
import torch

import thunder
from scripts import definitions, executor_for, raising_executor, run_here
from support import assert_executors, leaf, normal
from thunder.dynamo import benchmark_utils as utils
from thunder.dynamo.report import (
    fx_report,
    get_thunder_fxgraph_reports,
    save_failing_repros,
    save_thunderfx_repros,
)


def broken(x):
    y = x.exp() * 200
    torch._dynamo.graph_break()
    return y.sin() + 1


def test_a_report_runs_times_and_saves_each_graph(tmp_path, capsys):
    report = fx_report(broken, dynamic=True)(leaf(4))
    assert str(report).startswith("Dynamo Graph Count: 2")
    assert len(report.dynamo_break_reasons) == 1
    assert "graph1: sin, add" in str(report)
    graph = report.fx_graph_reports[1]
    [want] = graph.graph(*graph.make_example_inputs())
    with thunder.record_graphs() as graphs:
        [got], [gradient] = graph.run_repro(utils.ThunderCompileSpecification(), True)
    assert_executors(graphs)
    torch.testing.assert_close(got, want)
    assert gradient.shape == (4,)

    eager = utils.TorchEagerSpecification()
    _, forward, backward = graph.run_benchmark(eager, utils.KernelTime)
    assert forward.median > 0 < backward.median
    script = graph.write_benchmark(tmp_path, eager, utils.WallTime)
    assert script.name == "graph1_torcheager_WallTime_benchmark.py"
    assert run_here(script) == []
    assert capsys.readouterr().out.count("Measurement object") == 2
    other = utils.TorchCompileSpecification(backend="thunder")
    given = [4, torch.full((4,), 3.0)]
    script = graph.write_repro(tmp_path, other, inputs=given, serialize_inputs=True)
    assert_executors(run_here(script))
    assert definitions(script)["make_inputs"]()[0].tolist() == [3] * 4
    with pytest.raises(ValueError, match="not one from jit"):
        fx_report(thunder.jit(broken))


def test_only_failing_graphs_are_saved(tmp_path):
    reports = fx_report(broken)(normal(4)).fx_graph_reports
    raising = utils.ThunderCompileSpecification(executors=[raising_executor()])
    [script] = save_failing_repros(reports, raising, tmp_path)
    assert script.name == "graph1_thunder_repro.py"
    assert "ValueError: the kernel overflows" in script.read_text()
    with pytest.raises(ValueError, match="the kernel overflows"):
        run_here(script)
    wrong = utils.ThunderCompileSpecification(executors=[executor_for(torch.exp, torch.sin)])
    assert save_failing_repros(reports, wrong, tmp_path) == []
    [script] = save_failing_repros(reports, wrong, tmp_path, check_consistency=True)
    with pytest.raises(AssertionError, match="differs from eager's"):
        run_here(script)


def test_a_split_graph_has_a_report_for_each_part():
    def fn(x):
        return torch._higher_order_ops.map(torch.sin, x.exp()) * 2

    [report] = get_thunder_fxgraph_reports(fn, stream := io.StringIO())(normal(3))
    assert "Split Reason 0: node with name: map_impl" in stream.getvalue()
    first, last = report.subgraph_reports
    assert (first.graph_name, last.graph_name) == ("graph0_thunder_0", "graph0_thunder_2")
    assert last.run_repro(utils.TorchEagerSpecification())[0][0].shape == (3,)


def test_all_graphs_are_saved_and_other_files_stay(tmp_path):
    def save(**flags):
        save_thunderfx_repros(broken, tmp_path, stream=io.StringIO(), **flags)(leaf(4))
        return {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.py")}

    names = save(save_fusion=True, save_trace=True)
    assert {name for name in names if name.startswith("graph1")} == {
        "graph1/graph1_thunder_0_repro_thunder.py",
        "graph1/graph1_thunder_0_repro_torchcompile.py",
        "graph1/graph1_thunder_0_fwd_trace.py",
        "graph1/graph1_thunder_0_bwd_trace.py",
        "graph1/fusion_reports/graph1_thunder_0_cpuFusion0_forward_repro.py",
        "graph1/fusion_reports/graph1_thunder_0_cpuFusion0_backward_repro.py",
    }
    assert_executors(run_here(next(tmp_path.rglob("*_backward_repro.py"))))
    (tmp_path / "graph1" / "mine.py").write_text("# mine")
    with pytest.raises(RuntimeError, match="already exists"):
        save()
    names = save(force_overwrite=True, check_runnability=True, executors=[raising_executor()])
    assert {"graph1/mine.py", "graph1/failed_graph1_thunder_0.py"} < names
    assert len(names) == 6


def test_a_report_is_captured_and_saved_with_the_cache_mode(tmp_path):
    reports = get_thunder_fxgraph_reports(torch.exp, io.StringIO(), cache="symbolic values")
    [report] = reports(normal(3))
    [graph] = run_here(report.write_thunder_repro(tmp_path))
    assert "f32[s0]" in graph.trace()


def test_backward_is_timed_after_forward_under_a_compiler_that_donates_buffers():
    [report] = fx_report(lambda x: x.exp().sin())(leaf(4)).fx_graph_reports
    spec = utils.TorchCompileSpecification(backend="aot_eager")
    assert report.run_benchmark(spec, utils.WallTime)[2].median > 0

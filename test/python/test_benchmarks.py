"""The LitGPT benchmark, and timing graph by graph."""

import json
import runpy
import sys

import pytest
import torch

import thunder
from support import assert_executors, leaf
from thunder.dynamo.compiler_graph_benchmark import ThunderCompilerGraphBenchmarking
from thunder.tools.benchmarks import benchmark_litgpt, litgpt_training

SMALL = ["--model_name", "pythia-14m", "--n_layers=1", "--block_size=8"]
SMALL += ["--max_iters=3", "--warmup_iters=1"]


class TestLitGpt:
    def test_it_trains_as_eager_does_and_its_scripts_run(self, tmp_path, capsys, monkeypatch):
        from litgpt.config import name_to_config

        # The real vocabulary would make nearly all of the weights, and of the time.
        monkeypatch.setitem(name_to_config["pythia-14m"], "vocab_size", 512)
        flags = [*SMALL, "--global_batch_size", "2", "--return_metrics_as_json", "True"]
        benchmark_litgpt.main(flags)
        eager = json.loads(capsys.readouterr().out.splitlines()[-1])

        path, folder = tmp_path / "figures.json", tmp_path / 'it\'s "é"'
        path.write_text(json.dumps(eager))
        saving = ["--json_path", str(path), "--save_dynamo_repro", str(folder)]
        with thunder.record_graphs() as graphs:
            assert benchmark_litgpt.main([*flags, "--compile", "dynamo+thunder", *saving]) == 0
        ours = json.loads(path.read_text())
        assert ours["losses"] == pytest.approx(eager["losses"], rel=1e-4)
        assert ours["losses"][-1] < ours["losses"][0]
        assert 0 < ours["saved_for_backward_size_MiB"] <= eager["saved_for_backward_size_MiB"]
        assert ours["tokens_per_sec"] == pytest.approx(2 * 8 * 1000 / ours["average_iter_time"])
        assert "Number of Layers: 1\n" in capsys.readouterr().out
        assert all("cpuFusion" in graph.mlir("fuse") for graph in graphs)

        [script] = folder.glob("*.py")
        monkeypatch.setattr(sys, "argv", [str(script)])
        with thunder.record_graphs() as replayed:
            runpy.run_path(str(script), run_name="__main__")
        assert [graph.name for graph in replayed] == ["computation", "backward_fn"]

    def test_shards_share_the_memory_that_is_demanded(self):
        def demanded(shards):
            sizes = {"layers": None, "block_size": 8, "checkpoints": False, "shards": shards}
            with pytest.raises(MemoryError) as caught:
                litgpt_training.make_model(
                    "Llama-3.1-405B", device="cpu", dtype=torch.float32, **sizes
                )
            return float(str(caught.value).split("at least ")[1].split()[0])

        assert demanded(1) == pytest.approx(2 * demanded(2), rel=1e-3)

    @pytest.mark.parametrize(
        ("flags", "message"),
        [
            (["--model_name", "gpt-9"], "'gpt-9' is not a supported config name"),
            (["--model_name", "Llama-3.1-405B", "--n_layers", "40"], "takes at least"),
            (["--compile", "fast"], "eager or inductor, or contain thunder"),
            (["--max_iters", "1"], "must exceed --warmup_iters"),
            (["--n_layers", "0"], "must be at least 1"),
            (["--micro_batch_size", "2", "--global_batch_size", "3"], "must be a multiple"),
            (["--distributed_mode", "ddp"], "torchrun"),
            (["--use_torchao_fp8_allgather"], "needs --use_torchao_fp8_linear and fsdp"),
            (["--use_hf", "True"], "Thunder has no --use_hf"),
            (["--save_dynamo_repro", "out"], "only Thunder has reproducers"),
            (["--json_path", "notes.json"], "left as it is"),
            (["--json_path", "notes.json/below"], "cannot write to the folder"),
        ],
    )
    def test_bad_flags_fail_before_training(self, flags, message, capsys, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        (tmp_path / "notes.json").write_text('["mine"]')
        with pytest.raises(SystemExit, match="2"):
            benchmark_litgpt.main([*SMALL, *flags])
        assert message in capsys.readouterr().err
        assert [path.read_text() for path in tmp_path.iterdir()] == ['["mine"]']


class TestGraphByGraph:
    def test_each_submodule_is_timed_by_each_executor(self, request):
        from pytest_benchmark.fixture import BenchmarkFixture

        def fn(x, count):
            count.add_(1)
            y = x.sin() * count
            torch._dynamo.graph_break()
            return y.cos() + torch.rand_like(y)

        # The plugin's own fixture is switched off when tests run in parallel.
        timed, wrapped = [], []
        options = request.config._benchmarksession.options | {"max_time": 0, "min_rounds": 2}
        bench = BenchmarkFixture(
            request.node,
            add_stats=timed.append,
            logger=request.config._benchmarksession.logger,
            warner=request.node.warn,
            disabled=False,
            **options,
        )
        backend = ThunderCompilerGraphBenchmarking(
            bench,
            {"eager": None, "thunder": thunder.jit},
            post_graph=lambda compiled, args: wrapped.append(compiled) or compiled,
        )
        compiled, x, count = torch.compile(fn, backend=backend), leaf(4), torch.zeros(())
        with thunder.record_graphs() as graphs:
            results = [compiled(x, count) for _ in range(2)]
        assert_executors(graphs, in_torch=["rand_like", "copy_"])
        torch.manual_seed(0)
        plain = torch.zeros(())
        torch.testing.assert_close((results, count), ([fn(x, plain), fn(x, plain)], plain))
        assert [stats.name.partition("-")[2] for stats in timed] == [
            f"GraphID[{graph}]-SplitModuleName[thunder_0]-executor[{label}]"
            for graph in (0, 1)
            for label in ("eager", "thunder")
        ]
        assert all(stats.stats.rounds >= 2 for stats in timed)
        assert [thunder.cache_misses(fn) for fn in wrapped[1::2]] == [1, 1]

    @pytest.mark.parametrize("executors", [{}, ["eager"], {"a-b": None}, {"eager": "yes"}])
    def test_bad_executors(self, executors):
        with pytest.raises(ValueError, match="must"):
            ThunderCompilerGraphBenchmarking(None, executors)


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"\xff", "is not UTF-8")])
def test_a_text_that_cannot_be_read_is_named(content, cause, tmp_path, monkeypatch):
    from thunder.benchmarks import pretrained

    text = tmp_path / "text"
    if content:
        text.write_bytes(content)
    monkeypatch.setattr("sys.argv", ["perplexity", "model", str(text)])
    with pytest.raises(SystemExit, match=cause) as failure:
        pretrained.run(pretrained.parser_for("perplexity", None, 8), pytest.fail)
    assert str(text) in str(failure.value)

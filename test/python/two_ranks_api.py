"""The cases of `two_ranks.py` for `thunder.distributed`. Each is compared with one process."""

import contextlib
import io
import json
import runpy
import types
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.tensor import DTensor, init_device_mesh

import thunder
from support import assert_executors, normal
from thunder import distributed
from thunder.distributed import FSDPBucketingStrategy, FSDPType, checkpoint
from thunder.tools.benchmarks import benchmark_litgpt
from thunder.transforms import LORATransform, MaterializationTransform

EXAMPLE = Path(__file__).parents[2] / "examples/python/distributed_llama.py"
llama = types.SimpleNamespace(**runpy.run_path(str(EXAMPLE)))


def mlp(seed=0, width=64):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(32, width), nn.GELU(), nn.Linear(width, 32))


def loss_of(model, seed):
    return (model(normal(16, 32, seed=seed)) - 1).square().mean()


def gradients(model):
    found = {name: x.grad for name, x in model.named_parameters() if x.requires_grad}
    return {name: x.full_tensor() if isinstance(x, DTensor) else x for name, x in found.items()}


def assert_averages(model, alone, seeds=range(2)):
    """Rank r has had the batches of the seeds r, r + 2 and so on."""
    for seed in seeds:
        (loss_of(alone, seed) / 2).backward()
    torch.testing.assert_close(gradients(model), gradients(alone))


def collectives_in(action):
    with torch.profiler.profile() as profile:
        action()
    return [event.name for event in profile.events() if event.name.startswith("c10d::")]


def llama_with_ddp(folder):
    llama.run("ddp")


def llama_with_fsdp_and_its_checkpoint(folder):
    model, rank, options = llama.run("fsdp"), dist.get_rank(), checkpoint.StateDictOptions()
    assert all(2 * x.to_local().numel() == x.numel() for x in model.parameters())
    assert checkpoint.has_fsdp_modules(model)
    checkpoint.save(checkpoint.get_model_state_dict(model, options, rank), folder / "checkpoint")
    on_first = checkpoint.StateDictOptions(full_state_dict=True, rank0_only=True)
    whole = checkpoint.get_model_state_dict(model, on_first, rank)
    assert bool(whole) == (rank == 0)
    state = checkpoint.get_model_state_dict(
        other := distributed.fsdp(thunder.jit(llama.new_model())), options, rank
    )
    checkpoint.load(state, folder / "checkpoint")
    for given, how in ((state, options), (whole, on_first)):
        other.load_original_state_dict(
            llama.new_model().state_dict() if how is on_first else model.original_state_dict()
        )
        checkpoint.load_model_state_dict(given, other, how, rank)
        torch.testing.assert_close(other.original_state_dict(), model.original_state_dict())


def llama_with_split_layers(folder):
    model = llama.run("tensor")
    forward = thunder.last_traces(model)[-1].graph
    calls = [op.target for op in forward.operations() if op.target.startswith("_c10d")]
    assert calls == ["_c10d_functional::all_reduce", "_c10d_functional::wait_tensor"] * 2, calls


def any_layers_can_be_split(folder):
    def new():
        torch.manual_seed(0)
        return nn.Sequential(nn.Embedding(8, 4), nn.Linear(4, 6), nn.Softmax(-1), nn.Linear(6, 3))

    ids = torch.tensor([[1, 7, 4]])
    for columns, rows in ((["0", "1"], ["3"]), ([], ["0", "1"])):
        model, alone = distributed.column_parallel(thunder.jit(new()), columns), new()
        model = distributed.row_parallel(model, rows)
        with thunder.record_graphs() as graphs:
            results = [each(ids) for each in (model, alone)]
        torch.testing.assert_close(*results)
        sum(each.square().sum() for each in results).backward()
        torch.testing.assert_close(gradients(model), gradients(alone))
        assert "cpuFusion" in graphs[0].trace()
    for name, message in (("9", "no submodule"), ("2", "is a Softmax"), ("3", "2 ranks cannot")):
        with pytest.raises(ValueError, match=message):
            distributed.column_parallel(thunder.jit(new()), [name])


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        up, _, down = mlp()
        self.blocks = nn.ModuleList([nn.ModuleDict({"up": up, "down": down})])

    def forward(self, x):
        h = self.blocks[0]["up"](x)
        with torch.no_grad():
            gate = torch.sigmoid(h)
        return self.blocks[0]["down"](h * gate)


def split_layers_keep_no_grad_and_fsdp_enters_containers(folder):
    split = distributed.column_parallel(thunder.jit(Gated()), ["blocks.0.up"])
    split = distributed.row_parallel(split, ["blocks.0.down"])
    with thunder.record_graphs() as graphs:
        (loss_of(split, 0) / 2).backward()
    assert_averages(split, Gated(), [0])
    assert "cpuFusion" in graphs[0].trace()
    assert "all_gather" not in graphs[0].trace()
    sharded = distributed.fsdp(thunder.jit(Gated()), sharding_strategy=FSDPType.ZERO3)
    with thunder.record_graphs() as graphs:
        loss_of(sharded, dist.get_rank()).backward()
    assert_averages(sharded, Gated())
    assert any("cpuFusion" in graph.trace() for graph in graphs)


def ddp_averages_whatever_is_used_however_it_is_called(folder):
    def new():
        model = mlp()
        model.register_parameter("spare", nn.Parameter(torch.ones(2)))
        model.register_buffer("rank", torch.tensor(dist.get_rank()))
        return model

    model = thunder.compile(new(), plugins="ddp")
    with torch.inference_mode():
        loss_of(model, 0)
    with thunder.record_graphs() as graphs:
        for call in (model.forward, model):
            model.zero_grad()
            loss_of(call, dist.get_rank()).backward()
            assert_averages(model, new())
    assert_executors(graphs)
    assert model.rank == dist.get_rank()
    with model.no_sync():
        if dist.get_rank():
            model.spare.sum().backward()
    assert model.spare.grad.tolist() == [0.5, 0.5]


def no_sync_postpones_the_reduction(folder):
    rank = dist.get_rank()
    for plugin in ("ddp", "fsdp"):
        model = thunder.compile(mlp(), plugins=plugin)
        with thunder.record_graphs() as graphs, model.no_sync():
            loss_of(model, rank).backward()
            sent = collectives_in(lambda: loss_of(model, rank + 2).backward())  # noqa: B023
        assert_executors(graphs)
        if plugin == "ddp" or hasattr(model, "finalize_backward"):
            assert not any("reduce" in name for name in sent), sent
        assert_averages(model, mlp(), range(4))

        model.zero_grad()
        with distributed.skip_data_parallel_grad_sync():
            sent = collectives_in(lambda: loss_of(model, rank).backward())  # noqa: B023
        assert not any("reduce" in name for name in sent), sent
        loss_of(model, rank + 2).backward()
        assert_averages(model, mlp(), range(4))


def ranks_start_from_the_one_that_is_named(folder):
    rank = dist.get_rank()
    for wrap in (distributed.ddp, distributed.fsdp):
        model = wrap(thunder.jit(mlp(seed=rank)), broadcast_from=1)
        torch.testing.assert_close(model.original_state_dict(), mlp(seed=1).state_dict())
        with pytest.raises(ValueError, match="a rank from 0 to 1"):
            wrap(thunder.jit(mlp()), broadcast_from=2)


def each_bucket_is_compiled(folder):
    mesh = init_device_mesh("cpu", (2, 1), mesh_dim_names=("ddp", "fsdp"))
    for plugin in (
        thunder.plugins.FSDP(process_group=mesh),
        thunder.plugins.FSDP(sharding_strategy=FSDPType.ZERO3),
        thunder.plugins.FSDP(bucketing_strategy=FSDPBucketingStrategy.LAYER),
    ):
        model = thunder.compile(mlp(), plugins=plugin)
        with thunder.record_graphs() as graphs:
            loss_of(model, dist.get_rank()).backward()
        assert_averages(model, mlp())
        products = sum(graph.trace("import").count("ltorch.addmm(") for graph in graphs)
        assert products == 2, (plugin, products)
    model = distributed.ddp(thunder.jit(mlp(width=16384)), bucket_size_in_mb=0.001)
    with thunder.record_graphs() as graphs:
        loss_of(model, dist.get_rank()).backward()
    assert_averages(model, mlp(width=16384))
    assert [graph.name for graph in graphs].count("computation") > 1
    blocks = distributed.fsdp(thunder.jit(llama.new_model()), sharding_strategy=FSDPType.ZERO3)
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(
            llama.train(blocks, dist.get_rank(), 2), llama.train(llama.new_model())
        )
    assert any("scaled_dot" in graph.mlir("import") for graph in graphs)


def transforms_compose_with_fsdp(folder):
    init = MaterializationTransform.init_from_original_state_dict(mlp().state_dict())
    for other in ("quantize-int4", "fp8"):
        with torch.device("meta"):
            empty = mlp()
        transforms = [MaterializationTransform("cpu", init=init), LORATransform(r=4)]
        model = thunder.compile(empty, plugins=["fsdp", other], transforms=transforms)
        alone = thunder.compile(mlp(), plugins=other, transforms=[LORATransform(r=4)])._model
        state = {
            name: x.full_tensor() if isinstance(x, DTensor) else x
            for name, x in model.state_dict().items()
        }
        alone.load_state_dict(alone.state_dict() | {x: state[x] for x in state if "lora" in x})
        with thunder.record_graphs() as graphs:
            loss_of(model, dist.get_rank()).backward()
        assert_executors(graphs)
        assert_averages(model, alone)
        assert model.original_state_dict().keys() == mlp().state_dict().keys()

    with torch.device("meta"):
        empty = mlp()
    drawn = MaterializationTransform(
        "cpu", init=MaterializationTransform.init_from_original_module_init()
    )
    torch.testing.assert_close(
        thunder.compile(empty, plugins="fsdp", transforms=[drawn]).original_state_dict(),
        mlp().state_dict(),
    )
    late = thunder.core.transforms.add_transform(
        distributed.fsdp(thunder.jit(mlp())), transform=LORATransform(r=2)
    )
    with pytest.raises(RuntimeError, match="lora_a was added after fsdp"):
        loss_of(late, 0)


def litgpt_in_each_mode(folder):
    from litgpt.config import name_to_config

    name_to_config["pythia-14m"] |= {"vocab_size": 128, "n_embd": 32}
    flags = "--model_name pythia-14m --n_layers 1 --block_size 8 --max_iters 2 --warmup_iters 1"
    flags += " --global_batch_size 4 --return_metrics_as_json --skip_data_sync"
    losses = []
    for how, mode in (("eager", "ddp"), ("thunder+jit", "fsdp"), ("dynamo+thunder", "ddp")):
        with contextlib.redirect_stdout(io.StringIO()) as text, thunder.record_graphs() as graphs:
            benchmark_litgpt.main([*flags.split(), "--compile", how, "--distributed_mode", mode])
        assert bool(graphs) == (how != "eager")
        assert bool(text.getvalue()) == (dist.get_rank() == 0)
        losses += [json.loads(line)["losses"] for line in text.getvalue().splitlines()[-1:]]
    assert all(each == pytest.approx(losses[0], rel=1e-4) for each in losses)
    flags += " --block_size 16 --distributed_mode fsdp --use_torchao_fp8_linear"
    flags += " --use_torchao_fp8_allgather --use_torchao_fp8_precompute_scale_for_fsdp"
    assert benchmark_litgpt.main(flags.split()) == 0


CASES = (
    llama_with_ddp,
    llama_with_fsdp_and_its_checkpoint,
    llama_with_split_layers,
    any_layers_can_be_split,
    split_layers_keep_no_grad_and_fsdp_enters_containers,
    ddp_averages_whatever_is_used_however_it_is_called,
    no_sync_postpones_the_reduction,
    ranks_start_from_the_one_that_is_named,
    each_bucket_is_compiled,
    transforms_compose_with_fsdp,
    litgpt_in_each_mode,
)

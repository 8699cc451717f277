"""Two processes that train alike in eager and compiled, for `test_distributed.py`.

The argument is a folder for the rendezvous, and for a mark of each case that a rank has passed.
Any further ones name the cases to run.
"""

import copy
import datetime
import multiprocessing
import re
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed import _functional_collectives as collectives
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Shard, init_device_mesh
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    RowwiseParallel,
    SequenceParallel,
    parallelize_module,
)
from torch.nn.parallel import DistributedDataParallel

import thunder
import thunder.backend
import two_ranks_api
from support import assert_executors, callbacks, check, normal

# A block then fills a bucket of DDP's, which Dynamo wants to be at least 1 MB.
WIDTH = 192
PRODUCTS = {"mm", "addmm"}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        return x + self.down(nn.functional.gelu(self.up(self.norm(x))))


class Model(nn.Module):
    def __init__(self, depth):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(depth))

    def forward(self, x):
        for block in self.blocks:
            x = block(x)
        return x.tanh()


def whole(tensor):
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor.clone()


def train(model):
    """The losses and gradients of two steps, on data that differs between the ranks."""
    seen = []
    for step in range(2):
        loss = model(normal(4, WIDTH, seed=2 * step + dist.get_rank())).square().mean()
        loss.backward()
        seen.append([loss.detach(), *(whole(p.grad) for p in model.parameters())])
        with torch.no_grad():
            for parameter in model.parameters():
                parameter -= 0.1 * parameter.grad
                parameter.grad = None
    return seen


def compare(distribute, compile_model, depth, in_torch=()):
    model = Model(depth)
    want = train(distribute(copy.deepcopy(model)))
    with thunder.record_graphs() as graphs:
        got = train(compile_model(distribute(model)))
    torch.testing.assert_close(got, want)
    for graph in graphs:
        assert_executors([graph], in_torch=PRODUCTS | set(in_torch))
    assert callbacks(graphs) == []
    return graphs


def communication(graph):
    targets = (op.target.partition("::") for op in graph.operations())
    return [name for namespace, _, name in targets if namespace == "_c10d_functional"]


def assert_same_on_both_ranks(graphs):
    starts = [[name for name in communication(g) if name != "wait_tensor"] for g in graphs]
    both = [None, None]
    dist.all_gather_object(both, starts)
    assert both[0] == both[1]
    return starts


def functional(*names):
    return {f"_c10d_functional::{name}" for name in (*names, "wait_tensor")}


def ddp(mesh):
    graphs = compare(
        lambda model: DistributedDataParallel(model, bucket_cap_mb=1),
        lambda model: torch.compile(model, backend="thunder"),
        depth=2,
    )
    names = [graph.name for graph in graphs]
    assert names.count("computation") == names.count("backward_fn") > 1, "it was not split"


def ddp_with_jit(mesh):
    compare(DistributedDataParallel, thunder.jit, depth=1)


def fsdp(mesh):
    def shard(model):
        for part in (*model.blocks, model):
            fully_shard(part, mesh=mesh)
        return model

    def compile_blocks(model):
        for block in model.blocks:
            block.compile(backend="thunder")
        return model

    graphs = compare(shard, compile_blocks, depth=1)
    assert {graph.name for graph in graphs} == {"computation", "backward_fn"}


def tensor_parallel(mesh):
    plan = {
        "norm": SequenceParallel(sequence_dim=0),
        "up": ColwiseParallel(input_layouts=Shard(0)),
        "down": RowwiseParallel(output_layouts=Shard(0)),
    }

    def split(model):
        for block in model.blocks:
            parallelize_module(block, mesh, plan)
        return model

    gather, scatter = "all_gather_into_tensor", "reduce_scatter_tensor"
    graphs = compare(
        split,
        lambda model: torch.compile(model, backend="thunder", fullgraph=True),
        depth=1,
        in_torch=functional(gather, scatter),
    )
    assert assert_same_on_both_ranks(graphs) == [[gather, scatter]] * 2
    # A weight's gradient is computed while the input's is on its way.
    meanwhile = graphs[1].trace().partition(f"{scatter}(")[2].partition("wait_tensor(")[0]
    assert re.search(r"\.(mm|matmul)\(", meanwhile), graphs[1].trace()


def ranks_with_different_graphs(mesh):
    def fn(x, y):
        first = collectives.all_reduce(x.exp().sum(0), "sum", mesh) + 1
        if x.size(0) > 2:
            y = (y @ y).sin() * x.sum()
        return first, collectives.all_reduce(y, "max", mesh).cos()

    rank = dist.get_rank()
    x, y = normal(2 + 5 * rank, 4, seed=rank), normal(4, 4, seed=rank)
    [graph] = check(fn, x, y, in_torch=functional("all_reduce") | PRODUCTS)
    assert communication(graph) == ["all_reduce"] * 2 + ["wait_tensor"] * 2, graph.trace()


CASES = (ddp, ddp_with_jit, fsdp, tensor_parallel, ranks_with_different_graphs)


def main(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group(
        "gloo",
        init_method=(folder / "rendezvous").as_uri(),
        rank=rank,
        world_size=2,
        timeout=datetime.timedelta(minutes=2),
    )
    mesh = init_device_mesh("cpu", (2,))
    for case in (*CASES, *two_ranks_api.CASES):
        if sys.argv[2:] and case.__name__ not in sys.argv[2:]:
            continue
        torch.manual_seed(0)
        torch.compiler.reset()
        case(mesh if case in CASES else folder)
        (folder / f"{case.__name__}.{rank}").touch()
    dist.destroy_process_group()


if __name__ == "__main__":
    # Forked before any operator has run, the ranks share the time that the imports took.
    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=main, args=(rank, Path(sys.argv[1]))) for rank in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()

"""Collectives and device meshes, on PyTorch's fake process group, which needs no second process."""

import re

import pytest
import torch.distributed as dist
from torch.distributed import _functional_collectives as collectives
from torch.distributed.tensor import DTensor, Replicate, Shard, init_device_mesh
from torch.testing._internal.distributed.fake_pg import FakeStore

from support import check, leaf, normal

COLLECTIVES = {
    "_c10d_functional::all_gather_into_tensor",
    "_c10d_functional::all_reduce",
    "_c10d_functional::wait_tensor",
}


@pytest.fixture
def mesh():
    dist.init_process_group("fake", rank=0, world_size=2, store=FakeStore())
    yield init_device_mesh("cpu", (2,))
    dist.destroy_process_group()


def test_collectives_are_ordered(mesh):
    def fn(x):
        return collectives.all_reduce(x.exp(), "sum", mesh) + 1

    [graph] = check(fn, normal(4), in_torch=COLLECTIVES)
    assert re.search(r"all_reduce.* ordered .*\n.*wait_tensor.* ordered", graph.mlir("import"))


def test_dtensor_forward_and_backward(mesh):
    def fn(x):
        sharded = DTensor.from_local(x, mesh, [Shard(0)], run_check=False).tanh()
        return sharded.redistribute(mesh, [Replicate()]).to_local()[:4] * 2

    forward, _ = check(fn, leaf(4, 3), grad=True, in_torch=COLLECTIVES)
    assert "all_gather_into_tensor" in forward.mlir("import")

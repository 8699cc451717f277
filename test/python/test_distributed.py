"""DDP, FSDP2 and tensor parallelism, in two processes that talk through gloo on loopback."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import thunder
import two_ranks_api
from thunder.distributed import checkpoint

CASES = ["ddp", "ddp_with_jit", "fsdp", "tensor_parallel", "ranks_with_different_graphs"]
CASES += [case.__name__ for case in two_ranks_api.CASES]


@pytest.fixture
def outcome(tmp_path_factory):
    """Runs all cases once. If a rank fails, the other loses its connection and ends too."""
    folder = tmp_path_factory.mktemp("ranks")
    ranks = subprocess.run(
        [sys.executable, Path(__file__).with_name("two_ranks.py"), folder],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        check=True,
    )
    return folder, ranks.stderr


def test_both_ranks_match_eager_and_their_checkpoint_loads_into_one_process(outcome):
    folder, errors = outcome
    failed = [case for case in CASES for rank in (0, 1) if not (folder / f"{case}.{rank}").exists()]
    assert not failed, errors

    llama = two_ranks_api.llama
    llama.train(trained := llama.new_model())
    checkpoint.load(state := llama.new_model().state_dict(), folder / "checkpoint")
    torch.testing.assert_close(state, trained.state_dict())
    with pytest.raises(RuntimeError, match=r"cannot load .*Missing key .* other"):
        checkpoint.load({"other": torch.ones(1)}, folder / "checkpoint")
    with pytest.raises(FileNotFoundError, match="no folder of a distributed checkpoint"):
        checkpoint.load(state, folder)


@pytest.mark.parametrize("name", ["ddp", "fsdp"])
def test_without_a_process_group_the_error_says_how_to_start_one(name):
    model, wrap = torch.nn.Linear(2, 2), getattr(thunder.distributed, name)
    for attempt in (lambda: wrap(thunder.jit(model)), lambda: thunder.compile(model, plugins=name)):
        with pytest.raises(RuntimeError, match=r"torchrun.*init_process_group"):
            attempt()
    with pytest.raises(TypeError, match="takes a compiled module"):
        wrap(model)
    with thunder.jit(model).no_sync():
        assert not thunder.distributed.get_skip_data_parallel_grad_sync()

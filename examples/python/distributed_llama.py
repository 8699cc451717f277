"""Trains a small Llama in several processes, and checks the losses against those of one.

torchrun --nproc-per-node=2 distributed_llama.py ddp|fsdp|tensor
"""

import sys
from typing import Any

import torch
import torch.distributed as dist
import transformers

import thunder
from thunder.distributed import column_parallel, ddp, fsdp, row_parallel

SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "vocab_size": 64}
BATCHES = torch.randint(64, (3, 4, 8), generator=torch.Generator().manual_seed(0))


def new_model() -> Any:
    torch.manual_seed(0)
    config = transformers.LlamaConfig(num_hidden_layers=2, use_cache=False, **SIZES)
    return transformers.LlamaForCausalLM(config)


def train(model: Any, rank: int = 0, ranks: int = 1) -> torch.Tensor:
    """Each of `ranks` processes takes its share of each batch."""
    optimizer, losses = torch.optim.SGD(model.parameters(), lr=0.5, foreach=False), []
    for batch in BATCHES:
        ids = batch.chunk(ranks)[rank]
        loss = model(input_ids=ids, labels=ids).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
    mean = torch.stack(losses) / ranks
    if ranks > 1:
        dist.all_reduce(mean)
    return mean


def split_layers(compiled: Any) -> Any:
    names = [name for name, _ in compiled.named_modules()]
    compiled = column_parallel(compiled, [x for x in names if x.endswith(("gate_proj", "up_proj"))])
    return row_parallel(compiled, [x for x in names if x.endswith("down_proj")])


def run(kind: str) -> Any:
    model = {"ddp": ddp, "fsdp": fsdp, "tensor": split_layers}[kind](thunder.jit(new_model()))
    # Processes that split the layers all work on the whole batch.
    share = () if kind == "tensor" else (dist.get_rank(), dist.get_world_size())
    torch.testing.assert_close(train(model, *share), train(alone := new_model()))
    torch.testing.assert_close(model.original_state_dict(), alone.state_dict())
    assert "Fusion" in str(thunder.last_backward_traces(model)[-1])
    return model


if __name__ == "__main__":
    dist.init_process_group("gloo")
    run(sys.argv[1])
    dist.destroy_process_group()

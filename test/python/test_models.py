"""Small Hugging Face models with random weights, against eager PyTorch."""

import copy

import pytest
import torch

import thunder
from model_matrix import LEAST_SHARE, run_case
from model_zoo import VOCABULARY, gpt2, llama
from support import EMULATED, assert_executors

LIBRARY_CALLS = {
    "_scaled_dot_product_flash_attention_for_cpu",
    "_scaled_dot_product_flash_attention_for_cpu_backward",
    "addmm",
    "bmm",
    "mm",
}
# Eager's random numbers come only from eager's own kernels.
RANDOM_DRAWS = {"thunder_rng::bernoulli_", "empty_strided"}


def training_losses(model, forward):
    torch.manual_seed(1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
    ids = torch.randint(VOCABULARY, (2, 16))
    losses = []
    for _ in range(20):
        loss = forward(input_ids=ids, labels=ids, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.detach())
    return torch.stack(losses)


@pytest.mark.parametrize("build", [gpt2, llama])
def test_training_has_eagers_losses(build):
    """With dropout, so the random draws must be eager's too."""
    eager = build(0.1).train()
    model = copy.deepcopy(eager)
    with thunder.record_graphs() as graphs:
        losses = training_losses(model, torch.compile(model, backend="thunder", fullgraph=True))
    assert [graph.name for graph in graphs] == ["computation", "backward_fn"]
    assert_executors(graphs, in_torch=LIBRARY_CALLS | RANDOM_DRAWS)
    torch.testing.assert_close(losses, training_losses(eager, eager))
    assert losses[-1] < losses[0] - 0.5


def test_generate_has_eagers_tokens_in_few_graphs():
    model = gpt2(0.0).eval()
    prompts = [torch.randint(1, VOCABULARY, (1, length)) for length in (5, 9, 12)]

    def generate():
        options = {"do_sample": False, "min_new_tokens": 8, "max_new_tokens": 8}
        results = [
            model.generate(ids, output_logits=True, return_dict_in_generate=True, **options)
            for ids in prompts
        ]
        return [(result.sequences, result.logits) for result in results]

    expected = generate()
    model.forward = torch.compile(model.forward, backend="thunder")
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(generate(), expected)
    assert len(graphs) <= 4
    assert_executors(graphs, in_torch=LIBRARY_CALLS)


@pytest.mark.skipif(EMULATED, reason="the emulator takes too long")
@pytest.mark.parametrize("case", ["resnet/checkpointing", "vit/autocast"])
def test_a_slice_of_the_matrix(case):
    result = run_case(case)
    assert result["in_torch"].total() <= (1 - LEAST_SHARE) * result["operators"], result

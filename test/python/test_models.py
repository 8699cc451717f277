"""Small Hugging Face models with random weights, against eager PyTorch."""

import copy

import pytest
import torch
import transformers

import thunder
from support import assert_executors

VOCABULARY = 96

LIBRARY_CALLS = {
    "_scaled_dot_product_flash_attention_for_cpu",
    "_scaled_dot_product_flash_attention_for_cpu_backward",
    "addmm",
    "bmm",
    "cumsum",
    "embedding_dense_backward",
    "mm",
}
# Eager's random numbers come only from eager's own kernels.
RANDOM_DRAWS = {"bernoulli_", "empty_strided"}


def gpt2():
    config = transformers.GPT2Config(
        vocab_size=VOCABULARY,
        n_positions=64,
        n_embd=32,
        n_layer=2,
        n_head=2,
        bos_token_id=0,
        eos_token_id=0,
        pad_token_id=0,
    )
    model = transformers.GPT2LMHeadModel(config)
    # Without this the model logs a warning, which breaks the graph.
    model.loss_type = "ForCausalLM"
    return model


def llama():
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    return transformers.LlamaForCausalLM(config)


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
    """GPT-2 has dropout, so its random draws must be eager's too."""
    eager = build().train()
    model = copy.deepcopy(eager)
    with thunder.record_graphs() as graphs:
        losses = training_losses(model, torch.compile(model, backend="thunder", fullgraph=True))
    assert [graph.name for graph in graphs] == ["computation", "backward_fn"]
    assert_executors(graphs, in_torch=LIBRARY_CALLS | RANDOM_DRAWS)
    torch.testing.assert_close(losses, training_losses(eager, eager))
    assert losses[-1] < losses[0] - 0.5


def test_generate_has_eagers_tokens_in_few_graphs():
    model = gpt2().eval()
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

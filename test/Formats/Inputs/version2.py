"""The language model in the fixture of format version 2. It is never written again."""

import torch
import transformers


def model():
    sizes = {"hidden_size": 32, "intermediate_size": 32, "vocab_size": 64, "num_attention_heads": 2}
    config = transformers.LlamaConfig(num_hidden_layers=1, tie_word_embeddings=True, **sizes)
    made = transformers.LlamaForCausalLM(config).eval()
    for number, weight in enumerate(made.parameters()):
        ramp = torch.arange(weight.numel(), dtype=torch.float64) + number
        weight.data = (ramp.square() % 101 / 50 - 1).float().view_as(weight)
    # A slice with gaps is what needs version 2.
    norm = made.model.norm.weight
    norm.data = norm.data.repeat_interleave(64)[::64]
    return made

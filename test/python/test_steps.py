"""Methods that stand for a call of the model, such as `generate`, and call its children."""

import copy

import peft
import pytest
import torch
import transformers
from torch import nn

import thunder
from support import normal

pytestmark = pytest.mark.filterwarnings("error::thunder.UncompiledWarning")


def test_whispers_encoder_is_compiled_under_generate():
    sizes = {"d_model": 16, "vocab_size": 32, "num_mel_bins": 8, "max_source_positions": 10}
    for side in ("encoder", "decoder"):
        sizes |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 32}
    tokens = dict.fromkeys(("pad", "bos", "eos", "decoder_start"), 1)
    tokens = {f"{name}_token_id": number for name, number in tokens.items()}
    config = transformers.WhisperConfig(**sizes, **tokens, begin_suppress_tokens=None)
    model, sound = transformers.WhisperForConditionalGeneration(config).eval(), normal(1, 8, 20)
    settings = {"max_new_tokens": 1, "do_sample": False}
    with thunder.record_graphs() as graphs:
        got = thunder.compile(model).generate(sound, **settings)
    torch.testing.assert_close(got, model.generate(sound, **settings))
    assert ["convolution" in graph.mlir("import") for graph in graphs] == [True, False]
    assert all("cpuFusion" in graph.trace() for graph in graphs)


def test_a_model_with_adapters_generates_through_its_compiled_base():
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "vocab_size": 32}
    base = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_hidden_layers=1, **sizes))
    adapters = peft.LoraConfig(
        target_modules=["q_proj"], task_type="CAUSAL_LM", init_lora_weights=False
    )
    model, ids = peft.get_peft_model(base, adapters).eval(), torch.arange(3, 9)[None]
    with thunder.record_graphs() as graphs:
        got = thunder.compile(model).generate(ids, max_new_tokens=1)
    torch.testing.assert_close(got, model.generate(ids, max_new_tokens=1))
    [graph] = graphs
    assert "lora_A" in graph.trace()
    assert not any(hasattr(each, "_thunder") for each in model.modules())


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(4, 4), nn.Tanh()])
        self.heads = nn.ModuleDict({"a": nn.Softmax(-1)})

    def generate(self, x):
        for layer in self.layers:
            x = layer(x)
        self.latest = self.heads["a"]
        assert copy.deepcopy(self.latest).dim == -1
        return self.latest(x)


def test_children_in_containers_are_compiled_and_the_model_keeps_its_own():
    model, x = Stack(), normal(2, 4)
    compiled = thunder.jit(model)
    with thunder.record_graphs() as graphs, torch.no_grad():
        for _ in range(2):
            torch.testing.assert_close(compiled.generate(x), copy.deepcopy(model).generate(x))
    assert len(graphs) == 3
    assert compiled.latest is model.heads["a"]
    assert compiled.layers is model.layers

"""Whole models with random weights, and graphs so small that the host's work is the cost."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from thunder.tools.benchmarks.workloads import BASE_ROWS, Example, workload

_VOCABULARY = 16384


class _FirstOutput(nn.Module):
    """A Hugging Face model as a function of one tensor. With `labels`, it gives the loss."""

    def __init__(self, model: nn.Module, *, labels: bool = False) -> None:
        super().__init__()
        self.model = model
        self.labels = labels

    def forward(self, x: Tensor) -> Any:
        return self.model(x, **({"labels": x} if self.labels else {}))[0]


def _tokens(batch: int, length: int, rows: int) -> tuple[Tensor]:
    """Other `rows` than usual change the length in proportion."""
    return (torch.randint(_VOCABULARY, (batch, max(1, length * rows // BASE_ROWS))),)


def _gpt2(**sizes: Any) -> Any:
    from transformers import GPT2Config, GPT2LMHeadModel

    return GPT2LMHeadModel(GPT2Config(use_cache=False, bos_token_id=0, eos_token_id=0, **sizes))


def llama(layers: int, vocabulary: int = _VOCABULARY) -> Any:
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes: dict[str, Any] = {
        "vocab_size": vocabulary,
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_hidden_layers": layers,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
    }
    return LlamaForCausalLM(LlamaConfig(use_cache=False, **sizes))


@workload("models")
def gpt2_prefill(rows: int) -> Example:
    return _FirstOutput(_gpt2()), _tokens(1, 128, rows)


@workload("models")
def llama_one_token(rows: int) -> Example:
    return _FirstOutput(llama(12)), _tokens(max(1, rows // BASE_ROWS), 1, BASE_ROWS)


@workload("models")
def minilm(rows: int) -> Example:
    from transformers import BertConfig, BertModel

    config = BertConfig(
        hidden_size=384, intermediate_size=1536, num_hidden_layers=6, num_attention_heads=12
    )
    return _FirstOutput(BertModel(config, add_pooling_layer=False)), _tokens(4, 64, rows)


@workload("models")
def resnet18(rows: int) -> Example:
    from transformers import ResNetConfig, ResNetModel

    config = ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512])
    image = torch.randn(1, 3, 224, max(32, 224 * rows // BASE_ROWS))
    return _FirstOutput(ResNetModel(config)), (image,)


@workload("models", infer=False, train=True)
def gpt2_small(rows: int) -> Example:
    model = _gpt2(n_layer=4, n_embd=256, n_head=4, vocab_size=_VOCABULARY)
    return _FirstOutput(model, labels=True), _tokens(4, 128, rows)


@workload("models", infer=False, train=True)
def llama_small(rows: int) -> Example:
    return _FirstOutput(llama(4), labels=True), _tokens(2, 128, rows)


@workload("overhead")
def three_ops(_rows: int) -> Example:
    return lambda x, y: x.sin() * y + 1, (torch.randn(8), torch.randn(8))


@workload("overhead", train=True)
def deep_mlp(_rows: int) -> Example:
    layers = (nn.Sequential(nn.Linear(64, 64), nn.LayerNorm(64), nn.SiLU()) for _ in range(24))
    return nn.Sequential(*(part for layer in layers for part in layer)), (torch.randn(4, 64),)


@workload("random", infer=False, train=True)
def dropout_add_norm(rows: int) -> Example:
    def function(x: Tensor, residual: Tensor) -> Tensor:
        return F.layer_norm(residual + F.dropout(x, 0.1), (768,))

    return function, (torch.randn(rows, 768), torch.randn(rows, 768))


class _Layers(nn.Module):
    """Products with several weights, which together outgrow the caches as a model's do."""

    def __init__(self, depth: int, width: int, *, transposed: bool) -> None:
        super().__init__()
        self.transposed = transposed
        shape = (width, depth) if transposed else (depth, width)
        count = (32 << 20) // (depth * width)
        self.weights = nn.ParameterList(torch.randn(shape) / depth**0.5 for _ in range(count))

    def forward(self, x: Tensor) -> Any:
        return [x[i] @ (w.t() if self.transposed else w) for i, w in enumerate(self.weights)]


def _add_products(name: str, tokens: int, depth: int, width: int, *, transposed: bool) -> None:
    def build(rows: int) -> Example:
        layers = _Layers(depth, width, transposed=transposed)
        count = tokens if tokens == 1 else tokens * rows // BASE_ROWS
        return layers, (torch.randn(len(layers.weights), count, depth),)

    build.__name__ = f"{name}_{tokens}x{depth}x{width}"
    workload("products")(build)


for _tokens_at_once in (256, 1):
    _add_products("linear", _tokens_at_once, 768, 3072, transposed=True)
    _add_products("linear", _tokens_at_once, 3072, 768, transposed=True)
    _add_products("matmul", _tokens_at_once, 768, 3072, transposed=False)

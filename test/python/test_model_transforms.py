"""The transforms that change a model: adapters, float8, materialization, and their compositions."""

import copy
import sys

import pytest
import torch
import transformers
from torch import nn

import thunder
from editing import Before, names
from support import assert_executors, check, normal
from thunder.transforms import (
    ConstantFolding,
    ExtractionOnlyPrologueTransform,
    Int4Linear,
    LORATransform,
    MaterializationTransform,
    PrunePrologueChecks,
)
from thunder.transforms.autocast import autocast

from_init = MaterializationTransform.init_from_original_module_init
from_original = MaterializationTransform.init_from_original_state_dict
from_transformed = MaterializationTransform.init_from_transformed_state_dict


def mlp():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(32, 64), nn.LayerNorm(64), nn.GELU(), nn.Linear(64, 32))


def llama():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "vocab_size": 64}
    config = transformers.LlamaConfig(num_hidden_layers=1, tie_word_embeddings=True, **sizes)
    return transformers.LlamaForCausalLM(config)


def on_meta(make):
    with torch.device("meta"):
        return make()


def train(run, steps=5):
    optimizer = torch.optim.SGD([x for x in run.parameters() if x.requires_grad], lr=0.5)
    losses = []
    for _ in range(steps):
        loss = (run(normal(16, 32)) - normal(16, 32, seed=1)).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("plugins", [None, "quantize-int4"])
def test_adapters_train_as_in_eager_and_merge_into_the_original(plugins):
    lora = LORATransform(r=4, lora_alpha=8)
    compiled = thunder.compile(mlp(), plugins=plugins, transforms=[lora])
    eager, before = copy.deepcopy(compiled._model), copy.deepcopy(compiled.state_dict())
    assert isinstance(eager[0], Int4Linear) == bool(plugins)
    with thunder.record_graphs() as graphs:
        losses = train(compiled)
    assert_executors(graphs)
    assert losses == pytest.approx(train(eager), rel=1e-5)
    assert losses == sorted(losses, reverse=True)
    changed = [name for name, x in compiled.state_dict().items() if not x.equal(before[name])]
    assert changed == ["0.lora_a", "0.lora_b", "3.lora_a", "3.lora_b"]

    x, original = normal(4, 32), mlp()
    original.load_state_dict(compiled.original_state_dict())
    torch.testing.assert_close(original(x), compiled(x))
    compiled.load_original_state_dict(mlp().state_dict())
    torch.testing.assert_close(compiled(x), thunder.compile(mlp(), plugins=plugins)._model(x))


def test_adapters_go_to_the_named_layers():
    compiled = thunder.jit(
        llama(), transforms=[LORATransform(r=2, weights=["q_proj", "mlp.up_proj"])]
    )
    trained = {name.split(".")[-2] for name, x in compiled.named_parameters() if x.requires_grad}
    assert trained == {"q_proj", "up_proj"}
    for settings, message in [({"weights": ["proj"]}, "end in: down_proj, "), ({}, "has adapters")]:
        with pytest.raises(ValueError, match=message):
            thunder.jit(compiled, transforms=[LORATransform(r=2, **settings)])
    with pytest.warns(UserWarning, match="its rank r is 0"):
        thunder.jit(mlp(), transforms=[LORATransform()])


@pytest.mark.parametrize("transforms", [[], [LORATransform(r=4)]], ids=["alone", "with adapters"])
def test_fp8_trains_as_torchao_does_in_eager(transforms):
    compiled = thunder.compile(mlp(), plugins="fp8", transforms=transforms)
    eager = copy.deepcopy(compiled._model)
    with thunder.record_graphs() as graphs:
        losses = train(compiled, 3)
    assert_executors(graphs)
    assert all("f8_e4m3fn" in graph.trace() or "f8_e5m2" in graph.trace() for graph in graphs)
    # A last bit can move a value to another float8, which the next step then magnifies.
    assert losses[0] == pytest.approx(train(eager, 1)[0], rel=1e-4)
    assert losses[-1] < losses[0] != train(mlp(), 1)[0]


def test_fp8_has_torchaos_gradients():
    from torchao.float8 import Float8LinearConfig, convert_to_float8_training

    layer, x = nn.Linear(32, 16), normal(16, 32).requires_grad_()
    theirs = convert_to_float8_training(
        copy.deepcopy(layer), config=Float8LinearConfig(emulate=True)
    )
    results = []
    for run in (thunder.compile(layer, plugins="fp8"), theirs):
        y = run(x)
        results.append((y, torch.autograd.grad(y, [x, *run.parameters()], normal(16, 16, seed=1))))
    torch.testing.assert_close(*results)


def test_fp8_says_what_it_leaves_and_what_it_lacks(monkeypatch):
    with pytest.warns(UserWarning, match="leaves 1 as before: .* multiples of 16"):
        thunder.compile(nn.Sequential(nn.Linear(16, 16), nn.Linear(16, 3)), plugins="fp8")
    with pytest.warns(UserWarning, match="leaves 0, 3 as before: a Int4Linear"):
        thunder.compile(mlp(), plugins=["quantize-int4", "fp8"])
    monkeypatch.setitem(sys.modules, "torchao.float8", None)
    with pytest.raises(ImportError, match="pip install torchao"):
        thunder.compile(mlp(), plugins="fp8")


@pytest.mark.parametrize("plugins", [None, "quantize-int4"])
@pytest.mark.parametrize("source", ["init", "original", "transformed"])
def test_a_meta_model_gets_the_values_of_one_that_was_made_whole(source, plugins):
    whole = thunder.compile(mlp(), plugins=plugins)
    init = {
        "init": from_init(),
        "original": from_original(mlp().state_dict()),
        "transformed": from_transformed(whole.state_dict()),
    }[source]
    model = on_meta(mlp)
    made = thunder.compile(
        model, plugins=plugins, transforms=[MaterializationTransform("cpu", init=init)]
    )
    torch.testing.assert_close(made.state_dict(), whole.state_dict(), rtol=0, atol=0)


def test_a_meta_llama_keeps_its_ties_and_gets_its_rotary_table():
    whole, ids = llama(), torch.arange(6)[None]
    transforms = [
        MaterializationTransform("cpu", init=from_original(whole.state_dict())),
        LORATransform(r=2),
    ]
    made = thunder.compile(on_meta(llama), transforms=transforms)
    assert made.lm_head.weight is made.model.embed_tokens.weight
    with thunder.record_graphs() as graphs, torch.no_grad():
        torch.testing.assert_close(made(ids, use_cache=False).logits, whole(ids).logits)
    assert "cpuFusion" in graphs[0].trace()
    drawn = thunder.jit(
        on_meta(llama), transforms=[MaterializationTransform("cpu", init=from_init())]
    )
    assert drawn.lm_head.weight.std().item() == pytest.approx(
        whole.config.initializer_range, rel=0.1
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.int64, torch.bool])
@pytest.mark.parametrize("init", [from_init(), from_original(mlp().state_dict())])
def test_a_tensor_that_nothing_initializes_is_named(init, dtype):
    model = on_meta(mlp)
    for name in ("table", "zeros"):
        model.register_buffer(name, torch.ones(3, dtype=dtype, device="meta"), persistent=False)
    model.reset_parameters = lambda: model.zeros.data.zero_()
    with pytest.raises(RuntimeError, match=r"^table got no values"):
        thunder.jit(model, transforms=[MaterializationTransform("cpu", init=init)])


def clip():
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "image_size": 8}
    config = transformers.CLIPVisionConfig(num_hidden_layers=1, patch_size=4, **sizes)
    return transformers.CLIPVisionModel(config)


def litgpt_model():
    import litgpt

    sizes = {"n_layer": 1, "n_embd": 16, "n_head": 2, "block_size": 8, "padded_vocab_size": 16}
    model = litgpt.GPT(litgpt.Config(**sizes))
    return model.apply(model._init_weights)


def transformer():
    return nn.Transformer(8, 2, 1, 1, 8, batch_first=True)


@pytest.mark.parametrize("make", [clip, litgpt_model, transformer])
def test_other_libraries_models_are_loaded_or_initialized(make):
    def made(init):
        return thunder.jit(on_meta(make), transforms=[MaterializationTransform("cpu", init=init)])

    whole = make()
    loaded, drawn = made(from_original(whole.state_dict())), made(from_init())
    torch.testing.assert_close(loaded.state_dict(), whole.state_dict(), rtol=0, atol=0)
    for each in (loaded, drawn):
        torch.testing.assert_close(dict(each.named_buffers()), dict(whole.named_buffers()))
    for ours, theirs in zip(drawn.parameters(), whole.parameters(), strict=True):
        if ours.numel() >= 64 or not theirs.std():
            assert ours.norm().item() == pytest.approx(theirs.norm().item(), rel=0.45)


def test_adapters_merge_under_each_name_of_a_layer_and_warn_of_a_tie():
    def make(is_tied):
        twice, head = nn.Linear(4, 4), nn.Linear(4, 8)
        model = nn.Sequential(nn.Embedding(8, 4), twice, nn.Tanh(), twice, head)
        head.weight = model[0].weight if is_tied else head.weight
        return model

    compiled = thunder.jit(make(True), transforms=[LORATransform(r=2, weights=["3", "4"])])
    for layer in (compiled[1], compiled[4]):
        nn.init.normal_(layer.lora_b)
    with pytest.warns(
        UserWarning, match=r"4\.weight now holds its adapters and differs from 0\.weight"
    ):
        (untied := make(False)).load_state_dict(compiled.original_state_dict())
    torch.testing.assert_close(untied(torch.arange(4)), compiled._model(torch.arange(4)))


def test_folding_finds_draws_and_writes_by_what_is_dispatched():
    def fn(x, mean, variance):
        nn.functional.batch_norm(x, mean, variance, training=True)
        total, own_mean = torch.zeros(4, 3), torch.zeros(3)
        total.data[1].add_(x[0])
        nn.functional.batch_norm(x, own_mean, torch.ones(3), training=True)
        return total * 2 + own_mean * 2 + nn.functional.gumbel_softmax(torch.zeros(3))

    jitted = thunder.jit(fn, transforms=[ConstantFolding()], fullgraph=True)
    ours, theirs = ([normal(4, 3), torch.zeros(3), torch.ones(3)] for _ in range(2))
    for _ in range(2):
        with torch.random.fork_rng():
            want = fn(*theirs)
        torch.testing.assert_close((jitted(*ours), ours), (want, theirs))
    assert "cpuFusion" in str(thunder.last_traces(jitted)[-1])


def test_constants_are_folded_unless_they_are_drawn_or_written():
    def fn(x):
        table = (torch.tensor([1.0, 2.0, 3.0]) + torch.ones(3)).log().cumsum(0)
        counts = torch.zeros(3) + 1
        counts += x
        return x * table + torch.rand(3), counts, table[1:]

    seen, x = [], normal(3)
    no_ops = [PrunePrologueChecks(True), ExtractionOnlyPrologueTransform()]
    jitted = thunder.jit(fn, transforms=[ConstantFolding(), *no_ops, Before(seen.append)])
    for _ in range(2):
        with torch.random.fork_rng():
            want = fn(x)
        torch.testing.assert_close(jitted(x), want)
    assert names(seen[0]) == ["tensor", "zeros", "add", "add_", "mul", "rand", "add", "getitem"]
    assert "cpuFusion" in str(thunder.last_traces(jitted)[-1])


def test_autocast_of_one_function():
    def fn(x, w):
        return autocast(torch.matmul, thunder.bfloat16)(x, w), x @ w

    check(fn, normal(4, 8), normal(8, 4, seed=1))
    assert [each.dtype for each in fn(normal(4, 8), normal(8, 4))] == [
        torch.bfloat16,
        torch.float32,
    ]
    with pytest.raises(ValueError, match="dtype must be one of"):
        autocast(torch.matmul, thunder.float64)

"""The plugin "quantize-int4", and the graphs of torchao's quantized layers."""

import copy
import io
import platform

import pytest
import torch
from torch import nn

import thunder
from support import assert_executors, fusions, leaf, normal
from test_half_products import compile_for, skip_without_pairs
from thunder import _C
from thunder.transforms import Int4Linear


def mlp(dtype=torch.float32):
    return nn.Sequential(nn.Linear(64, 96), nn.SiLU(), nn.Linear(96, 40, bias=False)).to(dtype)


def int4(model):
    return thunder.compile(model, plugins="quantize-int4")


def largest_allocation(call):
    call()
    with torch.profiler.profile(profile_memory=True) as profile:
        call()
    return max(event.cpu_memory_usage for event in profile.events())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("rows", [1, 3, 70])
@torch.no_grad()
def test_each_layer_is_one_kernel_with_eagers_results(dtype, rows):
    model, x = mlp(dtype), normal(rows, 64)
    with thunder.record_graphs() as graphs:
        got = int4(model)(x.to(dtype))
    assert isinstance(model[0], Int4Linear)
    # In a half, one element of the first layer may round the other way.
    tolerance = {} if dtype is torch.float32 else {"atol": torch.finfo(dtype).eps, "rtol": 0}
    torch.testing.assert_close(got, model(x.to(dtype)), **tolerance)
    assert_executors(graphs)
    assert len(fusions(graphs)) == 2


@pytest.mark.parametrize(("dtype", "groups"), [(torch.bfloat16, 35), (torch.float16, 16)])
@torch.no_grad()
def test_long_rows_find_each_groups_scale(dtype, groups):
    layer, x = nn.Linear(32 * groups, 50, bias=False), normal(2, 32 * groups)
    layer.weight.mul_(normal(50, groups).repeat_interleave(32, 1))
    with thunder.record_graphs() as graphs:
        got = int4(layer.to(dtype))(x)
    torch.testing.assert_close(got, layer(x))
    assert_executors(graphs)


@pytest.fixture(params=["the host's instructions", "spelled out"])
def with_nibbles(request, monkeypatch):
    """Schedules for Zen 4, which any host can run once linking has spelled out what it lacks."""
    if platform.machine() != "x86_64":
        pytest.skip("names x86 processors")
    if request.param == "the host's instructions":
        return skip_without_pairs()
    compile_for(monkeypatch, "x86-64-v3")

    class Module(_C.Module):
        def run(self, pipeline):
            super().run("thunder-pipeline{executors=cpu,torch cpu=x86-64-v3 until=outline}")
            super().run("func.func(thunder-cpu-schedule{threads=2 bf16-terms=2 vector-bits=512})")
            super().run(pipeline)

    monkeypatch.setattr(_C, "Module", Module)
    monkeypatch.setenv("THUNDER_CACHE_DIR", "off")
    return None


@pytest.mark.usefixtures("with_nibbles")
@pytest.mark.parametrize(("rows", "groups", "columns"), [(1, 35, 70), (2, 2, 8), (29, 6, 33)])
@torch.no_grad()
def test_levels_as_pairs_of_bf16_and_the_activations_that_cannot_be(rows, groups, columns):
    layer = nn.Linear(32 * groups, columns, bias=False)
    layer.weight.mul_(normal(columns, groups).repeat_interleave(32, 1))
    compiled, x = int4(layer.bfloat16()), normal(rows, 32 * groups)
    halves = x.bfloat16().float()
    last_in_f32, infinite = halves.clone(), halves.clone()
    last_in_f32[-1, -1], infinite[0, 5] = 1000.1, torch.inf
    with thunder.record_graphs() as graphs:
        for each in (halves, x, last_in_f32, infinite):
            torch.testing.assert_close(compiled(each), layer(each))
    assert "nibbles = 1" in graphs[0].mlir("schedule")
    assert_executors(graphs)


@pytest.mark.parametrize("rows", [1, 20])
@torch.no_grad()
def test_int4_weights_are_not_expanded(rows):
    compiled, x = int4(nn.Linear(1024, 1024).bfloat16()), normal(rows, 1024).bfloat16()
    assert largest_allocation(lambda: compiled(x)) < 1024 * 1024 // 2


def test_the_layout_is_the_documented_one():
    layer = nn.Linear(64, 1, bias=False)
    levels = torch.tensor([*range(16), *range(15, -1, -1)])
    layer.weight.data[0] = torch.cat([levels * 0.5 - 3, torch.full((32,), 7.0)])
    want = layer.weight.detach().clone()
    state = int4(layer).state_dict()
    assert {name: tensor.tolist() for name, tensor in state.items()} == {
        "packed": [[*(low + 16 * (15 - low) for low in range(16)), *[0] * 16]],
        "scales": [[0.5, 0.0]],
        "offsets": [[-3.0, 7.0]],
        "int4_layout": 1,
    }
    assert torch.equal(layer.weight, want)


def test_fitting_beats_rounding_within_each_range():
    layer = nn.Linear(256, 64)
    groups = nn.init.normal_(layer.weight).detach().view(-1, 32).clone()
    low, high = groups.aminmax(dim=1, keepdim=True)
    rounded = ((groups - low) / (high - low) * 15).round() / 15 * (high - low) + low
    int4(layer)
    assert (layer.weight.view(-1, 32) - groups).norm() < 0.97 * (rounded - groups).norm()


def test_its_state_saves_and_loads():
    saved, fresh, x = int4(mlp()), int4(mlp()), normal(2, 64)
    fresh(x)
    torch.save(saved.state_dict(), file := io.BytesIO())
    fresh.load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    assert torch.equal(fresh(x), saved(x))
    assert torch.equal(copy.deepcopy(saved)(x), saved(x))


def test_state_converts_from_and_to_floats():
    original = mlp()
    state, fresh = copy.deepcopy(original.state_dict()), int4(mlp())
    fresh.load_original_state_dict(state)
    torch.testing.assert_close(fresh.state_dict(), int4(original).state_dict(), rtol=0, atol=0)
    back = fresh.original_state_dict()
    assert back.keys() == state.keys()
    assert torch.equal(back["2.weight"], original[2].weight)


@pytest.mark.parametrize(
    ("version", "said"), [(2, "layout version 2"), (None, "no layout version")]
)
def test_another_layout_is_refused_by_name(version, said):
    compiled = int4(mlp())
    before = copy.deepcopy(compiled.state_dict())
    state = int4(mlp()).state_dict() | {"2.int4_layout": torch.tensor(version or 0)}
    del state["2.packed" if version else "2.int4_layout"]
    with pytest.raises(ValueError, match=f"'2.packed' have {said} .* reads version 1"):
        compiled.load_state_dict(state, strict=False)
    torch.testing.assert_close(compiled.state_dict(), before, rtol=0, atol=0)


def test_what_stays_whole_is_named():
    model = nn.ModuleDict(
        {
            "odd": nn.Linear(40, 8),
            "attention": nn.MultiheadAttention(32, 2),
            "bad": nn.Linear(32, 8),
        }
    )
    model.bad.weight.data[0, 0] = torch.nan
    with pytest.warns(UserWarning, match="quantize-int4") as caught:
        int4(model)
    assert [str(each.message).partition("leaves ")[2] for each in caught] == [
        "odd whole: 40 inputs make no groups of 32",
        "attention.out_proj whole: a NonDynamicallyQuantizableLinear may use its weight in its "
        "own way",
        "bad whole: a weight is not finite, or so large that a level would not be",
    ]
    with pytest.warns(UserWarning, match="finds no nn.Linear"):
        int4(nn.ReLU())
    with pytest.warns(UserWarning, match="transform_module does not run"):
        int4(torch.sin)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: nn.Linear(32, 2).to(torch.float8_e5m2), "the weights are of torch.float8_e5m2"),
        (lambda: extreme(torch.float16, 65504), "so large that a level would not be"),
    ],
)
def test_a_layer_that_would_be_ruined_keeps_its_weight(make, reason):
    layer = make()
    weight = layer.weight
    with pytest.warns(UserWarning, match=reason):
        int4(layer)
    assert layer.weight is weight


def extreme(dtype, largest):
    layer = nn.Linear(32, 200, dtype=dtype)
    layer.weight.data.copy_(torch.rand(200, 32, dtype=torch.float64) * largest)[:, 0] = -largest
    return layer


def test_f64_keeps_its_range():
    layer = extreme(torch.float64, 1e40)
    want = layer.weight.detach().clone()
    int4(layer)
    assert (layer.weight - want).abs().max() < 2e40 / 15


@pytest.mark.parametrize(
    ("weight", "said"),
    [
        (torch.full((96, 64), torch.inf), "cannot quantize '0.weight': a weight is not finite"),
        (torch.ones(4, 40), r"'0.weight' has the shape \(4, 40\), and must have \(96, 64\)"),
    ],
)
def test_bad_floats_are_refused_by_name(weight, said):
    with pytest.raises(ValueError, match=said):
        int4(mlp()).load_original_state_dict(mlp().state_dict() | {"0.weight": weight})


def test_a_tied_embedding_keeps_its_floats():
    model = nn.Sequential(nn.Embedding(50, 32), nn.Linear(32, 50))
    model[1].weight = model[0].weight
    table = model[0].weight.detach().clone()
    compiled, ids = int4(model), torch.arange(4)
    assert torch.equal(model[0].weight, table)
    torch.testing.assert_close(compiled(ids), model(ids))


def test_gradients_reach_inputs_and_biases():
    model, x = mlp(), leaf(5, 64)
    compiled = int4(model)
    with thunder.record_graphs() as graphs:
        got = torch.autograd.grad(compiled(x).sum(), (x, model[0].bias))
    torch.testing.assert_close(got, torch.autograd.grad(model(x).sum(), (x, model[0].bias)))
    assert_executors(graphs)


@torch.no_grad()
def test_a_quantized_model_exports(tmp_path):
    model, x = mlp(), normal(2, 64)
    int4(model)
    thunder.export(model, (x,)).save(tmp_path / "int4.thunder")
    program = thunder.load(tmp_path / "int4.thunder")
    torch.testing.assert_close(program(x), model(x))
    assert "cpuFusion1(" in program.trace()


@pytest.mark.parametrize("config", ["Int8WeightOnly", "Int8DynamicActivationInt8Weight"])
@torch.no_grad()
def test_torchaos_int8_weights_are_not_expanded(config):
    from torchao import quantization

    model, x = nn.Sequential(nn.Linear(1024, 1024)).bfloat16(), normal(1, 1024).bfloat16()
    quantization.quantize_(
        model, getattr(quantization, f"{config}Config")(set_inductor_config=False)
    )
    compiled = torch.compile(model, backend="thunder")
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(compiled(x), model(x))
    assert_executors(graphs)
    assert largest_allocation(lambda: compiled(x)) < 1024 * 1024 // 2

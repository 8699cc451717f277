"""Layers that repeat: Dynamo traces two, AOTAutograd one, and the program is that of the whole."""

import copy
import logging
import random
import re
from collections import Counter

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn

import thunder
from support import fusions, needs_torch, normal
from thunder._torch.release import RELEASE

stamps = needs_torch((2, 16), "earlier releases guard a layer's number when it is read")


class Heard:
    def __init__(self, caplog):
        self._caplog = caplog

    @property
    def stamped(self):
        return [int(n) for n in re.findall(r"\['(\d+)'\] is stamped", self._caplog.text)]

    @property
    def joined(self):
        return [int(n) for n in re.findall(r"(\d+) blocks are joined", self._caplog.text)]

    def __contains__(self, words):
        return words in self._caplog.text


@pytest.fixture
def heard(caplog, monkeypatch):
    monkeypatch.setenv("THUNDER_CACHE_DIR", "off")
    with caplog.at_level(logging.INFO, "thunder.layers"):
        yield Heard(caplog)


class Layer(nn.Module):
    def __init__(self, number):
        super().__init__()
        self.number, self.scale = number, 0.5
        self.norm, self.up, self.down = nn.LayerNorm(8), nn.Linear(8, 16), nn.Linear(8, 8)

    def mix(self, x):
        gate, value = self.up(self.norm(x)).chunk(2, -1)
        return x + self.down(F.silu(gate) * value) * self.scale

    def forward(self, x, *_):
        return self.mix(x)


class Stack(nn.Module):
    def __init__(self, kind=Layer, depth=5):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.ModuleList(map(kind, range(depth)))

    def forward(self, x, *extra):
        for layer in self.layers:
            x = layer(x, *extra)
        return x


def step(model, *args):
    model.zero_grad()
    torch.manual_seed(1)
    result = model(*args)
    first = result[0] if isinstance(result, tuple) else result
    if first.requires_grad:
        first.float().square().mean().backward()
    return result, [each.grad for each in model.parameters()], list(model.buffers())


def check(model, *args, compile=thunder.jit):
    eager, eager_args = copy.deepcopy((model, args))
    with thunder.record_graphs() as graphs:
        compiled = compile(model)
        got = step(compiled, *args)
    torch.testing.assert_close(got, step(eager, *eager_args))
    assert fusions(graphs)
    return compiled, graphs


def with_backend(model, **settings):
    return torch.compile(model, backend="thunder", **settings)


def operators(graph):
    return Counter(re.findall(r"= (thunder\.[\w.]+)", graph.mlir("claim")))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("trains", [False, True])
def test_joined_blocks_give_the_program_of_the_whole(heard, trains, dynamic):
    programs = []
    for reuses in (True, False):
        torch.compiler.reset()
        settings = {"dynamic": dynamic, "options": {"reuse_blocks": reuses}}
        with torch.set_grad_enabled(trains):
            _, graphs = check(
                Stack(), normal(3, 8), compile=lambda m, s=settings: with_backend(m, **s)
            )
        programs.append([(operators(graph), len(fusions([graph]))) for graph in graphs])
        assert heard.joined[-1:] == [5]
        assert len(set(heard.joined)) == 1
    assert programs[0] == programs[1]
    assert all(counts for counts, _ in programs[0])


def test_a_loop_without_modules_has_blocks_too(heard):
    def solve(x, a):
        for _ in range(6):
            residual = x @ a - x.sin()
            x = x - 0.1 * residual.tanh() / (1 + residual.square().sum(-1, keepdim=True))
        return x

    args = normal(4, 4), normal(4, 4, seed=1)
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(with_backend(solve)(*args), solve(*args))
    assert heard.joined == [6]
    assert fusions(graphs)


class Dropping(Layer):
    def forward(self, x):
        return F.dropout(self.mix(x), 0.3, self.training)


class InPlace(Layer):
    def forward(self, x):
        y = self.mix(x)
        y[:, :2] = 0
        return y.mul_(0.9).relu_()


class Normalizing(Layer):
    def __init__(self, number):
        super().__init__(number)
        self.statistics = nn.BatchNorm1d(8)

    def forward(self, x):
        return self.statistics(self.mix(x))


class Detaching(Layer):
    def forward(self, x):
        self.down(x).sum()
        return x + self.up(self.norm(x)).detach()[:, :8].tanh() * self.norm.weight


class Constant(Layer):
    def forward(self, x):
        return self.mix(x) * torch.tensor([1.0, 0.5] * 4)


@pytest.mark.parametrize("kind", [Dropping, InPlace, Normalizing, Detaching, Constant])
def test_what_a_layer_may_do(heard, kind):
    check(Stack(kind, 4), normal(3, 8))
    assert heard.joined or kind in (InPlace, Normalizing)


def test_autocast_reaches_a_blocks_forward_and_not_its_gradient(heard):
    class Mixed(Stack):
        def forward(self, x):
            with torch.autocast("cpu", torch.bfloat16):
                return super().forward(x)

    model, x = Mixed(), normal(3, 8)
    whole = step(thunder.jit(copy.deepcopy(model), reuse_blocks=False), x)
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(step(thunder.jit(model), x), whole)
    assert heard.joined == [5]
    assert fusions(graphs)
    assert "bf16" in graphs[0].mlir("import")


def test_results_that_are_views_of_each_other_stay_so(heard):
    def views(x):
        results = []
        for _ in range(4):
            x = (x.sin() + 1).cos().exp().tanh() * 2
            results += [x, x[1:].t()]
        return results

    with thunder.record_graphs() as graphs:
        got = with_backend(views)(normal(3, 3))
    want = views(normal(3, 3))
    for results in (got, want):
        for each in results[::2]:
            each.add_(1)
    torch.testing.assert_close(got, want)
    assert fusions(graphs)
    assert "a block of" in heard


@stamps
def test_a_stamped_layer_is_guarded_as_a_traced_one_is(heard):
    model, x = Stack().eval(), normal(3, 8)
    last = model.layers[4]
    changes = [
        lambda: setattr(last, "scale", 2.0),
        lambda: setattr(last.norm, "eps", 0.5),
        lambda: setattr(last.down, "bias", None),
        lambda: last.up.register_forward_hook(lambda _module, _args, y: y + 1),
        lambda: setattr(model.layers[3], "mix", torch.cos),
    ]
    compiled = thunder.jit(model)
    with torch.no_grad(), thunder.record_graphs() as graphs:
        torch.testing.assert_close(compiled(x), model(x))
        assert heard.stamped == [2, 3, 4]
        last.up.weight = nn.Parameter(normal(16, 8))
        torch.testing.assert_close(compiled(x), model(x))
        assert thunder.cache_misses(compiled) == 1
        assert fusions(graphs)
    for change in changes:
        fresh = Stack().eval()
        model, last, compiled = fresh, fresh.layers[4], thunder.jit(fresh, executors=["torch"])
        with torch.no_grad():
            compiled(x)
            change()
            torch.testing.assert_close(compiled(x), model(x))


class Memory:
    def __init__(self):
        self.slots, self.calls = [normal(3, 8, seed=seed) for seed in range(5)], 0

    def exchange(self, x, number):
        before, self.slots[number] = self.slots[number], x
        self.calls += 1
        return before

    def wider_at_the_end(self, x, number):
        return x.double() if number == 4 else x * 2


class Remembering(Layer):
    def forward(self, x, memory):
        return self.mix(x + memory.exchange(self.norm(x), self.number))


class Numbered(Layer):
    def forward(self, x, memory):
        return self.mix(x + memory.exchange(x, self.number)) * (2 if self.number == 4 else 1)


class Peeking(Layer):
    def forward(self, x, memory):
        return self.mix(x + memory.exchange(x, self.number)) * (2 if memory.calls > 4 else 1)


class Surprised(Layer):
    def forward(self, x, memory):
        other = memory.wider_at_the_end(x, self.number)
        return self.mix(x) * (2 if other.dtype is torch.float64 else 1)


@stamps
@pytest.mark.parametrize(
    ("kind", "stamped", "reason"),
    [
        (Remembering, [2, 3, 4], ""),
        (Numbered, [], ""),
        (Peeking, [], "it reads an object that its methods change"),
        (Surprised, [2, 3], "a method gives this layer something else"),
    ],
)
def test_layers_that_index_an_argument_by_their_number(heard, kind, stamped, reason):
    model, x, ours, eagers = Stack(kind), normal(3, 8), Memory(), Memory()
    with torch.no_grad(), thunder.record_graphs() as graphs:
        torch.testing.assert_close(thunder.jit(model)(x, ours), model(x, eagers))
    torch.testing.assert_close(vars(ours), vars(eagers))
    assert heard.stamped == stamped
    assert reason in heard
    assert fusions(graphs)


class Shared:
    def __init__(self):
        self.count, self.seen = 0, []


def counts(layer, x):
    layer.shared.count += 1
    return layer.mix(x) * (2 if layer.shared.count == 5 else 1)


def collects(layer, x):
    layer.shared.seen.append(x)
    return layer.mix(x)


def reads_count(layer, x):
    return layer.mix(x) * (2 if layer.shared.count > 3 else 1)


def reads_list(layer, x):
    return layer.mix(x) * (2 if len(layer.shared.seen) > 3 else 1)


def draws(layer, x):
    return layer.mix(x) * random.random()


def keeps(layer, x):
    layer.last = x
    return layer.mix(x)


def compares_itself(layer, x):
    return layer.mix(x) * (2 if layer is layer.shared.special[0] else 1)


def looks_itself_up(layer, x):
    return layer.mix(x) * (2 if layer in layer.shared.special else 1)


def nothing(*_):
    pass


def count_up(model, number):
    model.shared.count = number


def fill_a_new_list(model, number):
    if number == 0:
        model.shared.seen = []
    model.shared.seen.append(number)


def rescale(model, number):
    if number == 0:
        model.layers[4].scale = 3.0


@stamps
@pytest.mark.parametrize(
    ("inside", "between"),
    [
        *[(inside, nothing) for inside in (counts, collects, draws, keeps)],
        *[(inside, nothing) for inside in (compares_itself, looks_itself_up)],
        (reads_count, count_up),
        (reads_list, fill_a_new_list),
        (Layer.mix, rescale),
    ],
)
def test_state_that_changes_from_layer_to_layer(heard, inside, between):
    class Stateful(Stack):
        def __init__(self):
            super().__init__(type("Inner", (Layer,), {"forward": inside}))
            self.shared = Shared()
            self.shared.special = [self.layers[4]]
            for layer in self.layers:
                layer.shared = self.shared

        def forward(self, x):
            for number, layer in enumerate(list(self.layers[:5])):
                between(self, number)
                x = layer(x)
            return x

    def outcome(model, run):
        random.seed(0)
        result = run(normal(3, 8))
        kept = [getattr(each, "last", 0) for each in model.layers]
        return result, model.shared.count, model.shared.seen, kept

    ours, eagers = Stateful(), Stateful()
    with torch.no_grad(), thunder.record_graphs() as graphs:
        torch.testing.assert_close(outcome(ours, thunder.jit(ours)), outcome(eagers, eagers))
    assert 4 not in heard.stamped
    assert fusions(graphs)


@stamps
def test_layers_with_other_sizes_or_tied_weights(heard):
    model = Stack(depth=7)
    model.layers[3].down.weight.requires_grad_(False)
    model.layers[4].down.weight = model.layers[0].down.weight
    model.layers[5].norm.bias = model.layers[5].down.bias
    check(model, normal(3, 8))
    assert heard.stamped == [4, 6]


class Masked(Layer):
    def __init__(self, mask, activation=None):
        super().__init__(0)
        self.register_buffer("mask", mask)
        self.activation = activation or nn.GELU()

    def forward(self, x):
        return self.activation(self.mix(x)) * self.mask


TABLE, SPECIAL = normal(8, seed=3), {}


def with_one_mask_but_for_the_last(number):
    return Masked(TABLE if number < 4 else TABLE * 2)


def with_one_child_but_for_the_last(number):
    return Masked(TABLE * 2, SPECIAL.setdefault(number < 4, nn.PReLU(init=number / 5)))


def with_a_child_of_the_first_in_the_second(number):
    return Masked(TABLE * 2, SPECIAL.setdefault(number // 2, nn.GELU()))


def listed_twice(number):
    return SPECIAL.setdefault(number // 2, Layer(0))


def asking(question):
    class Asking(Layer):
        def __init__(self, number):
            super().__init__(number)
            SPECIAL["weight"], SPECIAL["ids"] = self.up.weight, {id(self.up.weight)}

        def forward(self, x):
            return self.mix(x) * (2 if question(self.up.weight) else 1)

    return Asking


@stamps
@pytest.mark.parametrize(
    ("make", "stamped"),
    [
        (with_one_mask_but_for_the_last, [3]),
        (with_one_child_but_for_the_last, [3]),
        (with_a_child_of_the_first_in_the_second, [3, 4]),
        (listed_twice, [2, 4]),
        (asking(lambda weight: weight is SPECIAL["weight"]), []),
        (asking(lambda weight: id(weight) in SPECIAL["ids"]), []),
    ],
)
@torch.no_grad()
def test_layers_that_share_some_of_their_parts(heard, make, stamped):
    SPECIAL.clear()
    model, x = Stack(make), normal(3, 8)
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(thunder.jit(model)(x), model(x))
    assert heard.stamped == stamped
    assert fusions(graphs)


@stamps
@torch.no_grad()
def test_an_argument_that_is_a_global_too_and_a_dictionary_that_is_passed_on(heard):
    class Passing(Layer):
        def forward(self, x, gain, state):
            return self.mix(x) * gain + TABLE * state["shift"], state

    class Threading(Stack):
        def forward(self, x, state):
            for number, layer in enumerate(self.layers):
                x, state = layer(x, TABLE if number < 4 else TABLE * 2, state)
            state["shift"] = x.mean(0)
            return x

    model, x = Threading(Passing, 6), normal(3, 8)
    ours, eagers = ({"shift": normal(8)} for _ in range(2))
    with thunder.record_graphs() as graphs:
        torch.testing.assert_close(thunder.jit(model)(x, ours), model(x, eagers))
    torch.testing.assert_close(ours, eagers)
    assert heard.stamped == [2, 3]
    assert fusions(graphs)


def test_a_hook_gets_all_of_a_gradient(heard):
    class Hooking(Stack):
        def forward(self, x):
            kept = []
            for layer in self.layers:
                kept.append(layer.mix(x).tanh())
                x = (kept[-1] * 0.5).sin().cos()
            for each in kept:
                each.register_hook(lambda gradient: gradient / 4)
            return x + sum(kept)

    check(Hooking(), normal(3, 8))


@pytest.mark.parametrize("dynamic", [False, True])
def test_an_inference_graph_without_repeats_takes_one_pass(heard, dynamic):
    class Fixing(Stack):
        def forward(self, x):
            return super().forward(x.view(x.size(0), 2, 4).flatten(1).sin().cos()).exp().tanh()

    with torch.no_grad():
        check(Fixing(depth=2), normal(3, 8), compile=lambda m: with_backend(m, dynamic=dynamic))
    assert heard.joined == [1]
    check(Fixing(depth=2), normal(3, 8))
    assert heard.joined == [1]


@pytest.mark.parametrize("cache", [None, "static"])
def test_a_llama_generates_with_two_graphs_at_any_length(heard, cache):
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "vocab_size": 32}
    config = transformers.LlamaConfig(num_hidden_layers=4, **sizes)
    torch.manual_seed(0)
    model = transformers.LlamaForCausalLM(config).eval()
    compiled = thunder.compile(model)
    settings = {"max_new_tokens": 4, "min_new_tokens": 4, "cache_implementation": cache}
    settings |= {"output_logits": True, "return_dict_in_generate": True}
    with thunder.record_graphs() as graphs:
        # A head is 8 wide, and a symbol shared by chance would be fixed at that.
        for length in (8, 5) if cache is None else (8,):
            ids = torch.arange(3, 3 + length)[None]
            got, want = compiled.generate(ids, **settings), model.generate(ids, **settings)
            torch.testing.assert_close(got.logits, want.logits)
    assert len(graphs) == 2
    assert all(fusions([graph]) for graph in graphs)
    assert len(heard.joined) == 2
    assert heard.stamped.count(3) == (2 if RELEASE >= (2, 16) else 0)


def test_a_float_attribute_gets_a_symbol_only_once_it_changes():
    model, x = Stack(depth=1).eval(), normal(3, 8)
    compiled = thunder.jit(model, cache="symbolic values")
    with torch.no_grad(), thunder.record_graphs() as graphs:
        for scale in (0.5, 0.25, 2.0, 3.0):
            model.layers[0].scale = scale
            torch.testing.assert_close(compiled(x), model(x))
    assert len(graphs) == 2
    assert fusions(graphs)

"""A linear layer and its cross entropy, some of the tokens at a time."""

import pytest
import torch
import torch.nn.functional as F
import transformers

import thunder
from support import assert_executors, leaf, normal, observe
from thunder.examine import step_memory

CLASSES, WIDTH = 200, 32
FENCE = "thunder_order::after"


def operands(batch=3, length=21, dtype=torch.float32):
    labels = torch.arange(batch * length).view(batch, length) * 7 % CLASSES
    weight = (normal(CLASSES, WIDTH, seed=1) / 4).to(dtype).requires_grad_()
    bias = leaf(CLASSES, seed=2, dtype=dtype)
    return (
        leaf(batch, length, WIDTH, dtype=dtype),
        weight,
        bias,
        labels.masked_fill(labels % 5 == 0, -100),
    )


def plain(x, weight, bias, labels):
    return F.cross_entropy(F.linear(x, weight).float().flatten(0, 1), labels.flatten())


def with_bias_and_sum(x, weight, bias, labels):
    logits = F.linear(x, weight, bias).flatten(0, 1)
    return F.cross_entropy(logits, labels.flatten(), reduction="sum") / (labels >= 0).sum()


def capped(x, weight, bias, labels):
    logits = (F.linear(x, weight) / 3).tanh() * 3
    return F.cross_entropy(logits.float().view(-1, CLASSES), labels.view(-1))


def shifted(x, weight, bias, labels):
    logits = F.linear(x, weight)[..., :-1, :].contiguous()
    return F.cross_entropy(logits.view(-1, CLASSES), labels[..., 1:].reshape(-1))


def narrowed(x, weight, bias, labels):
    logits = F.linear(x, weight).narrow(-2, 1, x.size(1) - 1)
    return F.cross_entropy(logits.reshape(-1, CLASSES), labels[..., 1:].reshape(-1))


def weighted(x, weight, bias, labels):
    logits = x.flatten(0, 1) @ weight.T.contiguous()
    return F.cross_entropy(logits, labels.flatten(), bias.detach().abs())


def count_chunks(graph):
    return 1 + sum(op.target == FENCE for op in graph.operations())


def compare(loss, calls, *, grad=True, **options):
    jitted = thunder.jit(loss, **options)
    with thunder.record_graphs() as graphs, torch.set_grad_enabled(grad):
        for args in calls:
            torch.testing.assert_close(
                observe(jitted, args, grad=grad), observe(loss, args, grad=grad), equal_nan=True
            )
    assert_executors(graphs, in_torch=[FENCE, "mm", "addmm"])
    return graphs


@pytest.mark.parametrize("loss", [plain, with_bias_and_sum, capped, shifted, narrowed, weighted])
def test_chunks_give_eagers_loss_and_gradients(loss):
    forward, backward = compare(loss, [operands()], loss_chunks=4)
    assert count_chunks(forward) == 4
    saved = [each.shape for each in backward.saved if CLASSES in each.shape]
    assert saved
    assert all(set(shape) <= {1, WIDTH, CLASSES} for shape in saved)


@pytest.mark.parametrize("loss", [plain, shifted])
def test_sizes_may_change_and_leave_chunks_empty(loss):
    calls = [operands(3, 21), operands(5, 40), operands(2, 3)]
    forward, _ = compare(loss, calls, loss_chunks=7, dynamic=True)
    assert count_chunks(forward) == 7


def test_a_loss_without_gradients_is_chunked_too():
    [forward] = compare(shifted, [operands()], grad=False, loss_chunks=3)
    assert count_chunks(forward) == 3


def test_all_labels_may_be_ignored_and_a_bad_one_raises():
    *tensors, labels = operands()
    for loss in (plain, with_bias_and_sum):
        compare(loss, [(*tensors, torch.full_like(labels, -100))], loss_chunks=2)
    with pytest.raises(IndexError, match=f"Target {CLASSES} is out of bounds"):
        thunder.jit(plain, loss_chunks=2)(*tensors, labels.index_fill(1, torch.tensor(20), CLASSES))


def test_bf16_is_as_accurate_as_in_eager():
    args = operands(4, 64, torch.bfloat16)
    wide = [x.detach().double().requires_grad_() if x.is_floating_point() else x for x in args]
    with thunder.record_graphs() as graphs:
        got = observe(thunder.jit(plain, loss_chunks=8), args, grad=True)["gradient"]
    assert count_chunks(graphs[0]) == 8
    eager, exact = (observe(plain, each, grad=True)["gradient"] for each in (args, wide))
    for ours, theirs, true in zip(got[:2], eager, exact, strict=False):
        assert (ours - true).norm() <= 1.5 * (theirs - true).norm()


def returns_logits(x, weight, bias, labels):
    logits = F.linear(x, weight).flatten(0, 1)
    return F.cross_entropy(logits, labels.flatten()), logits


def for_each_token(x, weight, bias, labels):
    return F.cross_entropy(F.linear(x, weight).flatten(0, 1), labels.flatten(), reduction="none")


@pytest.mark.parametrize(
    ("loss", "reason"), [(returns_logits, "something else reads"), (for_each_token, "not reduced")]
)
def test_a_loss_that_stays_whole_says_why(loss, reason):
    with pytest.warns(UserWarning, match=f"not computed in chunks: .*{reason}"):
        forward, _ = compare(loss, [operands()], loss_chunks=4)
    assert count_chunks(forward) == 1


def test_only_large_logits_are_chunked_unasked():
    def chunks(rows, **options):
        with thunder.record_graphs() as graphs, torch.no_grad():
            args = normal(1, rows, 8), normal(16384, 8), None, torch.zeros(1, rows).long()
            thunder.jit(plain, **options)(*args)
        return count_chunks(graphs[0])

    assert [chunks(512), chunks(1024), chunks(1024, loss_chunks=1)] == [1, 4, 1]


def test_a_language_model_leaves_out_its_logits_only_in_training():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "head_dim": 16}
    config = transformers.Gemma2Config(
        num_hidden_layers=1, num_key_value_heads=1, vocab_size=4096, use_cache=False, **sizes
    )
    model, ids = transformers.Gemma2ForCausalLM(config).train(), torch.arange(128).view(2, 64)
    compiled = thunder.compile(model, training_logits=False, loss_chunks=4)
    with thunder.record_graphs() as graphs:
        result = compiled(input_ids=ids, labels=ids)
    assert result.logits is None
    assert count_chunks(graphs[0]) == 4
    assert step_memory(compiled).saved_bytes < 128 * 4096 * 4
    want = model(input_ids=ids, labels=ids).loss
    gradients = [torch.autograd.grad(it, list(model.parameters())) for it in (result.loss, want)]
    torch.testing.assert_close((result.loss, gradients[0]), (want, gradients[1]))
    with torch.no_grad():
        assert compiled.eval()(input_ids=ids).logits.shape == (2, 64, 4096)


def test_bad_options_are_refused():
    with pytest.raises(ValueError, match="loss_chunks must be an integer from 1 to 256"):
        thunder.jit(plain, loss_chunks=0)
    with pytest.raises(TypeError, match="training_logits=False is for a module"):
        thunder.jit(plain, training_logits=False)
    with pytest.raises(Exception, match="needs a model that names its results"):
        thunder.jit(torch.nn.Tanh(), training_logits=False)(normal(3))

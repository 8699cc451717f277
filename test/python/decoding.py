"""Small language models, and what eager makes of them."""

import torch
import transformers

VOCABULARY = 96
SIZES = {
    "num_hidden_layers": 1,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": VOCABULARY,
    "max_position_embeddings": 640,
    "bos_token_id": 1,
    "eos_token_id": 2,
    # With the usual range, the next token would hardly depend on the earlier ones.
    "initializer_range": 0.3,
}


def language_model(kind="llama", **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **SIZES | settings)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def random_ids(count, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(VOCABULARY, (count,), generator=generator).tolist()


@torch.no_grad()
def logits_of(model, ids):
    return model(torch.tensor([ids]), use_cache=False).logits[0].float()


def greedy(model, prompt, count):
    ids = list(prompt)
    for _ in range(count):
        ids.append(int(logits_of(model, ids)[-1].argmax()))
    return ids[len(prompt) :]


def assert_logits_like_eager(decoder, model, ends):
    """Feeds random tokens up to each of `ends` in turn. Our kernels must do all the arithmetic."""
    ids, session = random_ids(ends[-1]), decoder.session()
    with torch.profiler.profile() as profile:
        got = [session.feed(ids[len(session.tokens) : end]) for end in ends]
    ran = {event.name for event in profile.events()}
    assert "cpuFusion0" in ran
    assert not any("mm" in name or "attention" in name or "index" in name for name in ran), ran
    want = logits_of(model, ids)[[end - 1 for end in ends]]
    torch.testing.assert_close(torch.stack(got), want, rtol=1e-4, atol=1e-4)

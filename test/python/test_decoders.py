"""Saved language models: their export, their sessions, and the tools that drive them."""

import concurrent.futures
import os
import re
import struct
import subprocess

import numpy
import pytest
import torch
import transformers
from torch.export import Dim

import thunder
from decoding import (
    VOCABULARY,
    assert_logits_like_eager,
    greedy,
    language_model,
    logits_of,
    random_ids,
)
from exporting import call_fused, reloaded
from thunder.tools.benchmarks import decoding as benchmark

CONTEXT = 600
PROMPT = random_ids(7)


@pytest.fixture(scope="module")
def model():
    return language_model(num_hidden_layers=2, tie_word_embeddings=True)


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("decoder") / "tiny-float32.thunder"
    thunder.export_decoder(model, context_length=CONTEXT, stop_tokens=[]).save(path)
    return path


@pytest.fixture(scope="module")
def decoder(path):
    return thunder.load_decoder(path)


@pytest.fixture
def session(decoder):
    return decoder.session()


class TestExport:
    def test_prompts_and_steps_of_any_length_give_eagers_logits(self, decoder, model):
        # The cache grows after 256 rows, and a prompt is cut after 512 tokens.
        assert_logits_like_eager(decoder, model, [1, 2, 5, 6, 40, 599, 600])

    def test_the_file_has_each_weight_once_and_no_cache(self, path, model):
        data = path.read_bytes()
        version, _, manifest_bytes = struct.unpack_from("<3Q", data, 8)
        assert version == 1
        weights = sum(weight.nbytes for weight in model.parameters())
        assert weights < len(data) - manifest_bytes < weights + 8192

    def test_a_step_takes_only_the_rows_in_use_and_gives_one_row_of_logits(self, path, model):
        program, cache = thunder.load(path), [torch.zeros(7, 2, 16) for _ in range(4)]
        logits = call_fused(program, torch.tensor([PROMPT]), torch.tensor(0), cache)
        torch.testing.assert_close(logits, logits_of(model, PROMPT)[-1], rtol=1e-4, atol=1e-4)

    def test_it_stays_a_decoder_when_saved_as_a_program(self, path, tmp_path):
        thunder.load(path).save(tmp_path / "again.thunder")
        assert (tmp_path / "again.thunder").read_bytes() == path.read_bytes()

    def test_sliding_windows(self):
        layers = {"num_hidden_layers": 2, "layer_types": ["sliding_attention", "full_attention"]}
        model = language_model("gemma3_text", head_dim=32, sliding_window=8, **layers)
        assert_logits_like_eager(thunder.export_decoder(model), model, [5, 6, 20, 21])

    def test_both_kinds_of_quantized_weights_stay_small(self, tmp_path):
        from torchao.quantization import Int8WeightOnlyConfig, quantize_

        model = language_model(intermediate_size=1024)
        floats = sum(weight.nbytes for weight in model.parameters())
        quantize_(model.model.layers[0].mlp, Int8WeightOnlyConfig(set_inductor_config=False))
        with pytest.warns(UserWarning, match="leaves .*mlp.* whole"):
            compiled = thunder.compile(model, plugins="quantize-int4")
        thunder.export_decoder(compiled).save(path := tmp_path / "small.thunder")
        assert_logits_like_eager(thunder.load_decoder(path, mmap=True), model, [20, 21, 22])
        (manifest_bytes,) = struct.unpack_from("<Q", path.read_bytes(), 24)
        assert path.stat().st_size - manifest_bytes < 0.3 * floats

    def test_hugging_faces_wrapper_of_a_static_cache_exports(self, tmp_path):
        from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

        model = language_model()
        model.generation_config = transformers.GenerationConfig(
            use_cache=True, cache_implementation="static"
        )
        wrapped = TorchExportableModuleWithStaticCache(model, batch_size=1, max_cache_len=32)
        inputs = {"input_ids": torch.tensor([PROMPT]), "cache_position": torch.arange(7)}
        length = Dim("length", min=1, max=31)
        shapes = {"input_ids": {1: length}, "cache_position": {0: length}}
        program = reloaded(thunder.export(wrapped, (), inputs, dynamic_shapes=shapes), tmp_path)
        for at, want in enumerate(greedy(model, PROMPT, 4), start=7):
            token = call_fused(program, **inputs)[:, -1:].argmax(-1)
            assert token.item() == want
            inputs = {"input_ids": token, "cache_position": torch.tensor([at])}

    def test_a_model_that_cannot_be_traced_for_one_token_is_refused(self):
        def refuse_one(_module, args):
            if torch.compiler.is_exporting() and args[0].size(1) == 1:
                raise ValueError("no single tokens")

        model = language_model("opt", ffn_dim=32, word_embed_proj_dim=64)
        model.get_input_embeddings().register_forward_pre_hook(refuse_one)
        with pytest.raises(thunder.CompileError, match=r"as a decoder.*no single tokens"):
            thunder.export_decoder(model)

    @pytest.mark.parametrize(
        ("make", "options", "error", "message"),
        [
            (lambda: torch.nn.Linear(2, 2), {}, TypeError, "causal language model.* a Linear"),
            (lambda: language_model().train(), {}, ValueError, "training mode"),
            (language_model, {"context_length": 641}, ValueError, "has 640 positions"),
            (language_model, {"context_length": 0}, ValueError, "at least 1"),
            (language_model, {"stop_tokens": [96]}, ValueError, "vocabulary has 96"),
            (language_model, {"threds": 2}, TypeError, "threds"),
            (
                lambda: language_model("lfm2", layer_types=["conv"]),
                {},
                thunder.CompileError,
                "more than keys and values",
            ),
        ],
    )
    def test_refusals(self, make, options, error, message):
        with pytest.raises(error, match=message):
            thunder.export_decoder(make(), **options)


class TestSessions:
    def test_greedy_tokens_are_eagers_before_and_after_a_reset(self, session, model):
        for prompt in (PROMPT, [3], torch.tensor([PROMPT[:2]])):
            session.reset()
            ids = torch.as_tensor(prompt).flatten().tolist()
            generation = session.generate(prompt, max_tokens=12)
            assert generation.stop_reason is None
            assert list(generation) == greedy(model, ids, 12) == session.tokens[len(ids) :]
            assert generation.stop_reason == "max_tokens"

    def test_a_prompt_follows_what_is_kept(self, session, model):
        history = [*PROMPT, *session.generate(PROMPT, max_tokens=3), 9]
        assert list(session.generate([9], max_tokens=3)) == greedy(model, history, 3)
        session.reset(keep=4)
        assert list(session.generate(max_tokens=3)) == greedy(model, PROMPT[:4], 3)

    def test_a_stop_token_is_the_last(self, session, model):
        want = greedy(model, PROMPT, 4)
        generation = session.generate(PROMPT, stop_tokens=[want[3]])
        assert list(generation) == want[: want.index(want[3]) + 1]
        assert generation.stop_reason == "stop_token"

    def test_a_full_cache_ends_it_with_a_warning(self, session):
        generation = session.generate(random_ids(CONTEXT - 2))
        with pytest.warns(UserWarning, match="length of 600"):
            assert len(list(generation)) == 3
        assert generation.stop_reason == "cache_full"
        with pytest.raises(ValueError, match="length is 600"):
            session.generate()

    def test_they_are_independent_in_turns_and_on_threads(self, decoder, model):
        prompts = [random_ids(3 + seed, seed) for seed in range(4)]
        want = [greedy(model, prompt, 20) for prompt in prompts]
        streams = [decoder.session().generate(prompt, max_tokens=20) for prompt in prompts]
        assert list(zip(*streams, strict=True)) == list(zip(*want, strict=True))
        streams = [decoder.session().generate(prompt, max_tokens=20) for prompt in prompts * 5]
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            assert list(pool.map(list, streams)) == want * 5

    def test_a_generation_does_not_outlast_a_reset(self, session):
        generation = session.generate(PROMPT)
        session.reset()
        with pytest.raises(RuntimeError, match="has been reset"):
            next(generation)

    @pytest.mark.parametrize(
        ("prompt", "options", "error", "message"),
        [
            ([1] * (CONTEXT - 6), {}, ValueError, "594 tokens and .* 7 earlier.* length is 600"),
            ([1, VOCABULARY], {}, ValueError, "id 96 at index 1 .* from 0 to 95"),
            ([-1], {}, ValueError, "id -1 .* from 0 to 95"),
            ([2**70], {}, ValueError, "out of range"),
            ([1.0], {}, TypeError, "must be an int"),
            ("text", {}, TypeError, "sequence of token ids"),
            (torch.ones(2, 3, dtype=int), {}, TypeError, "must be an int"),
            ([1], {"stop_tokens": [96]}, ValueError, "stop tokens .* from 0 to 95"),
            ([1], {"max_tokens": -1}, ValueError, "at least 0"),
            ([1], {"temperature": float("nan")}, ValueError, "temperature"),
            ([1], {"top_k": 0}, ValueError, "top-k"),
            ([1], {"top_p": 1.5}, ValueError, "top-p"),
            ([1], {"seed": -1}, ValueError, "seed"),
        ],
    )
    def test_bad_input_leaves_it_usable(self, session, model, prompt, options, error, message):
        session.feed(PROMPT)
        with pytest.raises(error, match=message):
            session.generate(prompt, **options)
        assert list(session.generate(max_tokens=2)) == greedy(model, PROMPT, 2)

    def test_the_first_prompt_may_not_be_empty(self, session):
        with pytest.raises(ValueError, match="prompt is empty"):
            session.feed([])


class TestSampling:
    @pytest.mark.parametrize(
        "settings",
        [{"temperature": 2.0}, {"top_k": 3}, {"top_p": 0.7, "top_k": 20, "temperature": 1.5}],
    )
    def test_frequencies_are_those_of_hugging_faces_filters(self, session, model, settings):
        scores, draws = logits_of(model, PROMPT)[-1:] / settings.get("temperature", 1), 2000
        scores = transformers.TopKLogitsWarper(settings.get("top_k", VOCABULARY))(None, scores)
        want = transformers.TopPLogitsWarper(settings.get("top_p", 1.0))(None, scores)[0].softmax(0)
        counts = torch.zeros(VOCABULARY)
        session.feed(PROMPT)
        for seed in range(draws):
            session.reset(keep=len(PROMPT))
            counts[next(session.generate(seed=seed, **settings))] += 1
        assert (want > 0).sum() > 1
        assert not counts[want == 0].any()
        assert ((counts - draws * want).abs() <= 4.5 * (draws * want).sqrt() + 1).all()

    def test_a_seed_repeats_and_pytorchs_is_the_default(self, decoder):
        def sample(**seed):
            return list(decoder.session().generate(PROMPT, max_tokens=20, temperature=2, **seed))

        assert sample(seed=1) == sample(seed=1) != sample(seed=2)
        torch.manual_seed(0)
        first, second = sample(), sample()
        torch.manual_seed(0)
        assert sample() == first != second


def thunder_run(*arguments, stdin=""):
    command = ["thunder-run", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)


def lines_of(*answers):
    return "".join(" ".join(map(str, tokens)) + "\n" for tokens in answers)


class TestTools:
    def test_thunder_run_goes_on_after_a_bad_prompt(self, path, model):
        prompts = f"{PROMPT}\r\n96\n{'1 ' * 601}\n1.5\n[1], [2]\n1,,2\n\r3,4"
        result = thunder_run("--generate", "--max-tokens=5", path, stdin=prompts)
        first, last = greedy(model, PROMPT, 5), greedy(model, [3, 4], 5)
        assert (result.returncode, result.stdout) == (1, lines_of(first, *[[]] * 6, last))
        causes = r"2: .*from 0 to 95\n.*3: .*length is 600\n.*4: '1.5' is no token id.*\n.*bracket"
        assert re.search(causes + r".*\n.*6: an id is missing before a comma\n$", result.stderr)

    def test_thunder_run_samples_and_continues_as_python_does(self, path, session, tmp_path):
        numpy.save(tmp_path / "ids.npy", numpy.array([PROMPT], dtype=numpy.int32))
        settings = {"max_tokens": 9, "temperature": 1.5, "top_k": 30, "top_p": 0.9, "seed": 4}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
        stop = list(session.generate(PROMPT, **settings))[5]
        session.reset()
        want = [
            list(session.generate(ids, stop_tokens=[stop], **settings)) for ids in (PROMPT, [8])
        ]
        flags += [f"--stop={stop}", "--continue", "--time"]
        result = thunder_run("--generate", *flags, path, tmp_path / "ids.npy", 8)
        assert (result.returncode, result.stdout) == (0, lines_of(*want))
        assert "tokens/s" in result.stderr

    @pytest.mark.parametrize(
        ("flags", "message"),
        [(["--top-k=2"], "need --generate"), (["--generate", "--save=x"], "does not go with")],
    )
    def test_thunder_run_ignores_no_flag(self, path, flags, message):
        result = thunder_run(*flags, path)
        assert result.returncode == 1
        assert message in result.stderr

    @pytest.mark.parametrize("flags", [[], ["--no-mmap"]])
    def test_thunder_run_notices_when_mapped_weights_are_overwritten(self, path, tmp_path, flags):
        (own := tmp_path / "own.thunder").write_bytes(path.read_bytes())
        command = ["thunder-run", "--generate", "--max-tokens=3", *flags, own]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen(command, text=True, **pipes) as process:
            print(5, file=process.stdin, flush=True)
            first = process.stdout.readline()
            own.write_bytes(b"")
            second, errors = process.communicate("5")
        assert len(first.split()) == 3
        assert (process.returncode, second) == ((0, first) if flags else (1, ""))
        assert ("was overwritten" in errors) != bool(flags)

    def test_another_program_is_no_decoder(self):
        other = os.path.join(os.path.dirname(__file__), "../Formats/Inputs/version1.thunder")
        with pytest.raises(ValueError, match="not a decoder"):
            thunder.load_decoder(other)
        assert "not a decoder" in thunder_run("--generate", other, 1).stderr

    def test_the_benchmark_reports_rates(self, path, capsys):
        benchmark.main(["tiny", "float32", "--rounds=1", f"--folder={path.parent}"])
        assert re.search(r"reads \d+.* decodes \d+.* after \d", capsys.readouterr().out)

"""`python -m thunder.demo`, in the forms that need no download."""

import re

import pytest
import tokenizers
import transformers

from decoding import VOCABULARY, greedy, language_model
from thunder.tools.demo.__main__ import main


def test_it_prints_a_trace_and_times(capsys):
    assert main([]) == 0
    printed = capsys.readouterr().out
    assert "= cpuFusion0(" in printed
    assert re.search(r"^inference .* ms .* ms .* yes\ntraining .* ms .* ms .* yes$", printed, re.M)


def test_a_folder_without_a_model_is_an_error(tmp_path):
    with pytest.raises(SystemExit, match="cannot load the model"):
        main(["--model", str(tmp_path)])


def test_it_chats_with_a_models_tokenizer(tmp_path, capsys, monkeypatch):
    words = {f"w{number}": number for number in range(VOCABULARY)}
    plain = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="w0"))
    plain.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    template = "{% for turn in messages %}w1 {{ turn.content }} {% endfor %}w3"
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=plain, chat_template=template)
    tokenizer.save_pretrained(tmp_path)
    (model := language_model("gpt2", eos_token_id=None)).save_pretrained(tmp_path)
    (tmp_path / "turns").write_text("w7\n/reset\nw8\n")
    with (tmp_path / "turns").open() as turns:
        monkeypatch.setattr("sys.stdin", turns)
        assert main(["--model", str(tmp_path), "--prompt", "w5 w6", "--tokens", "4"]) == 0
    first = greedy(model, [1, 5, 6, 3], 4)
    second = greedy(model, [1, 5, 6, 1, *first, 1, 7, 3], 4)
    printed = capsys.readouterr().out
    answers = re.findall(r"^> .*\n(.*)\n\[.* tokens a second\]$", printed, re.M)
    assert answers == [
        tokenizer.decode(ids) for ids in (first, second, greedy(model, [1, 8, 3], 4))
    ]
    assert "The 4 new tokens are equal." in printed

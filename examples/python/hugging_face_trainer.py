"""Hugging Face's `Trainer` fine-tunes a compiled model with peft's adapters, saves, and resumes."""

import tempfile
from typing import Any

import peft
import torch
import transformers

import thunder

# Random weights keep the example small. `AutoModelForCausalLM.from_pretrained` works the same.
CONFIG = transformers.LlamaConfig(
    hidden_size=32, intermediate_size=64, num_hidden_layers=1, num_attention_heads=2, vocab_size=64
)
DATA = [{"input_ids": ids, "labels": ids} for ids in torch.arange(64).view(8, 8)]


def new_model() -> Any:
    torch.manual_seed(0)
    adapters = peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    model = peft.get_peft_model(transformers.LlamaForCausalLM(CONFIG), adapters)
    model.gradient_checkpointing_enable()
    # Only reentrant checkpoints need this hook on the embedding, and it would break the graph.
    model.disable_input_require_grads()
    return model


def train(model: Any, folder: str, resume: str | None = None) -> dict[str, torch.Tensor]:
    settings = transformers.TrainingArguments(
        folder,
        max_steps=4,
        save_steps=2,
        per_device_train_batch_size=2,
        optim="sgd",
        learning_rate=1.0,
        use_cpu=not torch.cuda.is_available(),
        report_to=[],
    )
    transformers.Trainer(model, settings, train_dataset=DATA).train(resume_from_checkpoint=resume)
    return dict(peft.get_peft_model_state_dict(model))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        want = train(new_model(), f"{folder}/eager")
        compiled = thunder.compile(new_model())
        torch.testing.assert_close(train(compiled, f"{folder}/compiled"), want)
        assert thunder.cache_misses(compiled) == 1
        assert "scaled_dot" in str(thunder.last_traces(compiled)[0])

        # The checkpoint is an ordinary one, which a compiled or a plain model resumes from.
        for model in (compiled, new_model()):
            resumed = train(model, f"{folder}/resumed", f"{folder}/compiled/checkpoint-2")
            torch.testing.assert_close(resumed, want)


if __name__ == "__main__":
    main()

"""Lightning's `Trainer` fits a compiled module, saves it, and resumes."""

import tempfile
from typing import Any

import lightning
import torch
import torchmetrics

import thunder


class Regression(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        layers = torch.nn.Linear(16, 32), torch.nn.GELU(), torch.nn.Linear(32, 1)
        self.net = torch.nn.Sequential(*layers)
        self.error = torchmetrics.MeanAbsoluteError()

    def training_step(self, batch: list[torch.Tensor], index: int) -> torch.Tensor:
        prediction = self.net(batch[0])
        loss = torch.nn.functional.mse_loss(prediction, batch[1])
        self.error(prediction, batch[1])
        self.log_dict({"loss": loss, "error": self.error})
        return loss

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.1, momentum=0.9)


def fit(model: Any, epochs: int, resume: str | None = None) -> lightning.Trainer:
    x = torch.linspace(-1, 1, 12 * 16).view(12, 16)
    data = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, x.sum(1, True).sin()), 4)
    trainer = lightning.Trainer(
        max_epochs=epochs, devices=1, logger=False, enable_checkpointing=False
    )
    trainer.fit(model, data, ckpt_path=resume)
    return trainer


def main() -> None:
    fit(eager := Regression(), epochs=2)
    with tempfile.TemporaryDirectory() as folder:
        compiled = thunder.jit(Regression())
        fit(compiled, epochs=1).save_checkpoint(path := f"{folder}/first.ckpt")
        assert (thunder.cache_misses(compiled), thunder.cache_hits(compiled)) == (1, 2)
        assert "Fusion" in str(thunder.last_backward_traces(compiled)[-1])

        # The checkpoint is an ordinary one, which a compiled or a plain module resumes from.
        for model in (thunder.jit(Regression()), Regression()):
            fit(model, epochs=2, resume=path)
            torch.testing.assert_close(model.state_dict(), eager.state_dict())


if __name__ == "__main__":
    main()

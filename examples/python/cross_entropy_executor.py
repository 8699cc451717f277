"""An executor with its own forward and backward for cross entropy, written in NumPy."""

import numpy as np
import torch

import thunder
import thunder.torch as ltorch
from thunder import TensorProxy
from thunder.core.devices import DeviceType
from thunder.core.transforms import get_grad, put_grad
from thunder.extend import OperatorExecutor

IGNORED = -100


def forward_kernel(
    logits: torch.Tensor, target: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, int]:
    """The loss, the logarithm of each row's sum of exponentials, and how many rows count."""
    scores, labels = logits.detach().numpy(), target.numpy()
    totals = np.logaddexp.reduce(scores, axis=1)
    rows = np.flatnonzero(labels != IGNORED)
    loss = np.mean(totals[rows] - scores[rows, labels[rows]])
    return torch.tensor(loss), torch.from_numpy(totals), len(rows)


def backward_kernel(
    seed: torch.Tensor, logits: torch.Tensor, target: torch.Tensor, totals: torch.Tensor, count: int
) -> torch.Tensor:
    labels = target.numpy()
    gradient = np.exp(logits.detach().numpy() - totals.numpy()[:, None])
    rows = np.flatnonzero(labels != IGNORED)
    gradient[rows, labels[rows]] -= 1
    gradient[labels == IGNORED] = 0
    return torch.from_numpy(gradient * (seed.item() / max(count, 1)))


executor = OperatorExecutor("numpy_loss")
loss_forward = executor.register_operator(
    "loss_forward",
    fn=forward_kernel,
    # Of a number, a meta tells only the type.
    meta=lambda x, target: (
        TensorProxy(like=x, shape=()),
        TensorProxy(like=x, shape=x.shape[:1]),
        0,
    ),
)
loss_backward = executor.register_operator(
    "loss_backward", fn=backward_kernel, meta=lambda seed, x, *_: TensorProxy(like=x)
)


def is_supported(
    logits: TensorProxy, target: TensorProxy, *more: object, **options: object
) -> bool:
    on_cpu = logits.device.devicetype is DeviceType.CPU
    has_classes = logits.ndim == 2 and target.dtype == thunder.int64
    return on_cpu and has_classes and logits.dtype == thunder.float32 and not (more or options)


def loss_and_gradient(logits: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    loss: torch.Tensor
    loss, totals, count = loss_forward(logits, target)
    put_grad(logits, loss_backward(get_grad(loss), logits, target, totals, count))
    return loss


executor.register_implementation(
    ltorch.cross_entropy,
    checker=is_supported,
    execution_transform=lambda logits, target: loss_forward(logits, target)[0],
    grad_transform=loss_and_gradient,
)


def main() -> None:
    def step(x: torch.Tensor, weight: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(x @ weight, target)

    compiled = thunder.jit(step, executors=[executor, *thunder.get_default_executors()])
    x, weight = torch.randn(4, 8), torch.randn(8, 5, requires_grad=True)
    for labels in ([1, 0, 4, 2], [3, IGNORED, IGNORED, 0]):
        losses = [function(x, weight, torch.tensor(labels)) for function in (compiled, step)]
        torch.testing.assert_close(*losses)
        torch.testing.assert_close(*(torch.autograd.grad(loss, weight) for loss in losses))

    traces = thunder.last_traces(compiled)[-1], thunder.last_backward_traces(compiled)[-1]
    ours = [[x.sym for x in trace.bound_symbols if x.sym.executor == executor] for trace in traces]
    assert ours == [[loss_forward], [loss_backward]], traces
    print(*(trace.python() for trace in traces), sep="\n")


if __name__ == "__main__":
    main()

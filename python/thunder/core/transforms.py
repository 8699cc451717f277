"""The module from which scripts import what a `grad_transform` needs."""

from thunder.core.gradients import get_grad, put_grad, put_grads

__all__ = ["get_grad", "put_grad", "put_grads"]

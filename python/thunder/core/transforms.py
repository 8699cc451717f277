"""The module from which scripts import `grad`, and what a `grad_transform` needs."""

from thunder.api import grad
from thunder.core.gradients import get_grad, put_grad, put_grads

__all__ = ["get_grad", "grad", "put_grad", "put_grads"]

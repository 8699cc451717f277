"""What is known of some of a model's methods, by the libraries that call them."""

import enum

_LIGHTNING_STEPS = ("training_step", "validation_step", "test_step", "predict_step")


class Role(enum.Enum):
    PLAIN = enum.auto()
    # It stands for a call of the model, and may call the children in place of `forward`.
    STEP = enum.auto()
    # A trainer hands it tensors, but it is not there to compute.
    HOOK = enum.auto()


def role_of(kind: type, name: str) -> Role:
    lightning = next((base for base in kind.__mro__ if base.__name__ == "LightningModule"), None)
    if name == "generate" or (lightning and name in _LIGHTNING_STEPS):
        return Role.STEP
    return Role.HOOK if lightning and hasattr(lightning, name) else Role.PLAIN


def is_metric(module: object) -> bool:
    """Lightning finds a logged one by its `id`, so it must not get a stand-in."""
    return any(base.__module__.startswith("torchmetrics.") for base in type(module).__mro__)

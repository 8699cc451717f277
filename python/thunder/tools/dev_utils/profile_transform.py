"""The module from which Lightning Thunder's scripts import it."""

from thunder.front.transforms.profiling import ProfileTransform

__all__ = ["ProfileTransform"]

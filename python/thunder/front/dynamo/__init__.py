"""Thunder as a backend object for `torch.compile`, which keeps what it has compiled."""

from thunder.front.dynamo.compiled_object import ThunderFXCompiledObject
from thunder.front.dynamo.compiler import ThunderCompiler
from thunder.front.dynamo.entry import thunderfx
from thunder.front.dynamo.profiled import thunder_optimize, thunder_profile

__all__ = [
    "ThunderCompiler",
    "ThunderFXCompiledObject",
    "thunder_optimize",
    "thunder_profile",
    "thunderfx",
]

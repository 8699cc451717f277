"""Thunder as a backend object for `torch.compile`, which keeps what it has compiled."""

from thunder.dynamo.compiler import ThunderCompiler, ThunderFXCompiledObject, thunderfx

__all__ = ["ThunderCompiler", "ThunderFXCompiledObject", "thunderfx"]

"""The plugins of `thunder.compile`, by name."""

import warnings
from typing import Any

from thunder.backend.compile_options import check_choice
from thunder.backend.transform import Transform
from thunder.front.recipes.setup import Plugin, PluginPolicy
from thunder.front.transforms.cudagraph import CUDAGraphTransform
from thunder.front.transforms.float8 import Float8Training
from thunder.front.transforms.profiling import ProfileTransform
from thunder.front.transforms.quantization import Int4Quantization


class ReduceOverhead(Plugin):
    """Replays CUDA graphs."""

    policy = PluginPolicy.POST

    def setup_transforms(self) -> list[Transform]:
        return [CUDAGraphTransform()]


class MaxAutotune(Plugin):
    """Times each kernel's schedules for up to `seconds` a graph, and replays CUDA graphs."""

    policy = PluginPolicy.POST

    def __init__(self, *, seconds: float | None = None, cudagraphs: bool = True) -> None:
        self.seconds = seconds
        self.cudagraphs = cudagraphs

    def setup_config(self) -> dict[str, Any]:
        mode = "max-autotune" if self.cudagraphs else "max-autotune-no-cudagraphs"
        return {"mode": mode, "autotune_seconds": self.seconds}


class QuantizeInt4(Plugin):
    """Stores the weights of a model's linear layers in four bits each. It changes the model."""

    def setup_transforms(self) -> list[Transform]:
        return [Int4Quantization()]


class FP8(Plugin):
    """Trains with products in float8. `config` is as for `Float8Training`."""

    def __init__(self, config: Any = "tensorwise") -> None:
        self.config = config

    def setup_transforms(self) -> list[Transform]:
        return [Float8Training(self.config)]


class DDP(Plugin):
    """As `thunder.distributed.ddp`."""

    def __init__(
        self,
        bucket_size_in_mb: float = 25.0,
        broadcast_from: int | None = None,
        process_group: Any = None,
        find_unused_parameters: bool = True,
    ) -> None:
        self._settings = process_group, bucket_size_in_mb, broadcast_from, find_unused_parameters

    def setup_transforms(self) -> list[Transform]:
        from thunder.front.distributed import DDPTransform

        return [DDPTransform(*self._settings)]


class FSDP(Plugin):
    """Takes the keywords of `thunder.distributed.fsdp`, and a `process_group` or mesh."""

    def __init__(
        self, *args: Any, ddp_bucket_size_in_mb: float | None = None, **settings: Any
    ) -> None:
        if ddp_bucket_size_in_mb is not None:
            message = "ddp_bucket_size_in_mb has no effect: replicas reduce each bucket of fsdp's"
            warnings.warn(message, stacklevel=2)
        self._args, self._settings = args, settings

    def setup_transforms(self) -> list[Transform]:
        from thunder.front.distributed import FSDPTransform

        return [FSDPTransform(*self._args, **self._settings)]


class Profile(Plugin):
    """Profiles from one line that reads a variable with `input_match` in its name, to another."""

    policy = PluginPolicy.POST

    def __init__(
        self, input_match: str, from_match_idx: int = 0, to_match_idx: int | None = 1
    ) -> None:
        self.transform = ProfileTransform(
            input_match=input_match, start_idx=from_match_idx, end_idx=to_match_idx
        )

    @property
    def profile(self) -> Any:
        return self.transform.get_profile()

    def setup_transforms(self) -> list[Transform]:
        return [self.transform]


_by_name: dict[str, type[Plugin]] = {
    "reduce-overhead": ReduceOverhead,
    "max-autotune": MaxAutotune,
    "quantize-int4": QuantizeInt4,
    "fp8": FP8,
    "ddp": DDP,
    "fsdp": FSDP,
}


def get_plugin(name: str) -> type[Plugin] | None:
    return _by_name.get(name)


def get_plugin_names() -> list[str]:
    return list(_by_name)


def register_plugin(name: str, cls: type[Plugin]) -> None:
    if not (isinstance(cls, type) and issubclass(cls, Plugin)):
        raise TypeError(f"a plugin must be a subclass of thunder.Plugin; got {cls!r}")
    _by_name[name] = cls


def resolve_plugins(plugins: object) -> list[Plugin]:
    """Takes None, a plugin, a name, or a list of plugins and names."""
    if plugins is None:
        return []
    if isinstance(plugins, list | tuple):
        return [plugin for item in plugins for plugin in resolve_plugins(item)]
    if isinstance(plugins, Plugin):
        return [plugins]
    check_choice("a plugin that is no thunder.Plugin", plugins, tuple(_by_name))
    return [_by_name[str(plugins)]()]

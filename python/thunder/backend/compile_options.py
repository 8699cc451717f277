"""Compile options: the keywords of `jit` and the `options=` of `torch.compile`."""

import contextlib
import difflib
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from thunder.backend.ledger import Ledger
from thunder.backend.transform import Transform

# Those that the package reads, though maybe not for every program.
_OWN_OPTIONS = (
    "autotune_seconds",
    "cache",
    "disable",
    "double_backward",
    "dynamic",
    "executors",
    "freeze",
    "fullgraph",
    "loss_chunks",
    "max_autotune",
    "memory_budget",
    "nv_store_fusion_inputs",
    "repro_dir",
    "repro_inputs",
    "repro_save",
    "reuse_blocks",
    "schedules",
    "torch_compile_backend",
    "torch_compile_dynamic",
    "torch_compile_fullgraph",
    "torch_compile_mode",
    "torch_compile_options",
    "training_logits",
    "transforms",
)

# Lightning Thunder's options that have nothing to steer here. Scripts may pass them all the same.
_IGNORED_OPTIONS = (
    "auto_recompute_intermediates",
    "disable_inplace_copy_check",
    "fusion_type",
    "nv_disable_options",
    "nv_enable_embedding",
    "nv_enable_linear",
    "nv_enable_matmul",
    "nv_enable_options",
    "nv_enable_scatter",
    "nv_enable_sdpa",
    "nv_enable_shape_only_fusion",
    "nv_save_fake_inputs",
    "nv_skip_cache",
    "record_history",
    "skip_inplace_alias_updates",
    "thunderfx_disable_split_autograd",
)

# These steer Dynamo, so only an entry point that starts Dynamo itself can honour them.
CAPTURE_OPTIONS = {
    "fullgraph": "Raise at a graph break.",
    "dynamic": "Make sizes and numbers symbolic.",
    "disable": "Run in eager PyTorch.",
}

_CHOICES = {
    "double_backward": (True, False),
    "freeze": (True, False),
    "fusion_type": ("consecutive", "dataflow"),
    "max_autotune": (True, False),
    "nv_store_fusion_inputs": (True, False),
    "reuse_blocks": (True, False),
    "training_logits": (True, False),
}
_RANGES = {"loss_chunks": ((int,), 1, 256), "memory_budget": ((int, float), 0, 1)}

_active: ContextVar["CompileOptions | None"] = ContextVar("compile_options", default=None)


def check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


class CompileOptions:
    """The options and transforms that a user gave, and who has asked for which option."""

    def __init__(
        self,
        values: Mapping[str, Any] | None = None,
        transforms: Sequence[Transform] = (),
        *,
        cache: str | None = None,
    ) -> None:
        """`cache` is the mode of `jit`, unless that is the default. Reproducers repeat it."""
        self.cache = cache
        self.values = dict(values or {})
        self.transforms = tuple(transforms)
        # The descriptions that came with the queries for each option.
        self.queries: dict[str, list[str]] = {}
        self.ledger = Ledger()
        self._warned: set[str] = set()
        for name, choices in _CHOICES.items():
            if self.values.get(name) is not None:
                check_choice(name, self.values[name], choices)
        for name, (kinds, least, most) in _RANGES.items():
            value = self.values.get(name)
            if value is not None and not (type(value) in kinds and least <= value <= most):
                kind = "a number" if float in kinds else "an integer"
                raise ValueError(f"{name} must be {kind} from {least} to {most}; got {value!r}")

    @staticmethod
    def current() -> "CompileOptions":
        return _active.get() or CompileOptions()

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Makes `get_compile_option` answer from these options."""
        token = _active.set(self)
        try:
            yield
        finally:
            _active.reset(token)

    def query(self, name: str, description: str) -> Any:
        descriptions = self.queries.setdefault(name, [])
        if description not in descriptions:
            descriptions.append(description)
        return self.values.get(name)

    def warn_of_unused(self) -> None:
        """Warns once of each option that nothing has asked for."""
        known = sorted({*_OWN_OPTIONS, *_IGNORED_OPTIONS, *self.queries})
        for name in self.values:
            if name in self.queries or name in self._warned or name in _IGNORED_OPTIONS:
                continue
            self._warned.add(name)
            [nearest] = difflib.get_close_matches(str(name), known, n=1, cutoff=0)
            message = f"Thunder has no option {name!r}; the nearest is {nearest!r}"
            if name in CAPTURE_OPTIONS:
                message = (
                    f"{name!r} has no effect as an option of a backend, which gets graphs that "
                    "are already captured; give it to torch.compile, thunder.jit or thunderfx"
                )
            elif nearest == name:
                message = f"Thunder's option {name!r} had no effect: nothing asked for it"
            elif name == "mode":
                message = f"Thunder has no mode {self.values[name]!r}"
            warnings.warn(message, stacklevel=1)

    def report(self) -> str:
        used = [
            f"\t{name}. {description}"
            for name in self.values
            for description in self.queries.get(name, ())
        ]
        unused = [f"\t{name}" for name in self.values if name not in self.queries]
        return "\n".join(
            [
                "Used compile options:",
                *(used or ["\tNo used options"]),
                "Unused compile options:",
                *(unused or ["\tNo unused options"]),
            ]
        )


def get_compile_option(name: str, description: str, /) -> Any:
    """The value that the user gave for the running compilation, or None.

    `description` says what the option does, for `last_compile_options`.
    """
    return CompileOptions.current().query(name, description)


def loss_chunks(options: CompileOptions) -> int | None:
    chunks: int | None = options.query("loss_chunks", "The chunks of a linear layer and its loss.")
    return chunks


def memory_budget(options: CompileOptions) -> float | None:
    budget: float | None = options.query("memory_budget", "The share of activations to save.")
    return budget


def reuses_blocks(options: CompileOptions) -> bool:
    if "reuse_blocks" not in options.values:
        return True
    return options.query("reuse_blocks", "Trace layers that repeat only once.") is not False

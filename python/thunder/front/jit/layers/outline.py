"""All of a layer that tracing could depend on, in a form that can be compared."""

from types import MethodType
from typing import Any

import torch
from torch import nn

_PLAIN = (int, float, str, bytes, type(None), torch.dtype, torch.device)


class Outline:
    def __init__(self, layer: nn.Module) -> None:
        self.facts: list[object] = []
        # Such as a layer's number. They may differ between layers whose code does not read them.
        self.labels: list[tuple[str, object]] = []
        # The order in which the mutable parts were met, by their ids.
        self.parts: dict[int, int] = {}
        self._add(layer)

    def labels_unlike(self, other: "Outline") -> set[str]:
        pairs = zip(self.labels, other.labels, strict=True)
        return {ours[0] for ours, theirs in pairs if ours != theirs}

    def _add(self, value: Any) -> None:
        self.facts.append(type(value))
        if isinstance(value, _PLAIN):
            self.facts.append(repr(value))
        elif isinstance(value, MethodType):
            self.facts.append(id(value.__func__))
            self._add(value.__self__)
        elif id(value) in self.parts:
            self.facts.append(self.parts[id(value)])
        else:
            if not isinstance(value, tuple):
                self.parts[id(value)] = len(self.parts)
            self._add_parts(value)

    def _add_parts(self, value: Any) -> None:
        if isinstance(value, nn.Module):
            is_torchs = type(value).__module__.startswith("torch.")
            for name, member in vars(value).items():
                self.facts.append(name)
                if type(member) in (int, str) and not is_torchs:
                    self.labels.append((name, member))
                    self.facts.append(type(member))
                else:
                    self._add(member)
        elif isinstance(value, torch.Tensor):
            # Its sizes are compared once Dynamo has chosen their symbols.
            self.facts.append(value.is_leaf and value.grad is None)
            self._add(tuple(item for item in vars(value).items() if "dynamo" not in item[0]))
        elif isinstance(value, dict | list | tuple | set):
            self.facts.append(len(value))
            for item in value.items() if isinstance(value, dict) else value:
                self._add(item)
        else:
            self.facts.append(id(value))

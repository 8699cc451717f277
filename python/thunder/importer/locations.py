"""Where each node comes from in the user's program."""

import functools
import linecache
import re
from pathlib import Path

import torch
from torch.fx import Node

from thunder._torch.operators import OpOverload, OpOverloadPacket
from thunder.importer.syntax import string

_FRAME = re.compile(r'^\s*File "(.*)", line (\d+), in .*\n?(.*)', re.MULTILINE)

# Dynamo traces into these, but the line of interest is the one that calls them.
_WRAPPERS = tuple(
    str(Path(__file__).parents[1] / part) for part in ("backend/language", "backend/extend")
)


@functools.cache
def _public_names() -> dict[int, str]:
    """By the identity of each function. Where two modules offer one, the later wins."""
    modules = (torch.nn, torch.nn.functional, torch.special, torch.linalg, torch.fft, torch)
    return {
        id(function): f"{module.__name__}.{name}"
        for module in modules
        for name, function in vars(module).items()
        if callable(function) and not name.startswith("_")
    }


def _spelling(callee: object) -> str:
    if isinstance(callee, str):
        return f"torch.{callee}" if callee in vars(torch) else f"torch.Tensor.{callee}"
    if name := _public_names().get(id(callee)):
        return name
    if isinstance(callee, OpOverload | OpOverloadPacket):
        return f"torch.ops.{callee}"
    module = (getattr(callee, "__module__", None) or "").removeprefix("_")
    return f"{module}.{getattr(callee, '__name__', type(callee).__name__)}".lstrip(".")


def last_frame(stack_trace: str) -> tuple[str, int, str] | None:
    """Its file, and the number and the text of its line."""
    frames = [frame for frame in _FRAME.findall(stack_trace) if not frame[0].startswith(_WRAPPERS)]
    if not frames:
        return None
    file, line, stripped = frames[-1]
    return file, int(line), linecache.getline(file, int(line)).rstrip() or stripped.strip()


class Locations:
    def __init__(self) -> None:
        self._frames: dict[str, tuple[str, int, str] | None] = {}
        self._aliases: dict[str, str] = {}
        self._function_calls: dict[int, int] = {}

    def definitions(self) -> list[str]:
        return [f"{alias} = loc({text})" for text, alias in self._aliases.items()]

    def of(self, node: Node) -> str:
        return f"loc({self._aliases.setdefault(self._spell(node), f'#l{len(self._aliases)}')})"

    def _function_call(self, node: Node) -> int | None:
        """Numbers the calls of autograd Functions, for the nodes of their backward."""
        if node.meta.get("partitioner_tag") == "is_forward":
            return None
        for frame in node.meta.get("source_fn_stack") or ():
            # Dynamo makes one such frame for each call.
            if frame[1] == "autograd.Function":
                return self._function_calls.setdefault(id(frame), len(self._function_calls))
        return None

    def _spell(self, node: Node) -> str:
        meta = node.meta
        stack_trace = meta.get("stack_trace") or ""
        if stack_trace not in self._frames:
            self._frames[stack_trace] = last_frame(stack_trace)
        place, facts = "unknown", []
        if frame := self._frames[stack_trace]:
            place = f"{string(frame[0])}:{frame[1]}:0"
            facts.append(f"source = {string(frame[2])}")
        if meta.get("seq_nr", -1) >= 0:
            facts.append(f"seq_nr = {meta['seq_nr']}")
        if (call := self._function_call(node)) is not None:
            facts.append(f"function_call = {call}")
        if calls := meta.get("source_fn_stack") or meta.get("fwd_source_fn_stack"):
            place = f"{string(_spelling(calls[-1][1]))}({place})"
        return f"fused<{{{', '.join(facts)}}}>[{place}]" if facts else place

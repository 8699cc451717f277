"""A compiled program with its weights, and the calling convention of the function it came from."""

import functools
import json
import os
from collections.abc import Collection, Sequence
from typing import Any

from thunder import _C
from thunder.front.saved import structure
from thunder.front.saved.storages import Packed, Weights, pack

# How the runtime, and the checks at the start of a graph, refuse sizes.
_REFUSAL = "the inputs have the wrong shape"

# A decoder's context length, vocabulary size and stop tokens.
Decoding = tuple[int, int, list[int]]


class ExportedProgram:
    """Call it as the model was called at export. Its results need no gradients."""

    def __init__(self, saved: _C.SavedProgram) -> None:
        self._saved = saved
        # A file from `thunder-run --save` or from C++ has only the program's own signature.
        self._call = json.loads(saved.metadata) if saved.metadata.startswith('{"python"') else None

    @functools.cached_property
    def _runner(self) -> _C.Runner:
        """Made when first needed, since a program for another machine can only be saved."""
        runner = _C.Runner(self._saved)
        # On a GPU, calls write to the runner's copies, and the host's are of no more use.
        saved = self._saved
        self._saved = assemble(saved.programs(), runner.weights(), saved.metadata, saved.decoding())
        return runner

    @functools.cached_property
    def _nest(self) -> structure.Builder:
        return structure.builder(self._call["python"]["results"]) if self._call else tuple

    @functools.cached_property
    def inputs(self) -> dict[str, str]:
        """The type of each tensor and number that a call supplies, by name."""
        return dict(self._runner.inputs())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replaces `path` only once the new file is whole."""
        saved = _restore(*self._parts())._saved
        saved.reads_gaps = any(self._read_beyond())
        saved.save(path)

    def _read_beyond(self) -> Sequence[Collection[int]]:
        """Each program's weights that need their whole storages: all, unless export has said."""
        known = self._call["python"].get("read_beyond") if self._call else None
        return known or self._saved.weights()

    def _parts(self) -> tuple[list[bytes], Packed, str, Decoding | None]:
        saved = self._saved
        packed = pack(saved.weights(), self._read_beyond())
        return saved.programs(), packed, saved.metadata, saved.decoding()

    def __copy__(self) -> "ExportedProgram":
        """It shares the state, as a module's shallow copy does."""
        copy = ExportedProgram(self._saved)
        vars(copy).update(vars(self))
        return copy

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._parts()

    def trace(self) -> str:
        """What runs, as Python. Empty unless `thunder.export` made the program."""
        return str(self._call["trace"]) if self._call else ""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._call:
            if kwargs:
                raise TypeError("this program takes its inputs by position only")
            return self._nest(iter(self._runner.run(list(args))))
        call = self._call["python"]
        try:
            results = self._runner.run(self._flatten(call, args, kwargs))
        except (ValueError, RuntimeError) as error:
            if not str(error).startswith(_REFUSAL):
                raise
            causes = call.get("untraced", [])
            raise ValueError("\n".join([str(error), *causes])) from None
        for position, literal in call["literals"]:
            results.insert(position, literal)
        return self._nest(iter(results))

    def _flatten(
        self, call: dict[str, Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> list[Any]:
        if len(args) > len(call["positional"]):
            raise TypeError(
                f"the program takes {len(call['positional'])} positional arguments, "
                f"but got {len(args)}"
            )
        named = dict(zip(call["positional"], args, strict=False))
        if twice := named.keys() & kwargs.keys():
            raise TypeError(f"the argument {min(twice)!r} is given twice")
        leaves = structure.leaves_by_path(named | kwargs)
        structure.check_order(list(leaves), call["order"])
        for path, traced in call["constants"].items():
            if path not in leaves:
                raise TypeError(f"the argument {path!r} is missing; it must be {traced}")
            if (given := repr(leaves.pop(path))) != traced:
                raise ValueError(f"the program was exported for {path}={traced}, not {given}")
        if leaves.keys() != self.inputs.keys():
            raise TypeError(f"the program takes {list(self.inputs)}, but got {list(leaves)}")
        return [leaves[path] for path in self.inputs]

    def __repr__(self) -> str:
        return "<thunder.ExportedProgram>"


def assemble(
    programs: list[bytes], weights: list[Weights], metadata: str, decoding: Decoding | None = None
) -> _C.SavedProgram:
    """The general program comes first, and then its variants."""
    general, *variants = zip(programs, weights, strict=True)
    return _C.SavedProgram(*general, metadata, variants, decoding)


def _restore(
    programs: list[bytes], packed: Packed, metadata: str, decoding: Decoding | None = None
) -> ExportedProgram:
    """Pickles name this function."""
    return ExportedProgram(assemble(programs, packed.unpack(), metadata, decoding))


def open_saved(path: str | os.PathLike[str], check_weights: bool, mmap: bool) -> _C.SavedProgram:
    return (_C.SavedProgram.map if mmap else _C.SavedProgram.load)(path, check_weights)


def load(
    path: str | os.PathLike[str], *, check_weights: bool = True, mmap: bool = False
) -> ExportedProgram:
    """Opens a saved program. It holds machine code: trust it as you would an executable.

    `check_weights=False` skips the weights' checksum. With `mmap=True` they are paged in as they
    are used, and the file must not be written to while the program lives.
    """
    program = ExportedProgram(open_saved(path, check_weights, mmap))
    # Whether this machine can run it shows now, and not at the first call.
    _ = program.inputs
    return program

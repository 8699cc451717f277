"""Warns of the frames that Dynamo gives up on, for Thunder's backends."""

import dis
import inspect
import os
from types import CodeType
from typing import Any, TypeVar

import torch

from thunder._torch import skips
from thunder._torch.modules import child_table
from thunder._torch.skips import Reason
from thunder.backend.uncompiled.notices import Notices, Place, running_notices

_Backend = TypeVar("_Backend")

_TORCH_NN = os.path.dirname(torch.nn.__file__) + os.sep
_SUSPENDING = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR

DISABLED = "torch._dynamo.config.disable or TORCH_COMPILE_DISABLE is set"
DISPATCH_MODE = "Dynamo captures nothing under a TorchDispatchMode"
SUSPENDS = "Dynamo does not compile a generator or a coroutine"
# These end, though Dynamo would skip the code for good.
_PASSING_CAUSES = {Reason.DISABLED: DISABLED, Reason.DISPATCH_MODE: DISPATCH_MODE}


def watched(backend: _Backend) -> _Backend:
    """Marks a backend, or its class, as one whose skipped frames earn a warning."""
    backend._thunder_watched = True  # type: ignore[attr-defined]
    return backend


def is_watched(backend: object) -> bool:
    return hasattr(backend, "_thunder_watched")


def _cause_of(error: BaseException) -> str:
    if not isinstance(error, skips.CANNOT_CAPTURE):
        inner = getattr(error, "inner_exception", error)
        first_line = str(inner).strip().partition("\n")[0]
        return f"torch._dynamo.config.suppress_errors hides {type(inner).__name__}: {first_line}"
    lines = (line.strip() for line in str(error).splitlines())
    kinds = [line for line in lines if line.startswith("Explanation: ")]
    title = str(error).strip().partition("\n")[0]
    return " ".join(
        [
            f"Dynamo gives up on it. {title}.",
            *(line.removeprefix("Explanation: ") for line in kinds),
        ]
    )


def _describe(error: Exception) -> tuple[str, list[Place]]:
    """The cause, and the places from the innermost outwards."""
    stack = getattr(error, "real_stack", None) or ()
    return _cause_of(error), [Place(frame.filename, frame.lineno or 0) for frame in reversed(stack)]


def _is_torchs_layer(frame: Any) -> bool:
    code = frame.f_code
    is_forward = code.co_name == "forward" and code.co_filename.startswith(_TORCH_NN)
    return is_forward and isinstance(frame.f_locals.get("self"), torch.nn.Module)


def _hides_a_tensor(frame: Any) -> bool:
    fields = (getattr(value, "__dict__", {}).values() for value in frame.f_locals.values())
    return any(isinstance(field, torch.Tensor) for values in fields for field in values)


def _may_have_work_later(code: CodeType) -> bool:
    is_entry = skips.was_given_to_compile(code) or code.co_name == "forward"
    return is_entry and any(each.opcode in dis.hasjrel for each in dis.get_instructions(code))


def _explain(skip: skips.Skip) -> bool:
    """Gives whether Dynamo should look at the frame again when it next runs."""
    notices = running_notices.get() or vars(skip.converter).setdefault("notices", Notices())
    frame, code = skip.frame, skip.frame.f_code
    resumed = skips.resumed_function(code)
    name = f"the rest of {resumed}" if resumed else code.co_qualname
    start = Place(code.co_filename, code.co_firstlineno)
    if cause := _PASSING_CAUSES.get(skip.reason):
        notices.give(cause, name, cause, [start])
        return True
    if code.co_flags & _SUSPENDING:
        # Otherwise its caller has been skipped or has a graph break, and is the one to speak of.
        if skips.was_given_to_compile(code):
            notices.give(SUSPENDS, name, SUSPENDS, [start])
        return False
    if code.co_name.endswith("comp>") and notices.given:
        # The function around this comprehension has been spoken of.
        return False
    if error := skip.error:
        notices.give(code, name, error[0], [*error[1], start])
    elif _is_torchs_layer(frame):
        if not notices.given:
            cause = "after a graph break in or around it, Dynamo skips the layers of torch.nn"
            notices.give(code, name, cause)
        # So that the next model with this container hears of it too.
        return bool(child_table(frame.f_locals["self"]))
    elif skip.reason is Reason.NO_TENSOR and resumed and _hides_a_tensor(frame):
        cause = "after a graph break, Dynamo overlooks tensors that are fields of an object"
        notices.give(code, name, cause, [start])
    elif skip.reason is Reason.NO_WORK and _may_have_work_later(code):
        cause = "this call has no tensor work, so Dynamo skips all later calls too"
        notices.give(code, name, cause, [start])
    return False


skips.listen(is_watched, _describe, _explain)

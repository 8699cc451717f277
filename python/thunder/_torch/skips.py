"""The frames that Dynamo gives up on, which it never tells a backend.

Two functions of Dynamo's are wrapped to hear of them. They act as before unless asked to retry.
"""

import dataclasses
import enum
import functools
import re
import sys
import threading
import weakref
from collections.abc import Callable
from types import CodeType
from typing import Any

from torch._dynamo import config, convert_frame, decorators, eval_frame, exc, trace_rules
from torch._dynamo.resume_execution import TORCH_DYNAMO_RESUME_IN_PREFIX
from torch._dynamo.types import ConvertFrameReturn
from torch.utils._python_dispatch import is_in_torch_dispatch_mode

from thunder._torch.dynamo import look_again

# Other errors are the backend's or Dynamo's own, and reach the user unless they are suppressed.
CANNOT_CAPTURE = (exc.Unsupported, exc.UserError)

_failed_codes: weakref.WeakSet[CodeType] = weakref.WeakSet()
_RESUMED = re.compile(rf".*{TORCH_DYNAMO_RESUME_IN_PREFIX}_(.*)_at_\d+$")


class Reason(enum.Enum):
    """Each with a piece of Dynamo's words for it."""

    DISABLED = "Dynamo tracing is disabled"
    DISPATCH_MODE = "non-infra torch dispatch mode"
    NO_TENSOR = "no tensor-related objects"
    NO_WORK = "No ops traced"
    OTHER = ""


@dataclasses.dataclass(frozen=True)
class Skip:
    frame: Any
    reason: Reason
    # The description of the error that made Dynamo give up, if there was one.
    error: Any
    # Stays the same for one result of `torch.compile`, and has room for attributes.
    converter: object


class _LatestError(threading.local):
    described: Any = None


_latest_error = _LatestError()


def resumed_function(code: CodeType) -> str | None:
    """The name of the function whose rest this is, after a graph break."""
    match = _RESUMED.match(code.co_qualname)
    return match[1] if match else None


def forget_errors() -> None:
    """Has Dynamo look again at the code that it has given up on over an error."""
    while _failed_codes:
        look_again(_failed_codes.pop())


def was_given_to_compile(code: CodeType) -> bool:
    return code in eval_frame.always_optimize_code_objects


def _reason(result: Any, frame: Any) -> Reason:
    if hasattr(result, "skip_reason"):
        return next(reason for reason in Reason if reason.value in (result.skip_reason or ""))
    # Dynamo does not say, so its tests are repeated.
    if trace_rules.check(frame.f_code) or not result.apply_to_code:
        return Reason.OTHER
    if config.disable:
        return Reason.DISABLED
    if is_in_torch_dispatch_mode(include_infra_modes=False):
        return Reason.DISPATCH_MODE
    if frame.f_code in convert_frame.output_codes:
        return Reason.OTHER
    return Reason.NO_WORK if convert_frame.has_tensor_in_frame(frame) else Reason.NO_TENSOR


def listen(
    is_wanted: Callable[[object], bool],
    describe: Callable[[Exception], object],
    hear: Callable[[Skip], bool],
) -> None:
    """`hear` is told of the skips for each backend that `is_wanted`, and says whether Dynamo should
    look at the frame again when it next runs. Errors hold tensors, so only descriptions are kept.
    """
    converters: Any = convert_frame.CatchErrorsWrapper
    format_error = convert_frame.format_error_msg

    @functools.wraps(format_error)
    def note_error(error: Exception, *args: Any, **kwargs: Any) -> str:
        _latest_error.described = describe(error)
        return format_error(error, *args, **kwargs)

    def heard(converter: Any, result: Any, frame: Any) -> Any:
        error, _latest_error.described = _latest_error.described, None
        backend = eval_frame.innermost_backend(converter)
        backend = getattr(backend, "compiler_fn", backend)
        if result.guarded_code is not None or not is_wanted(backend):
            return result
        if error:
            _failed_codes.add(frame.f_code)
        retries = hear(Skip(frame, _reason(result, frame), error, converter))
        return dataclasses.replace(result, apply_to_code=False) if retries else result

    vars(convert_frame)["format_error_msg"] = note_error
    if hasattr(converters, "_handle_skip"):
        handle_skip = converters._handle_skip

        @functools.wraps(handle_skip)
        def handle_heard_skip(converter: Any, result: Any, frame: Any) -> Any:
            return handle_skip(converter, heard(converter, result, frame), frame)

        converters._handle_skip = handle_heard_skip
    else:
        convert = converters.__call__

        @functools.wraps(convert)
        def convert_and_hear(converter: Any, frame: Any, *args: Any) -> Any:
            # Dynamo knows `disable(recursive=False)` by its own caller, which is now this function.
            if sys._getframe(1).f_code is decorators._nonrecursive_disable_wrapper_code:
                return ConvertFrameReturn(apply_to_code=False)
            return heard(converter, convert(converter, frame, *args), frame)

        converters.__call__ = convert_and_hear

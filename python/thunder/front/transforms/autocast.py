"""Autocast for one function."""

from collections.abc import Callable
from typing import Any

import torch

from thunder.backend.compile_options import check_choice


def autocast(func: Callable[..., Any], dtype: torch.dtype) -> Callable[..., Any]:
    """`func` under `torch.autocast` for every device, so that products take `dtype`."""
    check_choice("dtype", dtype, (torch.float16, torch.bfloat16))

    def with_autocast(*args: Any, **kwargs: Any) -> Any:
        with torch.autocast("cpu", dtype):
            if not torch.cuda.is_available():
                return func(*args, **kwargs)
            with torch.autocast("cuda", dtype):
                return func(*args, **kwargs)

    return with_autocast

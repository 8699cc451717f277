"""What checks of a GPU need."""

import contextlib
from collections.abc import Iterator

import torch

# Keeps the current stream busy for so many cycles.
sleep_on_gpu = torch.cuda._sleep


def free_cublas_workspaces() -> None:
    """Only a build for CUDA has this."""
    torch._C._cuda_clearCublasWorkspaces()


@contextlib.contextmanager
def memory_snapshot(path: str) -> Iterator[None]:
    """Writes what the GPU's allocator does meanwhile, for PyTorch's memory viewer."""
    torch.cuda.memory._record_memory_history()
    try:
        yield
        torch.cuda.memory._dump_snapshot(path)
    finally:
        torch.cuda.memory._record_memory_history(None)

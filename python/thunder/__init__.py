"""A compiler for PyTorch programs: `torch.compile(model, backend="thunder")`."""

import torch  # noqa: F401  (loads the libraries that the extension links)

from thunder._C import CompileError
from thunder.graphs import CompiledGraph, record_graphs, stages

__all__ = ["CompileError", "CompiledGraph", "record_graphs", "stages"]

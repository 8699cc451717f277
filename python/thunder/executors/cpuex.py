"""The executor that generates fused CPU kernels."""

from thunder.extend import get_executor

cpu_ex = get_executor("cpu")

"""Checks and times the GPU kernels: `python -m thunder.gpu_check --help`."""

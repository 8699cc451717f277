"""Checks a trace that has been made by hand."""

from thunder.backend.traces.check import TraceError, check_trace

__all__ = ["TraceError", "check_trace"]

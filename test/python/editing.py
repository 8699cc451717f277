"""Transforms made of functions, for the tests of edited traces."""

import thunder


class Before(thunder.Transform):
    """`edit` gets the trace before differentiation. None means that it has edited in place."""

    def __init__(self, edit):
        self.edit = edit

    def transform_traces_pre_prologue(self, prologue, computation, epilogue, **kwargs):
        return prologue, self.edit(computation) or computation, epilogue


class After(thunder.Transform):
    def __init__(self, edit):
        self.edit = edit

    def transform_trace_post_optimization(self, trace, **kwargs):
        return self.edit(trace) or trace


def position(trace, name):
    return next(at for at, bsym in enumerate(trace.bound_symbols) if bsym.sym.name.startswith(name))


def line(trace, name):
    return trace.bound_symbols[position(trace, name)]


def names(trace):
    structural = ("unpack_trivial", "python_del", "python_return")
    return [bsym.sym.name for bsym in trace.bound_symbols if bsym.sym.name not in structural]

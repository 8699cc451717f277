"""Traces: a graph as Python and as objects, to be read or edited."""

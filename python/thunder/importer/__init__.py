"""Translates FX graphs of ATen operators to the thunder dialect. It decides nothing."""

from thunder.importer.graph import ImportedGraph, import_graph

__all__ = ["ImportedGraph", "import_graph"]

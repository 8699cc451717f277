"""The memory that a trace's tensors take, line by line."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field

from thunder.backend.traces.trace import TraceCtx


@dataclass
class Usage:
    """In bytes."""

    peak: int = 0
    # Of the peak, what the caller holds throughout.
    held: int = 0
    at_end: int = 0
    changes: dict[str, int] = field(default_factory=dict)


def usage_of(trace: TraceCtx, released: Container[int] = (), *, in_place: bool = False) -> Usage:
    """`released` are the positions of the inputs that the caller lets go of.

    With `in_place`, a result that takes over an operand's memory does not count beside it.
    """
    usage = Usage()
    storage_of: dict[str, str] = {}
    sizes: dict[str, int] = {}
    references: Counter[str] = Counter()
    live = 0
    for position, bsym in enumerate(trace.bound_symbols):
        is_input = bsym.sym.name == "unpack_trivial"
        is_held = is_input and position not in released
        operands = [str(arg.name) for arg in bsym.flat_proxy_args if arg.name in storage_of]
        if bsym.sym.name == "python_del":
            for name in operands:
                storage = storage_of[name]
                references[storage] -= 1
                usage.changes[f"del {name}"] = freed = 0 if references[storage] else -sizes[storage]
                live += freed
            continue
        for name in (str(output.name) for output in bsym.flat_proxy_outs):
            if name in bsym.allocated_bytes:
                storage_of[name], sizes[name] = name, bsym.allocated_bytes[name]
            elif operands:
                storage_of[name] = storage_of[operands[0]]
            else:
                continue
            references[storage_of[name]] += 2 if is_held else 1
            usage.changes[f"{'argument' if is_input else bsym.sym.name} {name}"] = sizes.get(
                name, 0
            )
            live += sizes.get(name, 0)
            usage.held += sizes.get(name, 0) * is_held
        taken = [storage_of[name] for name in bsym.overwritten if in_place]
        usage.peak = max(usage.peak, live - sum(sizes[it] for it in taken if references[it] == 1))
    usage.at_end = live
    return usage


def get_alloc_memory(trace: TraceCtx) -> tuple[int, dict[str, int]]:
    """The peak in bytes, and what each line adds or frees.

    Inputs count throughout, since the caller holds them. A storage is freed with its last view.
    Symbolic sizes count with the values that they had when the graph was compiled.
    """
    usage = usage_of(trace)
    return usage.peak, usage.changes

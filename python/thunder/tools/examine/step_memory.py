"""The memory of a whole call, and of the backward that follows it."""

from collections.abc import Iterator
from dataclasses import dataclass

from thunder.front.api import compile_stats
from thunder.importer.saved import SavedTensor
from thunder.tools.examine.memory_calculation import usage_of

_MOST_LINES = 20


def _spelled(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count / 1e3:,.1f} kB"


@dataclass(frozen=True)
class StepMemory:
    """Counts what compiled graphs allocate: gradients too, but no weights and no arguments."""

    peak: int
    is_peak_in_backward: bool
    # What forward keeps for backward, besides its own inputs.
    saved: tuple[SavedTensor, ...]

    @property
    def saved_bytes(self) -> int:
        return sum(each.nbytes for each in self.saved)

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        when = ", in backward" if self.is_peak_in_backward else ""
        yield f"Peak memory beyond weights and arguments: {_spelled(self.peak)}{when}"
        if not self.saved:
            return
        yield f"Saved for backward: {_spelled(self.saved_bytes)} in {len(self.saved)} tensor(s)"
        alike: dict[str, list[int]] = {}
        for each in self.saved:
            file, line, text = each.source or ("", 0, "")
            place = f" at {file}:{line}: {text.strip()}" if file else ""
            kind = f"{str(each.dtype).removeprefix('torch.')}{list(each.shape)}{place}"
            alike.setdefault(kind, []).append(each.nbytes)
        ranked = sorted(alike.items(), key=lambda item: -sum(item[1]))
        for kind, sizes in ranked[:_MOST_LINES]:
            yield f"  {_spelled(sum(sizes)):>10}  {len(sizes)} x {kind}"
        if rest := [size for _, sizes in ranked[_MOST_LINES:] for size in sizes]:
            yield f"  {_spelled(sum(rest)):>10}  {len(rest)} more, which step_memory lists"


def step_memory(fn: object) -> StepMemory:
    """Of the latest call of a function or module from `jit`. It is counted in the traces."""
    stats = compile_stats(fn)
    if stats is None or not stats.calls:
        raise TypeError("step_memory needs a function from thunder.jit that has been called")
    subgraphs = [each for each in stats.last_call.subgraphs if each.forward]
    # A graph's results are taken to die in the next graph, unless that saves them.
    live = passing = forward_peak = backward_peak = 0
    for subgraph in subgraphs:
        usage = usage_of(subgraph.traces[-1], in_place=True)
        forward_peak = max(forward_peak, live + passing + usage.peak - usage.held)
        handed = subgraph.backward.saved if subgraph.backward else ()
        made = sum(each.nbytes for each in handed if not each.is_input)
        live += made + min(passing, sum(each.nbytes for each in handed if each.is_input))
        passing = max(usage.at_end - usage.held - made, 0)
    live += passing
    saved: list[SavedTensor] = []
    for subgraph in reversed(subgraphs):
        if not subgraph.backward:
            continue
        own = [each for each in subgraph.backward.saved if not each.is_input]
        saved[:0] = own
        released = {each.position for each in own}
        usage = usage_of(subgraph.backward_traces[-1], released, in_place=True)
        live = max(live - sum(each.nbytes for each in own), 0)
        backward_peak = max(backward_peak, live + usage.peak - usage.held)
        live += usage.at_end - usage.held
    return StepMemory(max(forward_peak, backward_peak), backward_peak > forward_peak, tuple(saved))

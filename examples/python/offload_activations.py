"""A transform that keeps saved activations in the host's memory between forward and backward.

On a machine without a GPU the copies go from the CPU to the CPU, which shows the same edits.
"""

import torch

import thunder
from thunder.core.trace import TraceCtx, TraceTag, tracectx
from thunder.core.utils import consumers, producers
from thunder.core.vjp_utils import get_saved_for_backward_tensors, set_saved_for_backward_tensors
from thunder.extend import OperatorExecutor

executor = OperatorExecutor("offloading")
move = executor.register_operator(
    "move",
    meta=lambda x, device: thunder.TensorProxy(like=x, device=device),
    fn=lambda x, device: x.to(device, copy=True),
)


class OffloadActivations(thunder.Transform):
    def __init__(self) -> None:
        # For each forward graph, the numbers of the saved tensors that it offloads.
        self.offloaded: dict[object, list[int]] = {}

    def transform_trace_post_optimization(self, trace: TraceCtx, **kwargs: object) -> TraceCtx:
        if TraceTag.AUGMENTED_FORWARD in trace.tags:
            self.offload(trace)
        elif TraceTag.BACKWARD in trace.tags:
            self.reload(trace)
        return trace

    def offload(self, forward: TraceCtx) -> None:
        saved, made_by = list(get_saved_for_backward_tensors(forward)), producers(forward)
        # The inputs stay on the device anyway, and so do their views.
        numbers = [n for n, x in enumerate(saved) if x.name in made_by[x].allocated_bytes]
        numbers = [n for n in numbers if saved[n] not in forward.args]
        self.offloaded[forward.graph] = numbers
        end = forward.bound_symbols.pop()
        with tracectx(forward):
            for number in numbers:
                saved[number] = move(saved[number], "cpu")
        forward.bound_symbols.append(end)
        set_saved_for_backward_tensors(forward, saved)

    def reload(self, backward: TraceCtx) -> None:
        saved, readers = list(get_saved_for_backward_tensors(backward)), consumers(backward)
        for number in self.offloaded[backward.graph.forward]:
            wanted = saved[number]
            saved[number] = wanted.replace(f"{wanted.name}_on_host", device="cpu")
            if wanted in readers:
                # Each comes back just before the first line that reads it.
                line = move.bind(saved[number], str(wanted.device), output=wanted)
                backward.bound_symbols.insert(
                    backward.bound_symbols.index(readers[wanted][0]), line
                )
        set_saved_for_backward_tensors(backward, saved)


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    layers = (torch.nn.Linear(32, 64), torch.nn.GELU(), torch.nn.Linear(64, 32), torch.nn.Tanh())
    model, x = torch.nn.Sequential(*layers).to(device), torch.randn(16, 32, device=device)
    compiled = thunder.jit(model, transforms=[OffloadActivations()])

    def gradients(module: torch.nn.Module) -> tuple[torch.Tensor, ...]:
        return torch.autograd.grad(module(x).square().sum(), list(model.parameters()))

    torch.testing.assert_close(gradients(compiled), gradients(model))
    traces = thunder.last_traces(compiled)[-1], thunder.last_backward_traces(compiled)[-1]
    moves = [sum(bsym.sym == move for bsym in trace.bound_symbols) for trace in traces]
    assert moves[0] == moves[1] > 0
    assert all(thunder.examine.get_fusions(trace) for trace in traces)
    print(*(trace.python() for trace in traces), sep="\n")


if __name__ == "__main__":
    main()

"""Several samples of one operator as one function, and the ways to run it."""

import functools
import itertools

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

from sweeps.recording import compile_graph, record


def _call_each(op, calls):
    return [op(*args, **kwargs) for args, kwargs in calls]


@functools.lru_cache(64)
def _cotangent(shape, dtype, device):
    """The same numbers for every dtype, so that a run in f64 can referee."""
    steps = torch.randint(4, 13, shape, generator=torch.Generator().manual_seed(1))
    signs = torch.randint(0, 2, shape, generator=torch.Generator().manual_seed(2)) * 2 - 1
    return (steps * signs / 8).to(device, dtype)


def _widen(value):
    if isinstance(value, torch.dtype):
        return torch.float64 if value.is_floating_point else value
    if not value.is_floating_point():
        return value
    return value.detach().double().requires_grad_(value.requires_grad)


def _random_state():
    on_gpu = [torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else []
    return [state.tolist() for state in (torch.get_rng_state(), *on_gpu)]


def _roots(outputs):
    leaves = tree_leaves(outputs)
    tensors = [x for x in leaves if isinstance(x, torch.Tensor) and x.layout == torch.strided]
    return [tensor for tensor in tensors if tensor.requires_grad]


class Batch:
    """Each way gives, for each sample, its outputs, its arguments afterwards, and its gradients."""

    def __init__(self, op, samples, *, grad):
        self.op, self.samples, self.grad = op.op, samples, grad
        self._cotangents = None

    def eager(self):
        tensors = self._fresh_tensors()
        return self._observe(self._run(_call_each, tensors), tensors)

    def in_f64(self):
        """None if eager cannot, or if it draws other random numbers in f64. A dropout does not."""
        tensors = [_widen(tensor) for tensor in self._fresh_tensors()]

        def call_each(op, calls):
            return _call_each(op, tree_map_only(torch.dtype, _widen, calls))

        try:
            observed = self._observe(self._run(call_each, tensors), tensors)
        except Exception:
            return None
        after = _random_state()
        self.eager()
        return observed if after == _random_state() else None

    def compiled(self, backend, *, dynamic):
        torch.compiler.reset()
        call_each = torch.compile(_call_each, backend=backend, fullgraph=True, dynamic=dynamic)
        tensors = self._fresh_tensors()
        return self._observe(self._run(call_each, tensors), tensors)

    def recorded(self):
        """What PyTorch gave while it was recorded, and a function that runs that in Thunder."""
        if any(tensor.layout != torch.strided for tensor in self._fresh_tensors()):
            raise TypeError("sparse tensors cannot be recorded")
        self._cotangents = []
        self.eager()
        cotangents, count = self._cotangents, len(self._fresh_tensors())
        self._cotangents = None

        def fn(*inputs):
            outputs = _call_each(self.op, self._calls(inputs[:count]))
            return outputs, self._gradients(outputs, inputs[:count], inputs[count:])

        tensors = self._fresh_tensors()
        torch.manual_seed(0)
        results, module = record(fn, [*tensors, *cotangents])

        def run_in_thunder():
            program = compile_graph(module)
            tensors = [tensor.detach() for tensor in self._fresh_tensors()]
            torch.manual_seed(0)
            leaves = program([*tensors, *cotangents])
            return self._observe(tree_unflatten(leaves, tree_flatten(results)[1]), tensors)

        return self._observe(results, tensors), run_in_thunder

    def _fresh_tensors(self):
        return [t for sample in self.samples for t in sample.fresh_tensors(grad=self.grad)]

    def _calls(self, tensors):
        remaining = iter(tensors)
        return [sample.arguments(remaining) for sample in self.samples]

    def _run(self, call_each, tensors):
        torch.manual_seed(0)
        outputs = call_each(self.op, self._calls(tensors))
        cotangents = [_cotangent(t.shape, t.dtype, t.device).clone() for t in _roots(outputs)]
        if self._cotangents is not None:
            self._cotangents = cotangents
        return outputs, self._gradients(outputs, tensors, cotangents)

    def _gradients(self, outputs, tensors, cotangents):
        leaves = [tensor for tensor in tensors if tensor.requires_grad]
        if not leaves or not cotangents:
            return [None] * len(tensors)
        found = iter(torch.autograd.grad(_roots(outputs), leaves, cotangents, allow_unused=True))
        return [next(found) if tensor.requires_grad else None for tensor in tensors]

    def _observe(self, results, tensors):
        outputs, gradients = results
        ends = itertools.accumulate((len(sample.tensors) for sample in self.samples), initial=0)
        return [
            {"output": tree_leaves(output), "argument": tensors[a:b], "gradient": gradients[a:b]}
            for output, (a, b) in zip(outputs, itertools.pairwise(ends), strict=True)
        ]

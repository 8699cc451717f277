"""The module that `torch.export` is given in place of a model."""

import contextlib
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn.modules.module import register_module_buffer_registration_hook

from thunder import _C
from thunder._torch.modules import buffer_table, without_torch_compile
from thunder.front.saved.attributes import Attributes
from thunder.front.saved.examples import Examples
from thunder.front.saved.storages import overlap, storage_id
from thunder.front.saved.structure import leaves_by_path


def interpret(graph: torch.fx.GraphModule, *args: Any) -> Any:
    """Tracing this keeps the nodes' source lines."""
    with torch.fx.traceback.preserve_node_meta():
        return torch.fx.Interpreter(graph).run(*args)


def warn_of_lost_state(name: str) -> None:
    warnings.warn(
        f"the model changes {name!r}, which a saved program cannot keep: every call starts from "
        "what it holds now. State must be a tensor whose shape and dtype stay the same.",
        stacklevel=1,
    )


@contextlib.contextmanager
def _refusing_other_modules(attributes: Attributes) -> Iterator[None]:
    def check(module: torch.nn.Module, name: str, _buffer: Tensor) -> None:
        if type(buffer_table(module).get(name)) is Tensor and not attributes.has_module(module):
            raise _C.CompileError(
                f"cannot export: the buffer {name!r} of a {type(module).__name__} is assigned, and "
                "that is no submodule of the model. Export a module that holds it."
            )

    with register_module_buffer_registration_hook(check):
        yield


@contextlib.contextmanager
def _warning_of_changed_containers(arguments: Mapping[str, Any]) -> Iterator[None]:
    before = leaves_by_path(arguments)
    yield
    after = leaves_by_path(arguments)
    if changed := [path for path in before | after if before.get(path) is not after.get(path)]:
        warnings.warn(
            f"the model assigns {changed[0]} in its argument, which the caller of a saved program "
            "does not see. Return the value, or write to the tensor in place.",
            stacklevel=1,
        )


class Root:
    """Its graph gives the model's result, and then the tensors that the model has assigned."""

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(
                f"thunder.export takes a module, a function or an ExportedProgram; got {function!r}"
            )
        if isinstance(function, torch.nn.Module):
            function = without_torch_compile(function)
        self._function = function
        owner = getattr(function, "__self__", function)
        self._model = owner if isinstance(owner, torch.nn.Module) else torch.nn.Module()
        # Its signature is what `dynamic_shapes` refers to.
        self.forward = self._model.forward if function is self._model else function
        # Tensors that shared memory until the model assigned to their names, with copies of them.
        self.apart: dict[str, Tensor] = {}
        self.shared_before: list[Tensor] = []

    def _call(self, assigned: list[str], args: Any, kwargs: Any) -> tuple[Any, list[Tensor]]:
        attributes = Attributes(self._model, self.forward)
        storages = {name: storage_id(tensor) for name, tensor in attributes.tensors.items()}
        arguments = inspect.signature(self.forward).bind(*args, **kwargs).arguments
        try:
            with _refusing_other_modules(attributes), _warning_of_changed_containers(arguments):
                if isinstance(self._function, torch.fx.GraphModule) and not kwargs:
                    result = interpret(self._function, *args)
                else:
                    result = self._function(*args, **kwargs)
            tensors, others = attributes.assigned()
        finally:
            attributes.restore()
        for name, tensor in attributes.tensors.items():
            if storage_id(tensor) != storages[name]:
                raise _C.CompileError(
                    f"cannot export: the model gives {name!r} other memory, as by `.data =` or "
                    "`set_`, which tracing does not see. Use `copy_`, or assign to the attribute."
                )
        for name in others:
            warn_of_lost_state(name)
        assigned[:] = tensors
        return result, list(tensors.values())

    def _set_apart(self, assigned: list[str], tensors: dict[str, Tensor]) -> bool:
        """An assignment changes one name, so the memory that receives it must have no other."""
        count = len(self.apart)
        for name in set(assigned) - self.apart.keys():
            tensor = tensors[name]
            others = (other for key, other in tensors.items() if key != name)
            if 0 in tensor.stride() or any(overlap(tensor, other) for other in others):
                self.apart[name] = tensor.detach().clone()
                if isinstance(tensor, torch.nn.Parameter):
                    self.apart[name] = torch.nn.Parameter(self.apart[name], tensor.requires_grad)
                self.shared_before += [tensor, self.apart[name]]
        return len(self.apart) > count

    def trace(self, examples: Examples) -> tuple[torch.export.ExportedProgram, dict[str, Tensor]]:
        """With the present tensor of each name that is assigned, in the order of the outputs."""
        assigned: list[str] = []
        module = torch.nn.Module()
        module.model = self._model
        module.forward = functools.wraps(self.forward, updated=())(
            lambda *args, **kwargs: self._call(assigned, args, kwargs)
        )
        attributes = Attributes(self._model, self.forward)
        try:
            attributes.substitute(self.apart)
            exported = torch.export.export(
                module, *examples.call(), dynamic_shapes=examples.dynamic_shapes()
            )
        finally:
            attributes.restore()
        tensors = attributes.tensors | self.apart
        if self._set_apart(assigned, tensors):
            return self.trace(examples)
        return exported, {name: tensors[name] for name in assigned}

"""The objects of `torch.ops`, and what the dispatcher and `torch.library` know of them."""

import re
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch._functorch import predispatch
from torch._library import simple_registry
from torch._library.custom_ops import OPDEFS, CustomOpDef
from torch._library.effects import EffectType
from torch._ops import HigherOrderOperator, OpOverload, OpOverloadPacket

from thunder._torch.release import RELEASE

grouped_mm = torch._grouped_mm
# Where the functions that are written in C++ say that they are from. No script should import it.
EXTENSION_MODULE = torch._C.__name__

schema_of: Callable[[OpOverload], torch.FunctionSchema] = attrgetter("_schema")
overload_name: Callable[[OpOverload], str] = attrgetter("_overloadname")
parse_schema = torch._C.parse_schema

is_in_dispatcher = torch._C._dispatch_has_kernel
has_kernel_for = torch._C._dispatch_has_kernel_for_dispatch_key

# A device's kernel is found when the program runs. These run while a graph is traced.
_TRACED_KERNEL = re.compile(r"aten/.*/(|Auto.*|Composite.*|Func.*|ADInplaceOrView)")
# PyTorch registers this one itself.
_OWN_KERNELS = {"aten/to_dense/FuncTorchDynamicLayerFrontMode"} if RELEASE >= (2, 16) else set()


def fits_schema(schema: torch.FunctionSchema, args: Any, kwargs: Any) -> bool:
    try:
        return bool(torch._C._check_schema_allow_fake_script_object(schema, *args, **kwargs))
    except RuntimeError:
        return False


def keep_in_order(library: torch.library.Library, operator: OpOverload) -> None:
    """Tracing then neither drops the operator's calls nor reorders them."""
    library._register_effectful_op(operator.name(), EffectType.ORDERED)


def qualified_name(operator: OpOverload | OpOverloadPacket) -> str:
    """Such as `aten::add`, without an overload."""
    packet = operator.overloadpacket if isinstance(operator, OpOverload) else operator
    return packet._qualified_op_name


def has_side_effect(operator: OpOverload) -> bool:
    return operator in torch.fx.node._side_effectful_functions


def users_kernels_are_traced() -> bool:
    """Whether one of ATen's operators was given a kernel in Python that tracing would run."""
    # The first `vmap` of a process registers these.
    for_vmap = predispatch.VMAP_DECOMPOSITIONS_LIB
    own = _OWN_KERNELS.union(for_vmap._op_impls if for_vmap else ())
    return any(map(_TRACED_KERNEL.fullmatch, torch.library._impls - own))


def fake_kernel(name: str) -> Callable[..., Any] | None:
    kernel = simple_registry.singleton.find(name).fake_impl.kernel
    return kernel.func if kernel else None


# Of a `custom_op`: its name, its function and its schema.
definition_of: Callable[[CustomOpDef], tuple[str, Any, str]] = attrgetter(
    "_qualname", "_init_fn", "_schema"
)
# And what has been registered with it: its fake kernel, `backward` and `setup_context`.
registrations_of: Callable[[CustomOpDef], tuple[Any, Any, Any]] = attrgetter(
    "_abstract_fn", "_backward_fn", "_setup_context_fn"
)

# Keywords of `auto_functionalized`: the schema of a higher-order operator, and the tensors whose
# views are written to.
SCHEMA_KEYWORD = "_op_schema"
BASES_KEYWORD = "_all_bases"


def gives_one_tensor(op: Any) -> bool:
    """And not a tuple or a list."""
    return [str(result.type) for result in op._schema.returns] == ["Tensor"]

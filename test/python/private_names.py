"""Describes what thunder._torch takes from PyTorch, for comparison with private_names.json.

Run as a script, it records the running release there. Read PyTorch's changes before you do.
"""

import hashlib
import inspect
import json
import pkgutil
import re
import runpy
import shlex
import types
from pathlib import Path

import torch
import torch._dynamo  # Some private modules cannot be imported before it.

ROOT = Path(__file__).parents[2]
RECORD = Path(__file__).with_suffix(".json")
SERIES = ".".join(torch.__version__.split(".")[:2])
# The other sections of the record hold only what differs from this one.
COMMON = "common"

lint = types.SimpleNamespace(**runpy.run_path(str(ROOT / "tools/private_torch.py")))

_ABSENT = object()
_AOT = "torch._functorch._aot_autograd"

# The code that is mirrored or patched. Any change of it counts.
WATCHED_SOURCES = f"""
    {_AOT}.runtime_wrappers {_AOT}.schemas.ViewAndMutationMeta
    {_AOT}.autograd_cache.AOTAutogradCache {_AOT}.autograd_cache.autograd_cache_key
    torch._functorch.aot_autograd.aot_module_simplified
    torch._functorch.partitioners.min_cut_rematerialization_partition
    torch._higher_order_ops.auto_functionalize.try_use_slice
    torch._inductor.codecache.GuardedCache torch._inductor.codecache.CacheBase
    torch._inductor.runtime.triton_heuristics.CachingAutotuner.benchmark_all_configs
    torch._dynamo.convert_frame.CatchErrorsWrapper torch._dynamo.convert_frame.ConvertFrame
    torch._dynamo.convert_frame.ConvertFrameAssert torch._dynamo.convert_frame._compile
    torch._dynamo.guards.CheckFunctionManager torch._dynamo.guards.GuardBuilder
    torch.fx.experimental.symbolic_shapes.ShapeEnvSettings
    torch._dynamo.side_effects.SideEffects torch._dynamo.variables.lazy
    torch._dynamo.variables.builder.VariableBuilder.wrap_symfloat
""".split()

# For the attributes that the package reads from objects: whose they are.
OWNERS = {
    "torch.Tensor": "_base _has_symbolic_sizes_strides _is_view _is_zerotensor _version",
    "torch.nn.Module": "_buffers _call_impl _get_name _modules _parameters",
    "torch.autograd.forward_ad": "_current_level",
    "torch.fx.experimental.sym_node.SymNode": "_expr",
    "torch._C._FunctionBase": "_input_metadata _materialize_non_diff_grads",
    "torch._ops.OpOverload": "_overloadname _schema",
    "torch._ops.OpOverloadPacket": "_qualified_op_name",
    "torch._library.custom_ops.CustomOpDef": """
        _abstract_fn _backward_fn _init_fn _qualname _schema _setup_context_fn
    """,
    "torch._dynamo.convert_frame.CatchErrorsWrapper": "_handle_skip",
    "torch._dynamo.eval_frame": "_EvalFrameOverride _forward _orig_mod _torchdynamo_orig_callable",
    "torch._dynamo.output_graph": "_param_name_to_source",
    "torch._dynamo.symbolic_convert.InstructionTranslatorBase": "_load_attr",
    "torch._dynamo.variables.builder.VariableBuilder": "_reuse_tracked_variable",
    "torch._subclasses.functional_tensor.FunctionalTensorMode": "_tokens",
    "torch._guards.Source": "_name_template",
    "torch.library.Library": "_op_impls _register_effectful_op",
    "torch.export._unlift": "_guards_fn",
    "torch.utils._config_module.ConfigModule": "_make_closure_patcher",
    f"{_AOT}.runtime_wrappers": "_boxed_call _compiled_autograd_key _tensors_no_vc_check",
}
# What the source does not show as a private name: settings, methods, and names in strings.
UNSEEN = {
    "torch": "_sym_cos _sym_sqrt",
    "torch.nn.Module": "_replicate_for_data_parallel _slow_forward _wrapped_call_impl",
    "torch._dynamo.config": """
        accumulated_recompile_limit allow_empty_graphs assume_static_by_default recompile_limit
        automatic_dynamic_shapes capture_dynamic_output_shape_ops capture_scalar_outputs
        skip_fwd_side_effects_in_bwd_under_checkpoint skip_nnmodule_hook_guards
    """,
    "torch._C._FunctionBase": "_raw_saved_tensors",
    "torch._dynamo.eval_frame": "set_eval_frame_override",
    "torch._dynamo.output_graph": "grapharg",
    "torch._dynamo.variables.builder.GraphArg": "pass_arg_as_tensor source",
    "torch._dynamo.guards.GuardBuilder": "add_python_lambda_leaf_guard_to_root get id_ref",
    "torch._dynamo.symbolic_convert": "'No ops traced'",
    "torch._dynamo.variables.higher_order_ops": "_checkpoint_context_fn",
    "torch._C._dynamo.guards.GuardManager": "add_lambda_guard",
    "torch._C._functionalization": "_unsafe_view_ViewMeta resize__ViewMeta",
    "torch._functorch.config": """
        activation_memory_budget aggressive_recomputation backward_pass_autocast donated_buffer
        bundled_autograd_cache enable_autograd_cache enable_remote_autograd_cache recompute_views
        force_non_lazy_backward_lowering graphsafe_rng_functionalization
    """,
    "torch._higher_order_ops.auto_functionalize": """
        _alias _all_bases _base_index _length _op_schema _size _slice_dim _slice_end _slice_start
        _storage_offset _stride
    """,
    "torch._guards.TracingContext": "fw_metadata",
    f"{_AOT}.runtime_wrappers": "boxed_grads_call bw_donated_idxs",
    "torch._guards.Source": "make_guard",
    "torch.fx.experimental._config": "use_duck_shape",
}


def members(table):
    return [(owner, name) for owner, names in table.items() for name in shlex.split(names)]


def _find(path):
    try:
        return pkgutil.resolve_name(path)
    except (AttributeError, ImportError):
        return _ABSENT


def _parameter(parameter):
    default = parameter.empty if parameter.default is parameter.empty else ...
    return parameter.replace(annotation=parameter.empty, default=default)


def _described(value):
    """Its kind, and if it can be called, its parameters."""
    # One of PyTorch's that we have wrapped counts as itself.
    if inspect.isfunction(value) and value.__globals__["__name__"].startswith("thunder."):
        value = inspect.unwrap(value)
    if isinstance(value, types.BuiltinFunctionType):
        # pybind11 writes the signature there.
        first_line = (value.__doc__ or "").partition("\n")[0]
        return first_line if first_line.startswith(f"{value.__name__}(") else "builtin"
    if isinstance(value, types.ModuleType):
        return "module"
    kind = "class" if isinstance(value, type) else type(value).__name__
    if not (inspect.isfunction(value) or inspect.ismethod(value) or _has_own_init(value)):
        return kind
    parameters = map(_parameter, inspect.signature(value).parameters.values())
    return kind + str(inspect.Signature(list(parameters))).replace("=Ellipsis", "=...")


def _has_own_init(value):
    return isinstance(value, type) and inspect.isfunction(vars(value).get("__init__"))


def _name(path):
    return "absent" if (value := _find(path)) is _ABSENT else _described(value)


def _member(owner, name):
    """An instance's attribute shows only in the source."""
    holder = _find(owner)
    if hasattr(holder, name):
        return _described(getattr(holder, name))
    try:
        return "in the source" if re.search(rf"\b{name}\b", inspect.getsource(holder)) else "absent"
    except (OSError, TypeError):
        return "absent"


def _fingerprint(path):
    if (value := _find(path)) is _ABSENT:
        return "absent"
    lines = (line.strip() for line in inspect.getsource(value).splitlines())
    code = "\n".join(line for line in lines if line and not line.startswith("#"))
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def observed():
    # Its library of kernels is None until the first call.
    torch.vmap(torch.sin)(torch.ones(1))
    paths = (name for name in lint.names_in_package() if name.startswith("torch"))
    return {
        **{path: _name(path) for path in paths},
        **{f"{owner}.{name}": _member(owner, name) for owner, name in members(OWNERS)},
        **{f"{owner}.{name}": _member(owner, name) for owner, name in members(UNSEEN)},
        **{f"the source of {path}": _fingerprint(path) for path in WATCHED_SOURCES},
    }


def recorded():
    record = json.loads(RECORD.read_text())
    return record[COMMON] | record.get(SERIES, {})


def write_record():
    now, before = observed(), json.loads(RECORD.read_text())
    record = {series: {k: v for k, v in its.items() if k in now} for series, its in before.items()}
    record[COMMON] = common = now | record[COMMON]
    record[SERIES] = {name: value for name, value in now.items() if value != common[name]}
    RECORD.write_text(json.dumps(record, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    write_record()

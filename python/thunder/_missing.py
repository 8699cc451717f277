"""The names of Lightning Thunder that this package lacks, and what to use in their place."""

# The names leave out "thunder.". docs/using/lightning-thunder.md has the same list.
_NAMES_BY_ADVICE = {
    "Dynamo captures programs here, and TORCH_LOGS=trace_bytecode shows its steps": """
        core.interpreter core.jit_ext last_interpreted_instructions last_interpreter_log
        print_last_interpreter_log
    """,
    "write a transform that edits the trace in transform_trace_post_optimization": """
        set_execution_callback_file
    """,
    "call NumPy itself, which Dynamo captures": "numpy core.langctxs",
    "use thunder.jit": "functional",
    "use thunder.core.transforms.visitor_transform, or trace.python_callable()": """
        core.trace_interpreter core.transforms.eval_trace core.patterns
    """,
    "use torch.func inside the compiled function": "core.transforms.vmap core.transforms.jvp",
    "give an executor's register_implementation a grad_transform": """
        core.transforms.register_grad core.transforms.register_augmented_forward
        core.transforms.register_backward
    """,
    "read thunder.last_backward_traces of a jitted function": """
        core.transforms.forward_and_backward_from_trace
    """,
    "use thunder.core.symbol.Symbol(name, meta=..., is_prim=True)": "core.prims.make_prim",
    "use the compile option memory_budget": "core.rematerialization",
    "use thunder.core.utils": "core.baseutils",
    "the compiler merges equal calls itself": "core.transform_common.cse",
    "give thunder.jit the trace's python_callable()": "executors.passes.transform_for_execution",
    'use the plugin "quantize-int4", or thunder.transforms.Int4Quantization': """
        transforms.quantization.BitsAndBytesLinearQuant4bit
        transforms.quantization.get_bitsandbytes_executor
    """,
    'use the plugin "fp8", or thunder.transforms.Float8Training': """
        executors.transformer_engineex executors.transformer_engine_v2ex transforms.te_inference
    """,
    "use the executors sdpa and cudnn for attention": "executors.fa3ex",
    "the default executors fuse that operation": """
        executors.triton_crossentropy executors.cudnn_layernormex
    """,
    "an operator of torch.library needs no executor": "executors.custom_op_ex",
    "use torch.autocast, or thunder.transforms.autocast.autocast": """
        transforms.autocast.AutocastTransform
    """,
    "use thunder-translate --to-repro, or a region's MLIR from thunder.examine.get_fusions": """
        examine.get_nvfuser_repro examine.get_nvfuser_fusion_definition
        executors.nvfuserex_impl
    """,
    "use torch.distributed's own collectives, which are compiled into the graph": """
        distributed.prims
    """,
    "use thunder.distributed.DDPTransform or FSDPTransform": "distributed.transforms",
    "import the model from litgpt": "tests",
}
ADVICE = {name: advice for advice, names in _NAMES_BY_ADVICE.items() for name in names.split()}


def advice_for(path: str) -> str | None:
    advice = ADVICE.get(path.removeprefix("thunder.")) if path.startswith("thunder.") else None
    return advice and f"{path} is Lightning Thunder's, and this Thunder lacks it: {advice}"

"""Makes a graph compile again when hooks come or go, which by default Dynamo overlooks."""

from torch.fx import GraphModule

from thunder._torch.guards import guard_on
from thunder._torch.modules import global_hook_ids

# Dynamo's own setting, which covers the hooks of each module.
SEES_HOOKS = {"skip_nnmodule_hook_guards": False}


def _has_no_global_hooks(_locals: object) -> bool:
    return not global_hook_ids()


def guard_global_hooks(graph: GraphModule) -> None:
    """For a graph that Dynamo is compiling, if it has inlined a module."""
    if not any(node.meta.get("nn_module_stack") for node in graph.graph.nodes):
        return
    traced = global_hook_ids()
    # The ids mean nothing to another process, so a frame with hooks has a guard that is not stored.
    check = (lambda _: global_hook_ids() == traced) if traced else _has_no_global_hooks
    guard_on(check, "the global hooks of modules are unchanged")

"""What an input or a result of AOTAutograd's graphs stands for, as `node.meta["desc"]` tells."""

from torch._functorch._aot_autograd.descriptors import (
    AOTInput,
    BackwardTokenAOTInput,
    ForwardTokenAOTInput,
    InputMutationAOTOutput,
    PlainAOTInput,
    PlainAOTOutput,
    SyntheticBaseAOTInput,
    TangentAOTInput,
)

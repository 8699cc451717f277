"""Transforms for `thunder.jit(fn, transforms=[...])`."""

from thunder.front.transforms import autocast, cudagraph, quantization
from thunder.front.transforms.constant_folding import ConstantFolding
from thunder.front.transforms.cudagraph import CUDAGraphTransform
from thunder.front.transforms.float8 import Float8Training
from thunder.front.transforms.int4 import Int4Linear
from thunder.front.transforms.materialization import MaterializationTransform
from thunder.front.transforms.prologues import ExtractionOnlyPrologueTransform, PrunePrologueChecks
from thunder.front.transforms.qlora import LORATransform
from thunder.front.transforms.quantization import Int4Quantization

__all__ = [
    "CUDAGraphTransform",
    "ConstantFolding",
    "ExtractionOnlyPrologueTransform",
    "Float8Training",
    "Int4Linear",
    "Int4Quantization",
    "LORATransform",
    "MaterializationTransform",
    "PrunePrologueChecks",
    "autocast",
    "cudagraph",
    "quantization",
]

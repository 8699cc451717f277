"""The dialect's ATen ops carry PyTorch's own schemas."""

import re
from pathlib import Path

import torch

DEFINITIONS = Path(__file__).parents[2] / "include/thunder/Dialect/AtenOps.td"


def test_schemas_are_those_of_pytorch():
    lines = [line for line in DEFINITIONS.read_text().splitlines() if line.startswith("def ")]
    assert lines
    for line in lines:
        schema = re.fullmatch(r'def \w+ : Aten<"(.*)">;', line)[1].replace('\\"', '"')
        name, _, overload = schema.partition("(")[0].partition(".")
        operator = getattr(getattr(torch.ops.aten, name), overload or "default")
        assert f"aten::{schema}" == str(operator._schema)

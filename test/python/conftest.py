import pytest
import torch

pytest.register_assert_rewrite("support")


@pytest.fixture(autouse=True)
def fresh_state():
    """No test sees the graphs or the random numbers of another."""
    torch.compiler.reset()
    torch.manual_seed(0)

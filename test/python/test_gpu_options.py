"""What the backend tells the compiler and PyTorch about GPUs, as far as that needs none."""

import os
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

import thunder
from support import compile_with_thunder, normal
from thunder import _C
from thunder.backend import compiler as backend
from thunder.backend import gpu

FLASH, EFFICIENT = SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION
CUDNN, MATH = SDPBackend.CUDNN_ATTENTION, SDPBackend.MATH

TWO_DEVICES = """func.func @graph(%a: !thunder.tensor<[s0, 4], f32, "cuda:0">,
                                  %b: !thunder.tensor<[], bf16, "cuda:1", strides []>) { return }"""


@pytest.fixture
def capabilities(monkeypatch):
    by_device = {}
    monkeypatch.delenv("THUNDER_EMULATE_GPU", raising=False)
    monkeypatch.setattr(torch.cuda, "get_device_capability", by_device.__getitem__)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return by_device


def test_kernels_are_for_the_oldest_device_of_the_graph(capabilities):
    capabilities.update({"cuda:0": (10, 0), "cuda:1": (8, 6)})
    assert gpu.configure(TWO_DEVICES, ["nvvm", "cpu"]) == (("nvvm", "cpu"), "gpu-arch=sm_86")


def test_the_devices_own_numbers_reach_the_ir(capabilities, monkeypatch):
    capabilities.update({"cuda:0": (10, 0), "cuda:1": (9, 0)})
    pcie_h100 = SimpleNamespace(
        multi_processor_count=114,
        max_threads_per_multi_processor=2048,
        regs_per_multiprocessor=65536,
        shared_memory_per_multiprocessor=233472,
        L2_cache_size=52428800,
        memory_clock_rate=1593000,
        memory_bus_width=5120,
    )
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", {"cuda:1": pcie_h100}.__getitem__)
    module = _C.Module("""!t = !thunder.tensor<[4], f32, "cuda:1">
        func.func @graph(%a: !t) -> !t { %0 = thunder.prims.neg %a : !t
                                         return %0 : !t }""")
    settings = gpu.configure(TWO_DEVICES, ["nvvm"])[1]
    module.run(f"thunder-pipeline{{executors=nvvm until=claim {settings}}}")
    assert (
        "#thunder.gpu<arch = 90, multiprocessors = 114, threads = 2048, registers = 65536, "
        "shared_bytes = 233472, l2_bytes = 52428800, bandwidth = 2039>"
    ) in module.mlir()


def test_a_gpu_that_is_too_old_is_left_to_pytorch(capabilities):
    capabilities.update({"cuda:0": (9, 0), "cuda:1": (7, 5)})
    with pytest.warns(UserWarning, match="compute capability 8.0 or later"):
        assert gpu.configure(TWO_DEVICES, ["nvvm", "cpu"]) == (("cpu",), "")


def test_no_device_is_asked_without_need(capabilities, monkeypatch):
    on_cpu = "func.func @graph(%a: !thunder.tensor<[4], f32>) { return }"
    assert gpu.configure(on_cpu, ["nvvm"]) == (("nvvm",), "")
    assert gpu.configure(TWO_DEVICES, ["cpu"]) == (("cpu",), "")
    monkeypatch.setenv("THUNDER_EMULATE_GPU", "1")
    assert gpu.configure(on_cpu, ["nvvm"]) == (("nvvm",), "emulate=true")


@pytest.mark.skipif(not torch.version.cuda, reason="only a CUDA build brings these packages")
def test_pytorchs_packages_come_between_the_users_roots(monkeypatch, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libdevice.10.bc").write_text("damaged")
    monkeypatch.delenv("THUNDER_CUDA_PATH", raising=False)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    before = dict(os.environ)
    gpu.expose_cuda_packages.__wrapped__()
    assert os.environ == before

    def compile_sine():
        module = _C.Module("""!t = !thunder.tensor<[4], f32, "cuda:0">
            func.func @graph(%a: !t) -> !t { %0 = thunder.prims.sin %a : !t
                                             return %0 : !t }""")
        module.run("thunder-pipeline{executors=nvvm gpu-arch=sm_90}")

    compile_sine()
    monkeypatch.setenv("THUNDER_CUDA_PATH", str(tmp_path))
    with pytest.raises(_C.CompileError, match=tmp_path.name):
        compile_sine()


def test_devices_are_read_from_types_and_not_from_text():
    text = """// !thunder.tensor<[4], f32, "cuda:7">
        !made = !thunder.tensor< [ 4 ] , f32 , "cuda:1" >
        func.func @graph(%a: !thunder.tensor<[4], f32>) -> !thunder.tensor<[4], f32> {
          %0 = thunder.call "aten::clone"(%a) : (!thunder.tensor<[4], f32>) -> !made
          return %a : !thunder.tensor<[4], f32>
        }"""
    assert sorted(_C.Module(text).devices()) == ["cpu", "cuda:1"]
    assert gpu.cuda_devices(text) == {"cuda:1"}


def attend(x):
    return F.scaled_dot_product_attention(x, x, x)


def order_now():
    kernels = map(SDPBackend, torch._C._get_sdp_priority_order())
    return [kernel for kernel in kernels if kernel != SDPBackend.OVERRIDEABLE]


@pytest.fixture
def order_while_tracing(monkeypatch):
    monkeypatch.setenv("THUNDER_CACHE_DIR", "off")

    def trace(function, executors):
        seen = []
        import_graph = backend.import_graph
        monkeypatch.setattr(
            backend, "import_graph", lambda *args: seen.append(order_now()) or import_graph(*args)
        )
        before = order_now()
        compile_with_thunder(function, executors=executors)(normal(1, 2, 4, 8))
        assert order_now() == before
        return seen[0]

    return trace


@pytest.mark.parametrize(
    ("executors", "first"),
    [
        (["cudnn", "sdpa"], [CUDNN, FLASH, EFFICIENT, MATH]),
        (["sdpa", "cudnn"], [FLASH, EFFICIENT, CUDNN, MATH]),
        (["cudnn"], [CUDNN]),
    ],
)
def test_the_list_orders_the_attention_kernels(order_while_tracing, executors, first):
    assert order_while_tracing(attend, executors)[: len(first)] == first


@pytest.mark.parametrize("executors", [None, ["cpu"]])
def test_otherwise_the_order_is_eagers(order_while_tracing, executors):
    assert order_while_tracing(attend, executors) == order_now()


@pytest.mark.parametrize(
    ("kernels", "set_priority"), [([FLASH, MATH], False), ([MATH, FLASH, EFFICIENT, CUDNN], True)]
)
def test_a_users_context_around_the_call_wins(order_while_tracing, kernels, set_priority):
    with sdpa_kernel(kernels, set_priority=set_priority):
        assert order_while_tracing(attend, ["cudnn", "sdpa"]) == order_now()


def test_a_users_context_within_the_function_wins(order_while_tracing):
    def choose(x):
        with sdpa_kernel([FLASH, CUDNN]):
            return attend(x)

    assert order_while_tracing(choose, ["cudnn", "sdpa"]) == order_now()


@pytest.mark.parametrize("executors", [None, ["nvfuser"]])
def test_the_emulator_runs_a_training_step(monkeypatch, executors):
    monkeypatch.setenv("THUNDER_EMULATE_GPU", "1")
    x, target = normal(5, 33).requires_grad_(), torch.arange(5)
    with thunder.record_graphs() as graphs:
        loss = compile_with_thunder(F.cross_entropy, executors=executors)(x, target)
        gradient = torch.autograd.grad(loss, x)
    torch.testing.assert_close(gradient, torch.autograd.grad(F.cross_entropy(x, target), x))
    assert len(graphs) == 2
    assert all("nvFusion0" in graph.trace() for graph in graphs)
    assert [each.is_input for each in graphs[1].saved if each.shape == x.shape] == [True]

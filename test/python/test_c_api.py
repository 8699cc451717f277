"""The C API as a host sees it, through ctypes, and the binding's view of its diagnostics."""

import ctypes
import shutil
from ctypes import CFUNCTYPE, c_bool, c_char_p, c_size_t, c_void_p
from pathlib import Path

import pytest
import torch

import thunder
from thunder import _C

GRAPH = """
!x = !thunder.tensor<[4], f32>
func.func @computation(%x: !x) -> !x {
  %0 = thunder.aten.exp(%x) : (!x) -> !x
  %1 = thunder.call "aten::cumsum"(%0, 0) : (!x) -> !x loc("torch.cumsum"("model.py":7:0))
  %2 = thunder.aten.neg(%1) : (!x) -> !x
  return %2 : !x
}
"""


class String(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))

    @classmethod
    def of(cls, text):
        data = c_char_p(text.encode())
        string = cls(ctypes.cast(data, c_void_p), len(data.value))
        string.owner = data
        return string

    def __str__(self):
        return ctypes.string_at(self.data, self.size).decode() if self.data else ""


Write = CFUNCTYPE(None, c_void_p, String)
Visit = CFUNCTYPE(None, c_void_p, c_void_p)


class Sink(ctypes.Structure):
    _fields_ = (("write", Write), ("user", c_void_p))


class Diagnostics(ctypes.Structure):
    _fields_ = (("report", c_void_p), ("user", c_void_p))


Accepts = CFUNCTYPE(c_bool, c_void_p, c_void_p, Sink)
Release = CFUNCTYPE(None, c_void_p)


class Executor(ctypes.Structure):
    _fields_ = (
        ("name", String),
        ("region_prefix", String),
        ("accepts", Accepts),
        ("release", Release),
        ("user", c_void_p),
    )


SIGNATURES = {
    "thunderModuleParse": (c_void_p, String, String, Diagnostics),
    "thunderModuleDestroy": (None, c_void_p),
    "thunderModuleWalk": (None, c_void_p, Visit, c_void_p),
    "thunderOpGetName": (String, c_void_p),
    "thunderOpGetTarget": (String, c_void_p),
    "thunderOpGetParent": (c_void_p, c_void_p),
    "thunderOpGetOperand": (c_void_p, c_void_p, c_size_t),
    "thunderOpGetResult": (c_void_p, c_void_p, c_size_t),
    "thunderValueGetProducer": (c_void_p, c_void_p),
    "thunderValuePrintType": (None, c_void_p, Sink),
    "thunderRegisterExecutor": (c_bool, Executor),
}

# An executor stays registered until the process ends, so its callbacks must live that long.
ACCEPTS_NOTHING = Accepts(lambda user, op, why_not: False)


@pytest.fixture(scope="module")
def api():
    build = Path(shutil.which("thunder-opt")).parent.parent
    library = ctypes.CDLL(build / "lib" / "libThunderCompiler.so")
    for name, (result, *arguments) in SIGNATURES.items():
        getattr(library, name).restype = result
        getattr(library, name).argtypes = arguments
    return library


def register(api, name, prefix, accepts=ACCEPTS_NOTHING, release=None):
    name, prefix = String.of(name), String.of(prefix)
    return api.thunderRegisterExecutor(Executor(name, prefix, accepts, release or Release()))


def test_llvm_is_hidden(api):
    assert not hasattr(api, "LLVMContextCreate")


def test_walk(api):
    module = api.thunderModuleParse(String.of(GRAPH), String.of("graph"), Diagnostics())
    ops, types = [], []
    api.thunderModuleWalk(module, Visit(lambda user, op: ops.append(op)), None)
    function, exp, cumsum, _, _ = ops

    assert str(api.thunderOpGetName(function)) == "func.func"
    assert api.thunderOpGetParent(function) is None
    assert api.thunderOpGetParent(cumsum) == function
    assert str(api.thunderOpGetTarget(cumsum)) == "aten::cumsum"
    operand = api.thunderOpGetOperand(cumsum, 0)
    assert operand == api.thunderOpGetResult(exp, 0)
    assert api.thunderValueGetProducer(operand) == exp
    assert api.thunderValueGetProducer(api.thunderOpGetOperand(exp, 0)) is None
    assert api.thunderOpGetOperand(cumsum, 1) is None
    api.thunderValuePrintType(operand, Sink(Write(lambda user, text: types.append(str(text)))))
    assert types == ["!thunder.tensor<[4], f32>"]
    api.thunderModuleDestroy(module)


def test_a_hosts_executor_claims_and_runs_a_region(api):
    accepts = Accepts(lambda user, op, why_not: str(api.thunderOpGetTarget(op)) == "aten::cumsum")
    released = []
    release = Release(released.append)
    assert register(api, "scan", "Scan", accepts, release)
    try:
        module = _C.Module(GRAPH)
        module.run("thunder-pipeline{executors=scan,cpu}")
    finally:
        assert register(api, "scan", "Scan")
    assert len(released) == 1

    [op] = [op for op in module.operations() if op.target == "aten::cumsum"]
    assert (op.executor, op.file, op.line, op.spelling) == ("scan", "model.py", 7, "torch.cumsum")
    assert "= Scan0(" in module.trace()
    program = _C.load(module.program(), {"Scan0": lambda x: [x.cumsum(0) + 100]})
    x = torch.randn(4)
    torch.testing.assert_close(program([x]), [-(x.exp().cumsum(0) + 100)])
    with pytest.raises(RuntimeError, match="Scan0"):
        _C.load(module.program())


@pytest.mark.parametrize(("name", "prefix"), [("", "Scan"), ("a,b", "Scan"), ("scan", "")])
def test_an_executor_needs_identifiers(api, name, prefix):
    assert not register(api, name, prefix)


def test_malformed_text_is_located():
    with pytest.raises(thunder.CompileError, match=r"^model.mlir:2: 'f33' is not a dtype"):
        _C.Module(GRAPH.replace("f32", "f33"), "model.mlir")


def test_an_unknown_pass_leaves_the_module_usable():
    module = _C.Module(GRAPH)
    with pytest.raises(thunder.CompileError, match="'no-such-pass' is not a valid pipeline"):
        module.run("no-such-pass")
    assert "ltorch.exp" in module.trace()


def test_a_failed_pipeline_does_not():
    module = _C.Module(GRAPH)
    with pytest.raises(thunder.CompileError, match="unknown executor 'nobody'"):
        module.run("thunder-pipeline{executors=nobody}")
    with pytest.raises(thunder.CompileError, match="a pipeline has failed"):
        module.program()

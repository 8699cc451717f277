"""PyTorch's global settings: the cache's key knows each, and a change between calls is noticed."""

import contextlib
import fnmatch
import importlib
import os
import pkgutil
import re
import subprocess
import types
from pathlib import Path
from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from torch.backends import mha, mkldnn, opt_einsum
from torch.nn.attention import SDPBackend, sdpa_kernel

import thunder
from support import assert_same, check, compile_with_thunder, normal, observe
from sweeps.settings import changed, deterministic
from thunder._torch import settings as private
from thunder.backend.cache import settings
from unkeyed_settings import CANNOT_MATTER, READ_ANOTHER_WAY

TORCH = Path(torch.__file__).parent
_ACCESSOR = re.compile(r"(^|_)([gs]et[_A-Z]|enable(_|$))|_enabled$")


def _functions(module, pattern):
    kinds = types.BuiltinFunctionType | types.FunctionType | type
    names = filter(re.compile(pattern).search, dir(module))
    return [name for name in names if isinstance(getattr(module, name), kinds)]


def _switches_of(module):
    """Such a module wraps the real one, and its class holds the properties."""
    attributes = vars(type(module)).items()
    properties = [name for name, it in attributes if hasattr(it, "__set__") and name[0] != "_"]
    inner = getattr(module, "m", module)
    properties += [name for name in ("enabled", "strategy") if name in vars(inner)]
    names = [*properties, *_functions(inner, "^(set|enable|allow|preferred)_")]
    owner = re.sub(r"^torch\.(backends\.|utils\.)?", "", inner.__name__)
    return [f"{owner}.{name}" for name in names]


def _grep(folder, *arguments):
    command = ["grep", "-R", "--include=*.py", "--exclude-dir=testing", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True).split()


def all_settings():
    backends = pkgutil.walk_packages(torch.backends.__path__, "torch.backends.")
    modules = [importlib.import_module(it.name) for it in backends if "._" not in it.name]
    modules += [torch.backends, torch.__future__, torch.utils.deterministic]
    return {
        *_functions(torch._C, _ACCESSOR),
        *_functions(torch, "^(set|use)_"),
        *(name for module in modules for name in _switches_of(module)),
        *_grep(TORCH, "-l", "--exclude-dir=include", "^install_config_module("),
        *_grep(Path(thunder.__file__).parent, "-ohP", r'(?<=")THUNDER_[A-Z_]+(?=")'),
    }


def unknown(names):
    known = " ".join([*READ_ANOTHER_WAY.values(), *CANNOT_MATTER.values()]).split()
    known += [*private.GETTERS, *private.GETTERS.values(), *settings.VARIABLES]
    known += [os.path.relpath(config.__file__, TORCH) for config in private.CONFIGS]
    return set(names).difference(*(fnmatch.filter(names, pattern) for pattern in known))


def test_every_setting_is_in_the_key_or_has_a_reason_not_to_be(monkeypatch):
    planted = {"_set_new_math": abs, "_get_new_math": abs}
    for name, function in planted.items():
        monkeypatch.setattr(torch._C, name, function, raising=False)
    monkeypatch.setattr(type(mkldnn), "new_math", property(), raising=False)
    assert unknown(all_settings()) == {*planted, "mkldnn.new_math"}


SWITCHES = [
    setter
    for setter, getter in private.GETTERS.items()
    if hasattr(torch._C, setter)
    # Only Intel's GPUs and Arm's CPUs take these.
    and not re.search("onednn_allow_tf32|cpu_allow_fp16", setter)
    and isinstance(getattr(torch._C, getter)(), bool)
]


def _flipped(setter):
    before = getattr(torch._C, private.GETTERS[setter])()
    return changed(getattr(torch._C, setter), not before, before)


def test_a_change_of_any_setting_changes_the_key():
    changes = [
        *map(_flipped, SWITCHES),
        changed(torch.set_flush_denormal, True, False),
        changed(torch.set_default_dtype, torch.float64, torch.float32),
        changed(torch.set_default_device, "meta", None),
        changed(torch.set_num_threads, torch.get_num_threads() + 1, torch.get_num_threads()),
        changed(mha.set_fastpath_enabled, False, True),
        torch.inference_mode(),
        torch.autocast("cpu", torch.bfloat16),
        torch.autocast("cpu", torch.float16),
        torch.autocast("cpu", torch.float16, enabled=False),
        sdpa_kernel([SDPBackend.MATH, SDPBackend.FLASH_ATTENTION], set_priority=True),
        sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH], set_priority=True),
        mkldnn.flags(enabled=True, deterministic=None, allow_tf32=None, fp32_precision="bf16"),
        mock.patch.object(opt_einsum, "strategy", "greedy"),
        mock.patch.dict(os.environ, TORCH_LINEAR_FLATTEN_3D="1"),
        mock.patch.dict(os.environ, THUNDER_EMULATE_GPU="0"),
        torch._dynamo.config.patch(capture_scalar_outputs=True),
        torch._functorch.config.patch(activation_memory_budget=0.5),
        torch.fx.experimental._config.patch(backed_size_oblivious=True),
    ]
    keys = [settings.described_settings()]
    for change in changes:
        with change:
            keys.append(settings.described_settings())
        assert keys[-1] not in keys[:-1], len(keys) - 2
        assert settings.described_settings() == keys[0], len(keys) - 2
    assert len(SWITCHES) > 20
    with torch._functorch.config.patch(joint_custom_pass=lambda graph, inputs: graph):
        assert settings.described_settings() is None


def blanks(x):
    whole = torch.empty(3, dtype=torch.int16), x.new_empty(2, dtype=torch.bool)
    return torch.empty_like(x) + x, torch.empty_strided((2, 3), (1, 4)), *whole


def test_a_cached_trace_does_not_outlive_a_setting(tmp_path, monkeypatch):
    monkeypatch.setenv("THUNDER_CACHE_DIR", str(tmp_path))
    with deterministic(fills=False):
        compile_with_thunder(blanks)(normal(4, 6).t())
    with deterministic():
        check(blanks, normal(4, 6).t(), in_torch={"empty_strided", "copy"})
    for flushes in (True, False):
        with changed(torch.set_flush_denormal, flushes, False):
            check(lambda x: x * torch.tensor(1e-40) * 1e38, normal(8), atol=0, rtol=1e-4)


def attend(q):
    return F.scaled_dot_product_attention(q, q, q)


def test_attention_follows_the_backends_that_are_enabled_at_each_call():
    compiled, q = compile_with_thunder(attend), normal(1, 4, 2, 8).transpose(1, 2)
    with thunder.record_graphs() as graphs:
        for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.MATH) * 2:
            with sdpa_kernel(backend):
                assert_same(observe(compiled, [q]), observe(attend, [q]))
    assert ['style = "attention"' in graph.plans() for graph in graphs] == [True, False]


@pytest.mark.parametrize(
    ("function", "compilations"), [(lambda x: F.conv2d(x, x) + 1, 2), (lambda x: x + 1, 1)]
)
def test_only_graphs_that_read_a_setting_are_compiled_again(function, compilations):
    compiled, x = compile_with_thunder(function), normal(2, 3, 4, 4)
    without = changed(torch._C._set_mkldnn_enabled, False, True)
    with thunder.record_graphs() as graphs:
        for setting in (contextlib.nullcontext(), without, contextlib.nullcontext()):
            with setting:
                assert_same(observe(compiled, [x]), observe(function, [x]))
    assert len(graphs) == compilations

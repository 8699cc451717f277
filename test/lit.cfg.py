# ruff: noqa: F821  (lit supplies `config`)
import os

import lit.formats

config.name = "Thunder"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir"]
config.excludes = ["Inputs", "Unit", "python"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.thunder_build_dir, "test")
config.substitutions.append(("%python", config.python))
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.thunder_build_dir, "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)

"""Compile the Triton kernels with triton-ascend's compiler: `nox -s ascend`.

Without CANN, the compiler fails in its last stage, after it has allocated every buffer in on-chip
memory. So that error shows that a kernel fits on the chip.
"""

import platform
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.compiler.errors import MLIRCompilationError

MISSING_CANN_MESSAGE = "Cannot find bisheng"
A2, A3 = "Ascend910B4", "Ascend910_9382"


@pytest.fixture
def import_kernel_module(tmp_path, monkeypatch):
    """Fake a CANN installation, and return a function that imports a module of the kernel."""
    version_file = tmp_path / f"{platform.machine()}-linux" / "ascend_toolkit_install.info"
    version_file.parent.mkdir()
    version_file.write_text("version=8.5.0\n")
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    # Hide an installed CANN compiler, so that every machine fails in the same stage.
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    monkeypatch.setenv("TRITON_COMPILE_ONLY", "1")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    package = ModuleType("top_k_top_p")  # bypasses __init__.py, which imports torch
    package.__path__ = [str(Path(__file__).parents[2] / "kernels/top_k_top_p")]
    monkeypatch.setitem(sys.modules, "top_k_top_p", package)
    return lambda name: import_module(f"top_k_top_p.{name}")


def compile_kernel(kernel, dtype, device, **constants):
    """Compile `kernel`, and return the message of the error that ends the compilation."""
    argument_types = {
        "logits": f"*{dtype}",
        "workspaces": "*fp32",
        "k_values": "*i32",
        "p_values": "*fp32",
    }
    argument_types |= dict.fromkeys(constants, "constexpr")
    signature = {name: argument_types.get(name, "i32") for name in kernel.arg_names}
    with pytest.raises(MLIRCompilationError) as error:
        triton.compile(ASTSource(kernel, signature, constants), target=GPUTarget("npu", device, 0))
    return str(error.value)


def assert_fits_on_chip(output):
    assert MISSING_CANN_MESSAGE in output
    assert "overflow" not in output


@pytest.mark.parametrize(("device", "dtype"), [(A2, "fp32"), (A2, "fp16"), (A3, "bf16")])
def test_summary_and_masking_kernels_with_ascend_tiling_fit_on_chip(
    import_kernel_module, device, dtype
):
    tiling = import_kernel_module("tiling").ASCEND_TILING
    kernel = import_kernel_module("summary").summarize_rows
    block = tiling.summary.block
    assert_fits_on_chip(compile_kernel(kernel, dtype, device, WITH_MASS=True, BLOCK=block))
    kernel = import_kernel_module("masking").mask_rows
    assert_fits_on_chip(compile_kernel(kernel, dtype, device, BLOCK=tiling.masking.block))


@pytest.mark.parametrize(("device", "dtype"), [(A2, "bf16"), (A3, "fp32")])
def test_selection_kernel_with_ascend_tiling_fits_on_chip(import_kernel_module, device, dtype):
    tiling = asdict(import_kernel_module("tiling").ASCEND_TILING.selection)
    constants = {name.upper(): size for name, size in tiling.items() if name != "warp_count"}
    kernel = import_kernel_module("selection").select_cutoffs
    assert_fits_on_chip(compile_kernel(kernel, dtype, device, **constants))


def test_masking_kernel_with_oversized_block_reports_overflow(import_kernel_module):
    block = import_kernel_module("tiling").ASCEND_TILING.masking.block * 4
    output = compile_kernel(import_kernel_module("masking").mask_rows, "fp32", A2, BLOCK=block)
    assert "ub overflow" in output
    assert MISSING_CANN_MESSAGE not in output

"""The kernels' property tests, again with the code that other CPUs would run."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core.codegen import get_host_cpu_features

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+popcnt,+bmi,+bmi2,+fma"}
GENERIC = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
needs_avx2 = pytest.mark.skipif("+avx2" not in get_host_cpu_features(), reason="this CPU has no AVX2")


def run_python(target, *arguments):
    result = subprocess.run(
        [sys.executable, *arguments], env=os.environ | target, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("target", [pytest.param(AVX2, marks=needs_avx2), GENERIC], ids=["avx2", "generic"])
def test_property_tests_pass(target):
    tests = Path(__file__).with_name("test_kernels.py")
    # Each counter depth compiles for seconds, so take a short and a long one.
    chosen = (
        "binary-64 or binary-120 or ternary-32 or binary-2040 or ternary-505 or group or by_distance or pair"
    )
    assert " passed" in run_python(
        target, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests, "-k", chosen
    )


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs LLVM's x86 target")
def test_the_adder_compiles_for_avx512():
    program = """
import numba
from fewbits.kernels.planes import add_twice, load_counter, store_counter
@numba.njit("void(int64[::1], uint32[::1])")
def add(words, picks):
    store_counter(words, 0, add_twice(load_counter(words, 0, (0,) * 8, 1), words, 0, picks, 0, len(picks)))
print(add.inspect_asm(add.signatures[0]))
"""
    assembly = run_python(
        {"NUMBA_CPU_NAME": "skylake-avx512", "NUMBA_CPU_FEATURES": "+avx512f"}, "-c", program
    )
    assert "vpternlogq" in assembly
    assert "zmm" in assembly

"""The hot loops must use the widest registers of each processor, or they are several times slower."""

import os
import platform
import subprocess
import sys

import pytest

# The kernel is compiled for the named processor but never run, so any x86 machine can check both.
SCRIPT = """
import re, numba
from fastcov.kernels import jit
from fastcov.simulation import simulator_numba_fns as simulate
real, whole = numba.float32, numba.int32
table, cube = real[:, ::1], real[:, :, ::1]
draws = numba.types.NamedTuple([table, table, whole[::1], whole[:, :, ::1], cube], simulate.Draws)
rules = numba.types.NamedTuple([table, table, numba.float64, numba.float64], simulate.ScoringTerms)
signature = (draws, rules, numba.float64[::1], whole[:, :, ::1], table, cube, cube, table)
code = numba.njit(signature, **jit._LEAN_OPTIONS)(simulate.score_replicates.__wrapped__).inspect_asm(signature)
# The exponentials, the ranking, and the hash of the jitter, which LLVM has to vectorise itself.
for mark in ("vroundps|vrndscaleps", "vcmp[a-z]+ps", "vpmulld"):
    print(max(re.findall(rf"(?:{mark}).*%([xyz])mm", code)))
"""


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 instructions")
@pytest.mark.parametrize(("processor", "register"), [("haswell", "y"), ("skylake-avx512", "z")])
def test_main_loops_use_wide_vectors(processor, register):
    environment = os.environ | {
        "NUMBA_CPU_NAME": processor,
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_DISABLE_JIT": "0",
    }
    process = subprocess.run([sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True)
    assert process.stdout.split() in ([register] * 3, [register, register, "y"]), process.stderr

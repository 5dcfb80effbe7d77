"""The JIT wrapper: its cache, and the private parts of Numba that it uses."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

import fastcov as fc
from fastcov.kernels import jit

# Prints a line for each kernel that is compiled, or loaded from the cache.
TRACE_SCRIPT = """
from fastcov.kernels import jit
compile_kernel = jit._compile_kernel
def trace_compilation(function, signature, options):
    print(function.__name__, hash(str(signature)))
    return compile_kernel(function, signature, options)
jit._compile_kernel = trace_compilation
"""


def run_script(script, environment, directory=None):
    process = subprocess.run(
        [sys.executable, "-c", script], cwd=directory, env=environment, capture_output=True, text=True
    )
    assert not process.returncode, process.stderr
    return process


def trace_kernels(script):
    return run_script(TRACE_SCRIPT + script, os.environ | {"PYTHONHASHSEED": "0"}).stdout.splitlines()


def test_cache_hit_invalidation_and_unwritable_directory(tmp_path):
    package = shutil.copytree(
        Path(fc.__file__).parent, tmp_path / "fastcov", ignore=shutil.ignore_patterns("__py*")
    )
    script = "import fastcov, logging; logging.basicConfig(level=20); print(fastcov.log_abf([6.0], 0.02)[0])"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}

    def run_kernel(**variables):
        process = run_script(script, environment | variables, tmp_path)
        messages = process.stderr
        return round(float(process.stdout), 3), "Compiling" in messages, "NUMBA_CACHE_DIR" in messages

    assert [run_kernel(), run_kernel()] == [(15.514, True, False), (15.514, False, False)]
    source = package / "kernels/arithmetic.py"
    source.write_text(source.read_text().replace("intercept[k] + slope", "slope"))
    assert run_kernel() == (17.822, True, False)
    cache = package / "kernels/__pycache__"
    shutil.rmtree(cache)
    cache.touch()  # unlike permissions, a file at the directory's path stops root too
    assert run_kernel(XDG_CACHE_HOME=str(cache), HOME=str(cache)) == (17.822, True, True)


def test_each_cpu_has_its_own_cache_index(tmp_path):
    """Numba does not lock an index, so processes on different CPUs must not share one."""
    script = "import fastcov; fastcov.log_abf([6.0], 0.02)"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    run_script(script, environment)
    index_count = len(list(tmp_path.rglob("*.nbi")))
    run_script(script, environment | {"NUMBA_CPU_NAME": "generic"})
    assert len(list(tmp_path.rglob("*.nbi"))) == len(list(tmp_path.rglob("*.1.nbc"))) == 2 * index_count > 0


def test_precompiled_kernels_match_first_run():
    """Otherwise the background processes would only take cores from that run."""
    precompiled = trace_kernels("import fastcov.cli.compile_ahead as m; m._compile_repeats()")
    required = trace_kernels("import fastcov as fc; fc.finemap_signals(fc.demo_locus()).to_dict()")
    assert {"score_replicates", "pick_causes"} <= {
        line.split()[0] for line in set(precompiled) & set(required)
    }


def test_read_only_inputs_compile_no_further_kernel():
    lines = trace_kernels("""
import fastcov as fc
demo = fc.demo_locus()
for is_writeable in (True, False):
    print("writeable", is_writeable)
    z, matrix, genotypes = demo.z.copy(), demo.ld.matrix(), demo.ld.get_genotypes().copy("F")
    for array in (z, matrix, genotypes):
        array.flags.writeable = is_writeable
    fc.log_abf(z, 0.02)
    for ld in (fc.LD(matrix), fc.LD.from_genotypes(genotypes)):
        fc.finemap_signals(fc.Locus(z=z, ld=ld)).to_dict()
""")
    assert lines[-1] == "writeable False"
    assert [line.split()[0] for line in lines].count("run_chain") == 1
    assert len(set(lines)) == len(lines)


def test_fresh_and_cached_kernels_give_identical_fits(tmp_path):
    """A process that has just compiled the helpers must round as one that loads the kernel from the cache."""
    script = "import fastcov as fc; print(fc.finemap_signals(fc.demo_locus()).pip.tobytes().hex())"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    fresh = run_script(script, environment).stdout
    assert any(tmp_path.rglob("*run_chain*"))
    assert run_script(script, environment).stdout == fresh


def sum_values(values):
    total = 0.0
    for value in values:
        total += value
    return total


def compile_to_llvm(function, options):
    signature = (numba.float64[::1],)
    return numba.njit(signature, **options)(function).inspect_llvm(signature)


@pytest.mark.parametrize(
    ("option", "symbol"),
    [("no_cfunc_wrapper", "@cfunc."), ("no_cpython_wrapper", "@_ZN7cpython")],
)
def test_private_option_omits_wrapper(option, symbol):
    assert symbol in compile_to_llvm(sum_values, jit._HELPER_OPTIONS | {option: False})
    assert symbol not in compile_to_llvm(sum_values, jit._HELPER_OPTIONS)


def test_helper_is_left_unoptimised_and_runs_inside_a_kernel():
    helper = jit.subroutine(sum_values)
    caller = numba.njit(lambda values: helper(values), **jit._LEAN_OPTIONS)
    assert caller(np.arange(5.0)) == 10
    assert "define available_externally" in helper.inspect_llvm(helper.signatures[0])
    assert "alloca" in helper.inspect_llvm(helper.signatures[0])


def test_study_count_compiles_no_further_kernel():
    lines = trace_kernels("""
import fastcov as fc
demo = fc.demo_locus()
for count in (2, 3, 12):
    print("studies", count)
    studies = [fc.Locus(z=demo.z * (1 - index / 50), ld=demo.ld, ids=demo.ids) for index in range(count)]
    fc.finemap_signals(studies, n_sims=100).to_dict()
""")
    assert lines[-2:] == ["studies 3", "studies 12"]


def test_lean_options_disable_reference_counting():
    assert "@NRT_decref" in compile_to_llvm(sum_values, jit._OPTIONS)
    assert "@NRT_decref" not in compile_to_llvm(sum_values, jit._LEAN_OPTIONS)

"""Loading a locus in the workers of a multiprocessing pool."""

import subprocess
import sys


def run_process(*arguments, **options):
    return subprocess.run([*map(str, arguments)], capture_output=True, timeout=120, **options)


FORK_SCRIPT = """
import multiprocessing, sys
import fastcov as fc

def count_variants(_):
    try:
        return len(fc.load_locus(sys.argv[1], panel=sys.argv[2], region="1:1-20000000").locus)
    except fc.InputError as error:
        return error

if __name__ == "__main__":
    if sys.argv[4] == "True":
        count_variants(0)
    with multiprocessing.get_context(sys.argv[3]).Pool(1) as pool:
        print(*pool.map(count_variants, [0]))
"""


def load_locus_in_pool(study, start_method, *, parent_uses_polars):
    """Return what the worker gave: the number of variants, or the message of its `InputError`."""
    script = study.directory / "load_in_pool.py"
    script.write_text(FORK_SCRIPT)
    process = run_process(
        sys.executable, script, study.path, study.panel, start_method, parent_uses_polars, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_worker_forked_before_polars_is_used_loads_a_locus(small):
    assert load_locus_in_pool(small, "fork", parent_uses_polars=False) == "60\n"


def test_worker_forked_after_polars_is_used_raises_an_error_that_recommends_spawn(small):
    assert 'get_context("spawn")' in load_locus_in_pool(small, "fork", parent_uses_polars=True)


def test_worker_spawned_after_polars_is_used_loads_a_locus(small):
    assert load_locus_in_pool(small, "spawn", parent_uses_polars=True) == "60\n"

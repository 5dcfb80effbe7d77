"""On the first run, other processes compile the kernels that will be needed last. Numba uses one core."""

import atexit
import subprocess
import sys
from functools import partial

from fastcov.data.ld import LD
from fastcov.data.locus import Locus
from fastcov.kernels import jit
from fastcov.kernels.parallel import get_thread_count
from fastcov.pipeline.finemap import finemap


def compile_in_background() -> None:
    """If a kernel turns out not to be compiled yet, give each spare core one of the jobs."""
    jobs = [_compile_repeats][: get_thread_count() - 1]
    jit.on_first_compile[:] = [partial(_start_compiler, job.__name__) for job in jobs]


def _start_compiler(job: str) -> None:
    """The helper shares Numba's cache with this process, which compiles whatever it does not find there."""
    script = (
        f"import gc, sys; gc.disable(); sys.path[:] = sys.argv[1:]; from {__name__} import {job}; {job}()"
    )
    null_stream = subprocess.DEVNULL
    process = subprocess.Popen(
        [sys.executable, "-c", script, *sys.path], stdin=null_stream, stdout=null_stream, stderr=null_stream
    )
    atexit.register(process.kill)


def _make_locus(z: float) -> Locus:
    return Locus(z=[z, z], ld=LD([[1, 0.9], [0.9, 1]], n_people=500))


def _compile_repeats() -> None:
    for z in (6, 12):
        finemap(_make_locus(z)).corrected.to_dict()

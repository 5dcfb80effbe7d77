"""A pool of fresh processes that can be stopped at any moment.

The standard library's pools fork, or need a __main__ guard in the user's script. In those and in loky's, the
workers share queues and locks, so killing one can hang the rest. Here each has a pipe and a thread to itself.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import cloudpickle

from fastcov.kernels.allocator import retain_freed_memory

_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1"
)
# The pipe is reserved for responses before any import, and standard output is redirected to standard error.
_WORKER_SCRIPT = (
    "import os, sys; responses = os.dup(1); os.dup2(2, 1); sys.path[:] = sys.argv[2:]; "
    "import gc; gc.set_threshold(100_000); "  # as the command does
    f"from {__name__} import serve_calls; serve_calls(int(sys.argv[1]), responses)"
)


class ProcessDied(Exception):
    """The process exited before it responded."""


class ProcessPool(ThreadPoolExecutor):
    """Each thread forwards calls to a dedicated process. `shutdown` kills the processes without waiting."""

    def __init__(self, jobs: int) -> None:
        super().__init__(jobs)
        self._processes: dict[int, subprocess.Popen] = {}
        self._lock = threading.Lock()
        self._is_open = True

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future:  # type: ignore[override]
        """Schedule a `function`. It must catch its exceptions, since one would end the process."""
        return super().submit(self._call_in_process, cloudpickle.dumps((function, arguments)))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Kill the processes and cancel pending calls."""
        with self._lock:
            self._is_open = False
            for process in self._processes.values():
                process.kill()
        super().shutdown(cancel_futures=True)
        for process in self._processes.values():
            _kill_process(process)

    def _call_in_process(self, call: bytes) -> Any:
        thread = threading.get_ident()
        with self._lock:
            if self._is_open and thread not in self._processes:
                self._processes[thread] = _start_process()
            process: Any = self._processes[thread]
        try:
            process.stdin.write(call)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except OSError, EOFError, pickle.UnpicklingError:
            with self._lock:
                _kill_process(self._processes.pop(thread))
            raise ProcessDied from None


def _start_process() -> subprocess.Popen:
    command = [sys.executable, "-c", _WORKER_SCRIPT, str(os.getpid()), *map(str, sys.path)]
    pipe = subprocess.PIPE
    # In a new session the worker never receives the terminal's SIGINT, even during startup.
    return subprocess.Popen(
        command,
        stdin=pipe,
        stdout=pipe,
        env=os.environ | _SINGLE_THREAD_ENVIRONMENT,
        start_new_session=True,
    )


def _kill_process(process: subprocess.Popen) -> None:
    with contextlib.suppress(OSError), process:
        process.kill()


def serve_calls(parent_pid: int, response_descriptor: int) -> None:
    """Execute calls from standard input until the parent exits. A thread polls for that, to detect SIGKILL."""

    def exit_with_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.2)
        os._exit(1)

    retain_freed_memory()
    threading.Thread(target=exit_with_parent, daemon=True).start()
    with (
        contextlib.suppress(EOFError, BrokenPipeError, pickle.UnpicklingError),
        open(response_descriptor, "wb") as pipe,
    ):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(function(*arguments), pipe)
            pipe.flush()

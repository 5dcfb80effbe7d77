"""Raise an error in a forked process in which polars would deadlock."""

import functools
import multiprocessing
import os
import threading

import polars as pl

from fastcov.errors import InputError

_IMPORT_PROCESS_ID = os.getpid()
_PROBE_TIMEOUT_SECONDS = 3  # the probe query takes a millisecond


def require_live_threads() -> None:
    """Check that polars can run in this process.

    A fork copies polars's thread pool, if the parent had started it, but not the threads.

    Raises:
        InputError: If the process was forked and a trivial query times out.
    """
    is_forked_worker = multiprocessing.parent_process() and multiprocessing.get_start_method(True) == "fork"
    is_forked = is_forked_worker or os.getpid() != _IMPORT_PROCESS_ID
    if is_forked and not _probe_thread_pool(os.getpid()).is_set():
        raise InputError(
            "This process was forked from one that had used polars, which cannot work after a fork. Start "
            'workers with multiprocessing.get_context("spawn"), or use threads.'
        )


@functools.cache
def _probe_thread_pool(process_id: int) -> threading.Event:
    """Return an event that is set once a query completes. `process_id` is only the cache key."""
    completed = threading.Event()

    def run_query() -> None:
        rows = pl.scan_csv(b"a\n2\n1\n").collect()
        rows.join(rows, on="a").sort("a")
        completed.set()

    threading.Thread(target=run_query, daemon=True).start()
    completed.wait(_PROBE_TIMEOUT_SECONDS)
    return completed

"""One thread pool for all kernels. Unlike Numba's own, it survives callers' threads and forks."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is limited too)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

from fastcov.errors import InputError

# Below about this many array elements a task costs less than waking a thread for it.
_MIN_TASK_COST = 100_000


class _ProcessState:
    """State that a forked child must not inherit."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(max_workers=1024, thread_name_prefix="fastcov")
        self.lock = threading.Lock()
        self.blas_limit_count = 0
        self.saved_blas_threads: list[int] = []


_state = _ProcessState()
_thread_limit: ContextVar[int | None] = ContextVar("n_threads", default=None)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_state.__init__)  # type: ignore[misc]


def get_thread_count(n_threads: int | None = None) -> int:
    """Resolve a thread count.

    Args:
        n_threads: The requested count, if any.

    Returns:
        `n_threads`, or else the limit in force, or else the number of cores that this process may use.
    """
    n_threads = _thread_limit.get() if n_threads is None else n_threads
    if n_threads is None:
        return os.process_cpu_count() or 1
    if n_threads < 1:
        raise InputError(f"`n_threads` is {n_threads}. Give 1 or more, or leave it out to use all cores.")
    return n_threads


@functools.cache
def _find_blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(counts: list[int]) -> None:
    for library, n_threads in zip(_find_blas_libraries(), counts, strict=True):
        library.set_num_threads(n_threads)
    # Setting a limit makes this thread the only one that may, but the last holder to leave can be another.
    OpenBLASController.clear_controlling_thread()


class limit_blas_threads(contextlib.ContextDecorator):
    """Limit BLAS to one thread. More would compete with the pool, and make rounding depend on their number."""

    def __enter__(self) -> None:
        with _state.lock:
            if not _state.blas_limit_count:
                _state.saved_blas_threads = [library.get_num_threads() for library in _find_blas_libraries()]
                _set_blas_threads([1] * len(_state.saved_blas_threads))
            _state.blas_limit_count += 1

    def __exit__(self, *_: object) -> None:
        with _state.lock:
            _state.blas_limit_count -= 1
            if not _state.blas_limit_count:
                _set_blas_threads(_state.saved_blas_threads)


@contextlib.contextmanager
def limit_threads(n_threads: int | None) -> Iterator[None]:
    """Limit the parallelism of the caller's work within a `with` block. BLAS gets no threads of its own.

    Args:
        n_threads: The maximum number of threads, or None for the current limit.
    """
    token = _thread_limit.set(get_thread_count(n_threads))
    try:
        with limit_blas_threads():
            yield
    finally:
        _thread_limit.reset(token)


def parallel_map[Task, Result](
    work: Callable[[Task], Result], tasks: Sequence[Task], n_threads: int | None = None
) -> list[Result]:
    """Run tasks on the pool, in no fixed order. The calling thread is one of the workers.

    Args:
        work: A function of one task. If it calls BLAS, use `limit_threads` or `limit_blas_threads`.
        tasks: The tasks.
        n_threads: The maximum number of threads, or None for the current limit.

    Returns:
        The results, in the order of `tasks`.
    """
    if len(tasks) == 1 and n_threads is None:
        return [work(tasks[0])]
    pending = list(reversed(range(len(tasks))))
    results: dict[int, Result] = {}

    def run_pending_tasks() -> None:
        token = _thread_limit.set(1)  # parallel at one level only
        try:
            while True:
                try:
                    index = pending.pop()
                except IndexError:
                    return
                results[index] = work(tasks[index])
        finally:
            _thread_limit.reset(token)
            pending.clear()  # an error or an interrupt stops the other workers too

    futures = [
        _state.pool.submit(run_pending_tasks) for _ in range(min(get_thread_count(n_threads), len(tasks)) - 1)
    ]
    try:
        run_pending_tasks()
    finally:
        for future in futures:
            if not future.cancel():
                future.result()
    return [results[index] for index in range(len(tasks))]


def split_evenly(n_rows: int, min_rows: int, max_rows: int) -> list[slice]:
    """Split rows into blocks of nearly equal size. They do not depend on the thread count, so neither do results.

    Args:
        n_rows: The number of rows.
        min_rows: There is one block if halves would be smaller than this.
        max_rows: Otherwise there is an even number of blocks, none larger than this.

    Returns:
        A slice for each block.
    """
    if n_rows < 2 * max(min_rows, 1):
        return [slice(0, n_rows)]
    block_count = min(2 * -(-n_rows // (2 * max_rows)), n_rows)
    return [slice(n_rows * k // block_count, n_rows * (k + 1) // block_count) for k in range(block_count)]


def map_row_blocks[Result](
    work: Callable[[slice], Result],
    n_rows: int,
    row_cost: float,
    n_threads: int | None = None,
    min_rows: int = 1,
) -> list[Result]:
    """Run a function on blocks of rows in parallel.

    Args:
        work: A function of a slice of rows.
        n_rows: The number of rows.
        row_cost: The work for one row, in array elements.
        n_threads: The maximum number of threads, or None for the current limit.
        min_rows: The approximate minimum size of a block.

    Returns:
        The result for each block, in order.
    """
    if n_rows * row_cost < 2 * _MIN_TASK_COST and n_threads is None:
        return [work(slice(0, n_rows))]
    step = max(min_rows, int(_MIN_TASK_COST / (row_cost or 1)), 1)
    return parallel_map(work, split_evenly(n_rows, step, max(2 * step, -(-n_rows // 128))), n_threads)


def sum_row_blocks(
    work: Callable[[slice, np.ndarray], None], shape: tuple[int, ...], n_rows: int, row_cost: float
) -> np.ndarray:
    """Sum over blocks of rows in parallel.

    Args:
        work: Adds the contribution of a slice of rows to an array of zeros.
        shape: The shape of that array.
        n_rows: The number of rows.
        row_cost: The work for one row, in array elements.

    Returns:
        The sum of the arrays.
    """

    def sum_block(block: slice) -> np.ndarray:
        sums = np.zeros(shape)
        work(block, sums)
        return sums

    return functools.reduce(np.add, map_row_blocks(sum_block, n_rows, row_cost, min_rows=n_rows // 32))


def prefetch_items[Item](items: Iterator[Item]) -> Iterator[Item]:
    """Produce each item in a background thread while the caller processes the previous one.

    Args:
        items: An iterator that never yields None.

    Yields:
        The same items, in order.
    """
    with ThreadPoolExecutor(1) as executor:
        next_item = executor.submit(next, items, None)
        while (item := next_item.result()) is not None:
            next_item = executor.submit(next, items, None)
            yield item

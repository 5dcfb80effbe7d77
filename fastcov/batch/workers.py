"""Where tasks run: in this process, in a pool of processes, or on a Dask cluster."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from itertools import islice
from typing import Any

from polars.exceptions import PanicException

from fastcov.batch.process_pool import ProcessDied, ProcessPool
from fastcov.batch.provenance import compute_code_digest
from fastcov.batch.serialisation import pack_record
from fastcov.errors import InputError
from fastcov.kernels.parallel import limit_threads

Function = Callable[[Any], object]
Tasks = Iterable[tuple[str, Any]]
Outcome = tuple[str, bytes | str]  # a key with its packed result, or with the reason for its failure
Outcomes = Generator[Outcome]
_DEATH_MESSAGE = (
    "The process that ran it died, most likely for lack of memory. Give it more, or use fewer jobs."
)
_logger = logging.getLogger(__name__)


def attempt_task(function: Function, task: Any, code_digest: str) -> bytes | str:
    """Run one task on one thread, and return its packed result or an error message. Every executor calls this."""
    if code_digest != compute_code_digest():
        return "A worker has another copy of fastcov than the run. Install the same release everywhere."
    try:
        with limit_threads(1):
            return pack_record(function(task))
    except InputError as error:
        return str(error)
    except MemoryError:
        return "It ran out of memory. Give it more, or use fewer jobs or narrower loci."
    except (Exception, PanicException) as error:
        _logger.debug("A task failed.", exc_info=True)
        return f"{type(error).__name__}: {error}"


def run_serially(function: Function, tasks: Tasks) -> Outcomes:
    """Run the `tasks` in this process, in order."""
    return ((key, attempt_task(function, task, compute_code_digest())) for key, task in tasks)


def run_in_processes(function: Function, tasks: Tasks, jobs: int) -> Outcomes:
    """Run the `tasks` in `jobs` processes. One whose process dies is retried alone, with all the memory."""
    retries = []
    with ProcessPool(jobs) as pool:
        for key, task, future in _iterate_completed(pool, function, iter(tasks), lambda: 2 * jobs):
            if isinstance(future.exception(), ProcessDied):
                retries.append((key, task))
            else:
                yield key, future.result()
    with ProcessPool(1) as pool:
        for key, _, future in _iterate_completed(pool, function, iter(retries), lambda: 1):
            yield key, _DEATH_MESSAGE if isinstance(future.exception(), ProcessDied) else future.result()


def run_on_dask(function: Function, tasks: Tasks, address: str) -> Outcomes:
    """Run the `tasks` on the cluster at `address`. Dask retries a dead worker's tasks a limited number of times."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("`scheduler` needs Dask: pip install 'fastcov-gwas[cluster]'") from None
    remedy = "Check that `dask scheduler` runs there, then run the same command again."
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address} ({error}). {remedy}") from None

    def get_queue_length() -> int:
        return 16 + 3 * sum(client.nthreads().values())  # workers may join at any time

    with client:
        if not client.nthreads():
            _logger.info("The scheduler has no workers yet. Waiting for some.")
        try:
            for key, _, future in _iterate_completed(
                client.get_executor(pure=False), function, iter(tasks), get_queue_length
            ):
                yield key, _DEATH_MESSAGE if isinstance(future.exception(), KilledWorker) else future.result()
        except (CancelledError, OSError, RuntimeError) as error:
            raise InputError(f"Lost the Dask scheduler at {address}. {remedy}") from error


def _iterate_completed(
    executor: Executor,
    function: Function,
    tasks: Iterator[tuple[str, Any]],
    get_queue_length: Callable[[], int],
) -> Iterator[tuple[str, Any, Future]]:
    """Only `get_queue_length()` tasks are made and sent at a time, so memory does not grow with their number."""
    in_flight: dict[Future, tuple[str, Any]] = {}
    while True:
        for key, task in islice(tasks, max(get_queue_length() - len(in_flight), 0)):
            in_flight[executor.submit(attempt_task, function, task, compute_code_digest())] = key, task
        if not in_flight:
            return
        for future in wait(in_flight, timeout=5, return_when=FIRST_COMPLETED).done:
            yield *in_flight.pop(future), future

"""Run keyed tasks to the end, however often the run is stopped and wherever the work is done."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping

from fastcov.batch import workers
from fastcov.batch.store import Manifest, Store
from fastcov.data.validation import validate_count
from fastcov.errors import InputError
from fastcov.kernels.parallel import get_thread_count

Shard = str | tuple[int, int] | None


def run_tasks[Task](
    directory: str | os.PathLike[str],
    manifest: Manifest,
    tasks: Mapping[str, Task],
    function: Callable[[Task], object],
    *,
    jobs: int | None = None,
    shard: Shard = None,
    scheduler: str | None = None,
    label: str = "Tasks",
) -> Store:
    """Call `function` on each task that has no result in `directory`, and store each result as it arrives.

    Args:
        directory: New, empty, or from an earlier call. Several calls may share it at once.
        manifest: JSON values that fix the results: inputs, settings, seed. A folder made for another
            manifest, or for other keys, is refused.
        tasks: Picklable tasks by key. A task is looked up only when it is due, so the mapping may be lazy.
        function: Picklable. It runs on one thread, and returns a record that `pack_record` can store.
            An exception fails that task alone, and the next call tries it again.
        jobs: The number of processes. The default is one for each core; 1 runs in this process.
        shard: "I/N" or (I, N), counted from 1, runs every N-th task from the I-th.
        scheduler: The address of a Dask scheduler to run on. Its workers need no access to `directory`.
        label: What the progress bar says. It is drawn only on a terminal.

    Returns:
        The store. See its `read_record`, `read_failures`, and `list_pending_keys` for other shards' keys.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     store = run_tasks(directory, {"power": 2}, {"a": 3, "b": 4}, lambda x: {"square": x**2}, jobs=1)
    ...     [store.read_record(key, dict[str, int]) for key in store.keys]
    [{'square': 9}, {'square': 16}]
    """
    shard_slice, jobs = validate_parallelism(jobs, shard, scheduler)
    store = Store.claim_directory(directory, manifest, list(tasks))
    shard_keys = store.keys[shard_slice]
    finished = set(store.list_finished_keys())
    pending = [key for key in shard_keys if key not in finished]
    if not pending:
        return store
    pairs = ((key, tasks[key]) for key in pending)
    if scheduler:
        outcomes = workers.run_on_dask(function, pairs, scheduler)
    elif min(jobs, len(pending)) == 1:
        outcomes = workers.run_serially(function, pairs)
    else:
        outcomes = workers.run_in_processes(function, pairs, min(jobs, len(pending)))
    with (
        _show_progress(label, len(shard_keys) - len(pending), len(shard_keys)) as advance,
        contextlib.closing(outcomes),
    ):
        for key, outcome in outcomes:
            store.save_outcome(key, outcome)
            advance()
    return store


def validate_parallelism(jobs: int | None, shard: Shard, scheduler: str | None) -> tuple[slice, int]:
    """Validate the options that share out the work.

    Args:
        jobs: The number of processes, or None for one for each core.
        shard: This call's share of the tasks, or None for all.
        scheduler: The address of a Dask scheduler, if one is used.

    Returns:
        The shard's slice of the tasks, and the number of processes.

    >>> validate_parallelism(4, "2/3", None)
    (slice(1, None, 3), 4)
    """
    if jobs is not None and scheduler:
        raise InputError("`jobs` is for this machine, and `scheduler` for a cluster. Give one of them.")
    text = "1/1" if shard is None else shard if isinstance(shard, str) else "/".join(map(str, shard))
    match = re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"`shard` is {text!r}. Give I/N with I from 1 to N, such as 1/20.")
    return slice(int(match[1]) - 1, None, int(match[2])), (
        get_thread_count() if jobs is None else validate_count("`jobs`", jobs)
    )


@contextlib.contextmanager
def _show_progress(label: str, finished_count: int, total: int) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich import console, progress

    columns = (label, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    terminal = console.Console(stderr=True)
    with progress.Progress(*columns, "left", console=terminal, speed_estimate_period=600) as bar:
        task = bar.add_task(label, total=total, completed=finished_count)
        yield lambda: bar.advance(task)

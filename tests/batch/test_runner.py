"""Running keyed tasks into a store."""

import json
import os
import pty
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

from fastcov import InputError
from fastcov.batch.runner import run_tasks
from fastcov.batch.store import FORMAT, Store

TASKS = {name: index for index, name in enumerate(["b", "../a", "B", "é\n", "z"])}


def compute_square(x):
    return {"square": x**2}


@dataclass
class MixedRecord:
    array: np.ndarray
    table: pl.DataFrame
    values: list[int]


def test_records_are_stored_by_key_without_pickle(tmp_path):
    store = run_tasks(
        tmp_path, {}, TASKS, lambda x: MixedRecord(np.arange(x), pl.DataFrame({"x": [x]}), [x]), jobs=1
    )
    assert store.list_finished_keys() == list(TASKS)
    for key, x in TASKS.items():
        record = store.read_record(key, MixedRecord)
        assert (record.array.tolist(), record.table.item(), record.values) == (list(range(x)), x, [x])
    with zipfile.ZipFile(tmp_path / "parts/000002.zip") as archive:
        assert sorted(archive.namelist()) == ["0.npy", "1.arrows", "values.json"]


def test_only_failed_tasks_are_run_again(tmp_path):
    store = run_tasks(tmp_path, {}, TASKS, lambda x: {"inverse": 1 / x}, jobs=1)
    assert store.read_failures() == {"b": "ZeroDivisionError: division by zero"}
    attempted = []
    store = run_tasks(tmp_path, {}, TASKS, lambda x: attempted.append(x) or {}, jobs=1)
    assert (attempted, store.read_failures(), store.list_finished_keys()) == ([0], {}, list(TASKS))


def test_process_death_fails_only_that_task(tmp_path):
    store = run_tasks(tmp_path, {}, {"a": 1, "b": 0, "c": 2}, lambda x: {"x": x or os._exit(1)}, jobs=2)
    assert store.list_finished_keys() == ["a", "c"]
    assert "died" in store.read_failures()["b"]


def test_shards_partition_the_tasks(tmp_path):
    shard_keys = [
        run_tasks(tmp_path / str(i), {}, TASKS, compute_square, jobs=1, shard=(i, 3)).list_finished_keys()
        for i in (1, 2, 3)
    ]
    assert sorted(key for keys in shard_keys for key in keys) == sorted(TASKS)


@pytest.mark.parametrize("shard", ["0/3", "4/3", "3", "a/b"])
def test_invalid_shard_is_rejected_before_any_write(tmp_path, shard):
    with pytest.raises(InputError, match="from 1 to N"):
        run_tasks(tmp_path / "out", {}, TASKS, compute_square, shard=shard)
    assert not (tmp_path / "out").exists()


def test_exactly_one_of_concurrent_manifests_claims_a_directory(tmp_path):
    def claim_directory(directory, seed):
        try:
            return Store.claim_directory(directory, {"seed": seed}, ["a"]).manifest["seed"] == seed
        except InputError as error:
            return str(error)

    with ThreadPoolExecutor(6) as pool:
        for attempt in range(20):
            outcomes = list(pool.map(claim_directory, [tmp_path / str(attempt)] * 6, range(6)))
            assert outcomes.count(True) == 1
            assert sum("seed was" in str(outcome) for outcome in outcomes) == 5
            assert os.listdir(tmp_path / str(attempt)) == ["parts"]


def test_errors_name_other_keys_later_format_and_corruption(tmp_path):
    store = run_tasks(tmp_path, {}, TASKS, compute_square, jobs=1)
    with pytest.raises(InputError, match="its tasks differ"):
        run_tasks(tmp_path, {}, {"other": 1}, compute_square, jobs=1)
    (tmp_path / "parts/000001.zip").write_bytes(b"PK")
    with pytest.raises(InputError, match=r"000001\.zip is damaged"):
        store.read_record("b", dict[str, int])
    manifest = tmp_path / "parts/manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": FORMAT + 1}))
    with pytest.raises(InputError, match="Upgrade"):
        Store(tmp_path)


def test_progress_is_drawn_on_a_terminal_only(tmp_path, capfd):
    run_tasks(tmp_path / "quiet", {}, TASKS, compute_square, jobs=1)
    assert capfd.readouterr() == ("", "")
    controller, terminal = pty.openpty()
    script = "from fastcov.batch.runner import run_tasks as r; r('out', {}, {'a': {}, 'b': {}}, dict, jobs=1)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, stderr=terminal, check=True, timeout=60)
    os.close(terminal)
    output = os.read(controller, 65536).decode()
    os.close(controller)
    assert "2/2" in output
    assert "left" in output

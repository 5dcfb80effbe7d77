"""Interrupted runs terminate, and a corrupt or foreign part is never read as a result."""

import os
import shutil
import signal
import subprocess
import sys
import time
import warnings
from dataclasses import dataclass

import numpy as np
import pytest
from simulated_gwas import list_finished_parts, read_outputs

import fastcov as fc
from fastcov.batch import provenance, tasks
from fastcov.batch.runner import run_tasks
from fastcov.batch.store import Store


@dataclass
class ArrayRecord:
    x: int
    y: np.ndarray


def run_process(*arguments, **options):
    return subprocess.run([*map(str, arguments)], capture_output=True, timeout=120, **options)


def test_two_jobs_need_no_other_program_and_no_psutil(tmp_path):
    script = (
        "import sys; sys.modules['psutil'] = None; from fastcov.batch.runner import run_tasks; "
        "print(run_tasks('out', {}, {'a': 1, 'b': 2}, lambda x: {'x': print(x)}, jobs=2).list_finished_keys())"
    )
    process = run_process(sys.executable, "-c", script, cwd=tmp_path, env=os.environ | {"PATH": ""})
    printed = sorted(process.stderr.decode().replace("\n", ""))  # the workers' lines can interleave
    assert (process.returncode, process.stdout, printed) == (0, b"['a', 'b']\n", ["1", "2"])


def test_interrupt_kills_workers_and_preserves_process_state(tmp_path, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Store, "save_outcome", raise_interrupt)
    initial_state = list(warnings.filters), dict(os.environ), signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        run_tasks(tmp_path, {}, {"a": 0, "b": 3600, "c": 3600}, lambda x: {"x": time.sleep(x)}, jobs=2)
    assert (warnings.filters, dict(os.environ), signal.getsignal(signal.SIGINT)) == initial_state


def test_ctrl_c_during_a_run(gwas, tmp_path):
    process = gwas.start_process(tmp_path, "--jobs", 2)
    while process.poll() is None and len(list_finished_parts(tmp_path)) < 3:
        time.sleep(0.002)
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=60)[1]  # workers hold the pipe, so this also shows that they ended
    assert (process.returncode, errors.splitlines()[1:]) == (-signal.SIGINT, ["fastcov: stopped."])


def test_modified_panel_fails_later_loci_and_restored_panel_resumes(small, tmp_path, monkeypatch):
    reference_run = small.run(tmp_path / "whole")
    original = small.panel.read_bytes()
    run_locus_task = tasks.run_locus_task

    def modify_panel_and_run(task):
        small.panel.write_bytes(original[:3] + original[:2:-1])
        return run_locus_task(task)

    with monkeypatch.context() as patch:
        patch.setattr(tasks, "run_locus_task", modify_panel_and_run)
        failures = small.run(tmp_path / "out").failures
    assert len(failures) >= 2
    assert all("changed after the panel was opened" in reason for reason in failures.values())
    small.panel.write_bytes(original)
    assert read_outputs(small.run(tmp_path / "out").folder) == read_outputs(reference_run.folder)


def test_part_of_another_locus_or_run_is_rejected(small, tmp_path):
    parts, foreign_parts = (
        list_finished_parts(small.run(tmp_path / name, rng=seed).folder) for seed, name in enumerate("ab")
    )
    for foreign_part in (parts[2], foreign_parts[1]):
        shutil.copy(foreign_part, parts[1])
        with pytest.raises(fc.InputError, match=r"000002\.zip is damaged.*not the result of 1:"):
            fc.batch.merge(tmp_path / "a")


def test_corrupt_byte_never_changes_a_record(tmp_path):
    store = run_tasks(
        tmp_path, {"code": ""}, {"a": 1}, lambda x: ArrayRecord(x, fc.demo_locus().z[:3]), jobs=1
    )
    (part,) = list_finished_parts(tmp_path)
    expected = repr(store.read_record("a", ArrayRecord))
    rejected_count = 0
    content = part.read_bytes()
    for offset in range(len(content)):
        part.write_bytes(content[:offset] + bytes([content[offset] ^ 0x41]) + content[offset + 1 :])
        try:
            assert repr(store.read_record("a", ArrayRecord)) == expected
        except fc.InputError:
            rejected_count += 1
    assert rejected_count > len(content) / 2


def test_directory_with_another_code_digest_is_not_resumed(small, tmp_path, monkeypatch):
    small.run(tmp_path / "out", shard="1/2")
    monkeypatch.setattr(provenance, "compute_code_digest", lambda: "0" * 64)
    with pytest.raises(fc.InputError, match="code changed"):
        small.run(tmp_path / "out", shard="2/2")

"""The outputs of a run are byte-identical for any sharding, interruption or executor."""

import contextlib
import json
import random
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from simulated_gwas import list_finished_parts, read_outputs

import fastcov as fc
from fastcov.cli import main


def wait_until(condition, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def wait_for_success(process):
    _, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    return errors


def test_two_jobs(gwas, reference, tmp_path):
    errors = wait_for_success(gwas.start_process(tmp_path, "--jobs", 2))
    assert read_outputs(tmp_path) == read_outputs(reference.folder)
    assert len(errors.splitlines()) <= 2


def test_three_shards_in_separate_directories(gwas, reference, tmp_path):
    shards = [gwas.run(tmp_path / str(i), shard=f"{i}/3") for i in (1, 2, 3)]
    assert [shard.n_loci for shard in shards] == [15] * 3
    with pytest.raises(SystemExit) as exit_info:
        main(["merge", *(str(shard.folder) for shard in shards), "--out", str(tmp_path / "all")])
    assert not exit_info.value.code
    assert read_outputs(tmp_path / "all") == read_outputs(reference.folder)


def test_three_concurrent_shards_in_one_directory(gwas, reference, tmp_path):
    for process in [gwas.start_process(tmp_path, "--jobs", 1, "--shard", f"{i}/3") for i in (1, 2, 3)]:
        wait_for_success(process)
    assert read_outputs(fc.batch.merge(tmp_path).folder) == read_outputs(reference.folder)


def test_two_concurrent_runs_in_one_directory(gwas, reference, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(gwas.run, [tmp_path] * 2))
    assert read_outputs(tmp_path) == read_outputs(reference.folder)
    assert not list(tmp_path.glob("*edited*"))


def test_run_resumes_after_20_random_kills(gwas, reference, tmp_path):
    """Kills are timed by the run's progress, so that they interrupt its work on any machine."""
    rng = random.Random(0)
    out = tmp_path / "out"
    part_counts = []
    while len(part_counts) < 20:
        before = {path: path.read_bytes() for path in list_finished_parts(out)}
        tables_due = len(before) == 46 or len(part_counts) >= 17
        process = gwas.start_process(out, "--jobs", 2 if len(part_counts) == 5 else 1)
        stage = rng.choice(["variants.tsv", "signals.tsv"])
        if tables_due:
            for name in ("variants.tsv", "signals.tsv", "run.json"):
                (out / name).unlink(missing_ok=True)
            wait_until((out / stage).exists)
        else:
            wait_until(lambda count=len(before): len(list_finished_parts(out)) > count)  # noqa: B008
        time.sleep(rng.uniform(0, 0.005 if tables_due else 0.03))
        process.kill()
        process.communicate(timeout=60)  # workers hold the pipes, so this also shows that they ended
        assert process.returncode == -signal.SIGKILL
        assert all(path.read_bytes() == content for path, content in before.items())
        part_counts.append(len(list_finished_parts(out)))
    assert len(set(part_counts)) >= 8
    assert read_outputs(gwas.run(out).folder) == read_outputs(reference.folder)
    assert not list(out.glob("*edited*"))


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address and two workers, all on the loopback interface and without dashboards."""
    distributed = pytest.importorskip("distributed")
    options = ["--host", "127.0.0.1", "--no-dashboard"]
    scheduler_file = tmp_path / "scheduler.json"
    options += ["--dashboard-address", "127.0.0.1:0"]  # health routes are served even without a dashboard
    with contextlib.ExitStack() as stack:

        def start_dask(*arguments):
            argv = [sys.executable, "-m", "dask", *map(str, arguments), *options]
            process = stack.enter_context(subprocess.Popen(argv, stderr=subprocess.DEVNULL, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        scheduler = start_dask("scheduler", "--port", 0, "--scheduler-file", scheduler_file)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().rstrip().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        workers = [start_dask("worker", address, "--nthreads", 1, "--no-nanny") for _ in range(2)]
        with distributed.Client(address, timeout=30, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, scheduler, workers


def test_dask_run_with_worker_and_scheduler_failures(gwas, reference, cluster, tmp_path):
    address, scheduler, workers = cluster

    def kill_during_run(target_process, out):
        process = gwas.start_process(out, "--scheduler", address)
        try:
            wait_until(lambda: len(list_finished_parts(out)) >= 8)
            target_process.kill()
            assert len(list_finished_parts(out)) < 40
            return process.communicate(timeout=90)[1], process.returncode
        finally:
            process.kill()

    wait_for_success(gwas.start_process(tmp_path / "whole", "--scheduler", address))
    assert read_outputs(tmp_path / "whole") == read_outputs(reference.folder)
    errors, exit_code = kill_during_run(workers[0], tmp_path / "worker")
    assert exit_code == 0, errors
    assert read_outputs(tmp_path / "worker") == read_outputs(reference.folder)
    errors, exit_code = kill_during_run(scheduler, tmp_path / "scheduler")
    assert (exit_code, "Lost the Dask scheduler" in errors) == (1, True), errors
    assert read_outputs(gwas.run(tmp_path / "scheduler").folder) == read_outputs(reference.folder)


def test_unreachable_scheduler(small, tmp_path):
    dask = pytest.importorskip("dask")
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(fc.InputError, match="Cannot reach a Dask scheduler"):
            small.run(tmp_path / "out", jobs=None, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def run_in_mount_namespace(script):
    """Run a shell script whose mounts no other process sees. File modes would not stop root."""
    unshare = ["unshare", "--mount", "--map-root-user", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare and mount namespaces")
    return subprocess.run([*unshare, script], capture_output=True, text=True, timeout=120)


def build_shell_command(gwas, out):
    return shlex.join([sys.executable, "-m", "fastcov", *gwas.build_arguments(out, "--jobs", 1)])


@pytest.mark.parametrize("stage", ["loci", "tables"])
def test_full_disk(gwas, reference, tmp_path, stage):
    disk = tmp_path / "disk"
    disk_copy = tmp_path / "rescued"
    disk.mkdir()
    required_bytes = sum(
        -(-path.stat().st_size // 4096) * 4096 for path in (reference.folder / "parts").iterdir()
    )
    size = required_bytes // 3 if stage == "loci" else required_bytes + 65536
    process = run_in_mount_namespace(
        f"mount -t tmpfs -o size={size} none {disk} && "
        f"{build_shell_command(gwas, disk)}; echo $?; cp -a {disk} {disk_copy}"
    )
    assert process.stdout == "1\n"
    assert f"error: Cannot write to {disk}: No space left on device" in process.stderr
    assert "Traceback" not in process.stderr
    modification_times = {path: path.stat().st_mtime_ns for path in list_finished_parts(disk_copy)}
    assert 10 < len(modification_times) < 20 if stage == "loci" else len(modification_times) == 46
    assert not [*disk_copy.glob("*.tsv"), *disk_copy.rglob(".draft*")]
    assert read_outputs(gwas.run(disk_copy).folder) == read_outputs(reference.folder)
    assert all(path.stat().st_mtime_ns == timestamp for path, timestamp in modification_times.items())


def test_read_only_directory(gwas, reference, tmp_path):
    gwas.run(tmp_path / "out", shard="1/2")
    finished_parts = list_finished_parts(tmp_path / "out")
    remount_command = f"mount --bind {tmp_path} {tmp_path} && mount -o remount,bind,ro {tmp_path}"
    runs = (f"{build_shell_command(gwas, tmp_path / name)}; echo $?" for name in ("out", "new"))
    process = run_in_mount_namespace(f"{remount_command} && {'; '.join(runs)}")
    assert process.stdout == "1\n1\n"
    assert process.stderr.count("Read-only file system. Finished results are safe") == 2
    assert list_finished_parts(tmp_path / "out") == finished_parts
    assert read_outputs(gwas.run(tmp_path / "out").folder) == read_outputs(reference.folder)

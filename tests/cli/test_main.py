"""The entry point: signals, standard streams and error messages."""

import os
import signal
import subprocess
import sys

import pytest
from simulated_gwas import read_outputs

import fastcov as fc
from fastcov.cli import main

FASTCOV = [sys.executable, "-m", "fastcov"]


def run_process(*arguments, **options):
    return subprocess.run([*map(str, arguments)], capture_output=True, timeout=120, **options)


def test_ctrl_c_while_the_libraries_load():
    script = (
        "import os, sys; from fastcov.__main__ import main; "
        "sys.addaudithook(lambda _, what: what[:1] == ('cyclopts',) and os.kill(os.getpid(), 2)); main()"
    )
    process = run_process(sys.executable, "-c", script, "demo")
    assert (process.returncode, process.stderr) == (-signal.SIGINT, b"fastcov: stopped.\n")


def test_run_from_standard_input(small, tmp_path):
    arguments = small.build_arguments(tmp_path / "piped", "--jobs", 1)
    process = run_process(*FASTCOV, "run", "-", *arguments[2:], input=small.path.read_bytes())
    assert process.returncode == 0, process.stderr
    assert (
        read_outputs(tmp_path / "piped")["signals.tsv"]
        == read_outputs(small.run(tmp_path / "file").folder)["signals.tsv"]
    )


def test_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run([*FASTCOV, "--help"], stdout=writer, stderr=subprocess.PIPE, timeout=120)
    os.close(writer)
    assert (process.returncode, process.stderr) == (141, b"")


def test_ascii_terminal_and_a_locus_from_standard_input(small):
    text = small.table[:60].with_columns(id="é" + small.table["id"][:60]).write_csv().encode()
    process = run_process(
        *FASTCOV,
        "locus",
        "-",
        "--panel",
        small.panel,
        input=text,
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
    )
    assert (process.returncode, process.stderr, b"\\xe9rs" in process.stdout) == (0, b"", True)


@pytest.mark.parametrize(
    ("error", "expected"), [(MemoryError(), "not enough memory"), (fc.InputError("a\x1b[2J"), r"a\x1b[2J")]
)
def test_errors_are_one_printable_line(monkeypatch, capsys, error, expected):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr("fastcov.pipeline.files.open_ld_source", raise_error)
    with pytest.raises(SystemExit, match="1"):
        main(["locus", "s.tsv", "--ld", "ld.txt"])
    assert expected in capsys.readouterr().err

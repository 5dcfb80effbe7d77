"""The default method imports nothing of `fastcov.research`."""

import subprocess
import sys

import pytest

REPORT_IMPORTS = """
import atexit, sys
atexit.register(lambda: print(any(name.startswith("fastcov.research") for name in sys.modules)))
"""
METHODS = pytest.mark.parametrize(("method", "expected"), [("selection", "False"), ("published", "True")])


def check_research_import(script, *arguments):
    command = [sys.executable, "-c", REPORT_IMPORTS + script, *map(str, arguments)]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return process.stdout.splitlines()[-1]


@METHODS
def test_finemap_signals(method, expected):
    script = "import fastcov as fc; fc.finemap_signals(fc.demo_locus(), method=sys.argv[1]).to_dict()"
    assert check_research_import(script, method) == expected


@pytest.mark.parametrize("arguments", ["locus --region 1:1-20000000", "run --jobs 1"])
def test_commands(small, tmp_path, arguments):
    name, *options = arguments.split()
    options += ["--panel", small.panel, "--out", tmp_path / "out"]
    script = "from fastcov.__main__ import main; main()"
    assert check_research_import(script, name, small.path, *options) == "False"
    assert (tmp_path / "out/report.html").is_file()

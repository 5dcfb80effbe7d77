"""Running the docs' R code as a user would."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

RECIPES_PATH = Path(__file__).resolve().parents[2] / "docs/other-tools.md"
_MISSING_PACKAGE_STATUS = 77


def find_r_recipe(substring):
    """Return the only R code block of the docs that contains `substring`."""
    blocks = re.findall(r"^```r\n(.*?)^```", RECIPES_PATH.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    (recipe,) = [block for block in blocks if substring in block]
    return recipe


def run_r(package, script, directory):
    """Run `script` in `directory`, or skip the test if R or `package` is missing."""
    if not shutil.which("Rscript"):
        pytest.skip(f"needs Rscript, with {package}")
    guard = f'if (!requireNamespace("{package}")) quit(status = {_MISSING_PACKAGE_STATUS})'
    (directory / "script.R").write_text(f"{guard}\n{script}")
    process = subprocess.run(["Rscript", "script.R"], cwd=directory, capture_output=True, text=True)
    if process.returncode == _MISSING_PACKAGE_STATUS:
        pytest.skip(f"needs {package} in R")
    assert not process.returncode, process.stderr

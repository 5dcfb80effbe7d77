"""Run the R implementations that the benchmarks compare with."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np


def has_r_package(name):
    command = ["Rscript", "-e", f"library({name})"]
    return bool(shutil.which("Rscript")) and subprocess.run(command, capture_output=True).returncode == 0


def run_mgcv(function_name, **tables):
    """Call `function_name` of mgcv.R on the arrays `tables`, and return the numbers that it prints."""
    with tempfile.TemporaryDirectory() as directory:
        for name, values in tables.items():
            np.savetxt(Path(directory, name), np.atleast_1d(values))
        command = ["Rscript", Path(__file__).with_name("mgcv.R"), function_name, directory]
        return np.array(subprocess.check_output(command, text=True).split(), dtype=float)

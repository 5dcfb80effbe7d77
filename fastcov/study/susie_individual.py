"""Run `susie` on individual data."""

import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fastcov.study.signals import ProgramOutput

_FIT_SCRIPT = """
values <- file(commandArgs(TRUE)[1], "rb")
while (length(shape <- readBin(values, "double", 2, size = 4))) {
  y <- readBin(values, "double", shape[1], size = 4)
  X <- matrix(readBin(values, "double", prod(shape), size = 4), shape[1])
  fit <- suppressMessages(suppressWarnings(susieR::susie(X, y)))
  cat("fit", paste(signif(fit$pip, 6), collapse = ","), vapply(fit$sets$cs, paste, "", collapse = ","), "\\n")
}
"""


def run_susie(regressions: Iterable[tuple[np.ndarray, np.ndarray]]) -> list[ProgramOutput]:
    """Fit each phenotype with SuSiE's defaults, in one R process.

    Args:
        regressions: Pairs of samples × variants and a phenotype, both with the covariates projected out.

    Returns:
        The 95% sets and the PIPs of each pair.
    """
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "values")
        with path.open("wb") as file:
            for genotypes, phenotype in regressions:
                np.concatenate([genotypes.shape, phenotype, genotypes.ravel("F")], dtype=np.float32).tofile(
                    file
                )
        process = subprocess.run(
            ["Rscript", "-e", _FIT_SCRIPT, path], capture_output=True, text=True, check=True
        )
    rows = [line.split()[1:] for line in process.stdout.splitlines() if line.startswith("fit ")]
    return [
        ProgramOutput(
            [(np.array(members.split(","), int) - 1, None) for members in set_texts],
            np.array(pip_text.split(","), float),
        )
        for pip_text, *set_texts in rows
    ]

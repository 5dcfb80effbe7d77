"""Run `coloc.bf_bf`, where R has coloc 5 or later."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

_VERSION_CHECK_SCRIPT = 'quit(status = packageVersion("coloc") < "5")'
_TEST_SCRIPT = """
arguments <- commandArgs(TRUE)
values <- file(arguments[1], "rb")
read_factors <- function(shape) {
  factors <- matrix(readBin(values, "double", prod(shape)), shape[1], byrow = TRUE)
  colnames(factors) <- paste0("variant", seq_len(shape[2]))
  factors[, !is.na(factors[1, ]), drop = FALSE]
}
invisible(loadNamespace("coloc"))
while (length(shape <- readBin(values, "double", 2))) {
  first <- read_factors(shape)
  second <- read_factors(readBin(values, "double", 2))
  start <- Sys.time()
  result <- suppressWarnings(coloc::coloc.bf_bf(first, second, p12 = as.numeric(arguments[2])))
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  rows <- as.data.frame(result$summary)[c("idx1", "idx2", paste0("PP.H", 0:4, ".abf"))]
  cat("test", seconds, sub("NA", "nan", sprintf("%.17g", t(rows))), "\\n")
}
"""


class ColocTest(NamedTuple):
    """The output of one `coloc.bf_bf` call.

    Attributes:
        hypotheses: The first trait's signals × the second's × H0 to H4, with NaN for a pair that coloc dropped.
        seconds: The elapsed time of the call.
    """

    hypotheses: np.ndarray
    seconds: float


@cache
def has_coloc() -> bool:
    """Whether `Rscript` is on the path, with a coloc that has `coloc.bf_bf`."""
    if not shutil.which("Rscript"):
        return False
    return not subprocess.run(["Rscript", "-e", _VERSION_CHECK_SCRIPT], capture_output=True).returncode


def run_bf_bf(pairs: Sequence[tuple[np.ndarray, np.ndarray]], p12: float = 5e-6) -> list[ColocTest]:
    """Test pairs of traits with coloc's defaults.

    Args:
        pairs: Two traits' log Bayes factors, as signals × variants, with NaN for a variant that the trait lacks. Each
            trait has at least one signal, and the two have a variant in common.
        p12: The prior probability that a variant is a cause of both.

    Returns:
        The test of each pair.
    """
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "values")
        path.write_bytes(
            b"".join(np.append(trait.shape, trait).tobytes() for pair in pairs for trait in pair)
        )
        process = subprocess.run(
            ["Rscript", "-e", _TEST_SCRIPT, path, str(p12)], capture_output=True, text=True, check=True
        )
    lines = [line.split()[1:] for line in process.stdout.splitlines() if line.startswith("test ")]
    tests = []
    for (first, second), (seconds, *values) in zip(pairs, lines, strict=True):
        rows = np.array(values, float).reshape(-1, 7)
        hypotheses = np.full((len(first), len(second), 5), np.nan)
        hypotheses[*(rows[:, :2].astype(int) - 1).T] = rows[:, 2:]
        tests.append(ColocTest(hypotheses, float(seconds)))
    return tests

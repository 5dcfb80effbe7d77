"""Run `susie_rss`, where R has susieR 0.16 or later."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

_VERSION_CHECK_SCRIPT = 'quit(status = packageVersion("susieR") < "0.16")'
_FIT_SCRIPT = """
arguments <- commandArgs(TRUE)
sizes <- as.numeric(arguments[-1])
values <- file(arguments[1], "rb")
R <- matrix(readBin(values, "double", sizes[1]^2), sizes[1])
correction <- if (sizes[3] > 0) list(R_finite = sizes[3], R_mismatch = "eb")
factors <- file(paste0(arguments[1], ".lbf"), "wb")
invisible(loadNamespace("susieR"))
while (length(z <- readBin(values, "double", sizes[1]))) {
  call <- function() do.call(susieR::susie_rss, c(list(z = z, R = R, n = sizes[2]), correction))
  seconds <- system.time(fit <- try(suppressMessages(suppressWarnings(call())), silent = TRUE))[["elapsed"]]
  sets <- if (inherits(fit, "try-error")) list() else fit$sets$cs
  pip <- if (inherits(fit, "try-error")) 0 * z else fit$pip
  for (effect in if (length(sets)) fit$sets$cs_index) writeBin(as.double(fit$lbf_variable[effect, ]), factors)
  cat("fit", seconds, paste(signif(pip, 6), collapse = ","), vapply(sets, paste, "", collapse = ","), "\\n")
}
close(factors)
"""


@dataclass(frozen=True)
class SusieFit:
    """The output of one `susie_rss` call.

    Attributes:
        sets: The 95% credible sets, as variant indices. A call that fails has none.
        pip: The PIP of each variant.
        seconds: The elapsed time of the call.
        log_bayes_factors: Sets × variants, with NaN for a variant that was not fitted.
    """

    sets: list[np.ndarray]
    pip: np.ndarray
    seconds: float
    log_bayes_factors: np.ndarray


@cache
def has_susie() -> bool:
    """Whether `Rscript` is on the path, with a susieR that can correct for a reference panel."""
    if not shutil.which("Rscript"):
        return False
    return not subprocess.run(["Rscript", "-e", _VERSION_CHECK_SCRIPT], capture_output=True).returncode


def run_susie_rss(z: np.ndarray, genotypes: np.ndarray, n: int, corrected: bool) -> list[SusieFit]:
    """Fit each row of `z` with SuSiE's defaults.

    Args:
        z: The z-scores, as loci × variants.
        genotypes: The LD panel, as samples × variants. Monomorphic variants are excluded from the fit.
        n: The study's sample size.
        corrected: Whether to apply SuSiE's correction for a reference panel.

    Returns:
        The fit of each locus.
    """
    polymorphic = np.flatnonzero(np.ptp(genotypes, axis=0) > 0)
    ld = np.corrcoef(genotypes[:, polymorphic].T)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "values")
        np.vstack([(ld + ld.T) / 2, z[:, polymorphic]]).tofile(path)
        sizes = map(str, [len(polymorphic), n, len(genotypes) if corrected else 0])
        process = subprocess.run(
            ["Rscript", "-e", _FIT_SCRIPT, path, *sizes], capture_output=True, text=True, check=True
        )
        set_factors = iter(np.fromfile(path.with_suffix(".lbf")).reshape(-1, len(polymorphic)))
    rows = [line.split()[1:] for line in process.stdout.splitlines() if line.startswith("fit ")]
    fits = []
    for seconds, pip_text, *set_texts in rows:
        pip = np.zeros(genotypes.shape[1])
        pip[polymorphic] = np.array(pip_text.split(","), float)
        sets = [polymorphic[np.array(members.split(","), int) - 1] for members in set_texts]
        log_bayes_factors = np.full((len(sets), len(pip)), np.nan)
        for row in log_bayes_factors:
            row[polymorphic] = next(set_factors)
        fits.append(SusieFit(sets, pip, float(seconds), log_bayes_factors))
    return fits

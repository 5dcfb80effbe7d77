"""`fastcov export`."""

import sys
from pathlib import Path
from typing import Literal

from fastcov.errors import InputError


def export(
    run: Path,
    /,
    *,
    to: Literal["coloc", "studylocus", "vcf", "bed"],
    out: Path | None = None,
    study_id: str | None = None,
) -> None:
    """Convert a run's results for coloc, Open Targets, VEP or a genome browser.

    Args:
        run: The folder of `fastcov run` or `fastcov locus --out`.
        to: coloc is each signal's log Bayes factors, for coloc.bf_bf. studylocus is Parquet in the schema of
            Open Targets. vcf and bed list the members of the corrected sets.
        out: A new file to write. Default: standard output.
        study_id: The study's name in StudyLocus. Default: the name of its file.
    """
    from fastcov.batch.export import export_run

    if to == "studylocus" and out is None:
        raise InputError("StudyLocus is Parquet, which is not text. Give --out a file, such as sets.parquet.")
    content = export_run(run, to, out, study_id=study_id)
    if out is None:
        sys.stdout.buffer.write(content)

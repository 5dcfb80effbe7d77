"""A finished run, in the formats that other programs read."""

from typing import Literal, get_args

from fastcov.batch.output_directory import Run, load_run
from fastcov.errors import InputError
from fastcov.io.text.files import FilePath
from fastcov.output.export.coloc import export_coloc
from fastcov.output.export.members import ExportSource
from fastcov.output.export.sites import export_bed, export_vcf
from fastcov.output.export.study_locus import export_study_locus
from fastcov.output.new_file import require_new_path, write_new_file

Target = Literal["coloc", "studylocus", "vcf", "bed"]


def export_run(
    run: Run | FilePath, to: Target, out: FilePath | None = None, *, study_id: str | None = None
) -> bytes:
    """Convert a run's results for another program.

    Args:
        run: A `Run`, or the folder of `fastcov run` or `fastcov locus --out`.
        to: "coloc" is a table of log Bayes factors for `coloc.bf_bf`, and "studylocus" is Parquet in the schema of
            Open Targets. "vcf" and "bed" list the members of the corrected sets.
        out: A file to write, which must not exist yet.
        study_id: The study's name for "studylocus". The default is the name of its file.

    Returns:
        The file's content.
    """
    if to not in get_args(Target):
        raise InputError(f"Cannot export to {to!r}. Choose from {', '.join(get_args(Target))}.")
    if study_id is not None and to != "studylocus":
        raise InputError("`study_id` names the study in StudyLocus. Give it only if `to` is studylocus.")
    if out is not None:
        require_new_path(out)
    run = run if isinstance(run, Run) else load_run(run)
    inputs = run.info["inputs"]
    source = ExportSource(run.read_results(), run.folder)
    if to == "studylocus":
        study = study_id or inputs["sumstats"]["name"].partition(".")[0]
        content = export_study_locus(source, study, run.info["settings"]["coverage"])
    else:
        content = {"coloc": export_coloc, "vcf": export_vcf, "bed": export_bed}[to](source)
    if out is not None:
        write_new_file(out, content)
    return content

"""Long jobs that resume, split into shards and run on clusters; and a whole GWAS as one such job."""

from fastcov.batch.check import check_study
from fastcov.batch.colocalisation.output_directory import ColocalisationRun, load_colocalisation
from fastcov.batch.colocalisation.run import run_colocalisation
from fastcov.batch.export import export_run
from fastcov.batch.gwas import merge, run
from fastcov.batch.output_directory import Run, ShardRun, load_run
from fastcov.batch.qtl.run import run_qtl

__all__ = [
    "ColocalisationRun",
    "Run",
    "ShardRun",
    "check_study",
    "export_run",
    "load_colocalisation",
    "load_run",
    "merge",
    "run",
    "run_colocalisation",
    "run_qtl",
]

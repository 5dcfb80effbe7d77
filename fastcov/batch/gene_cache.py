"""A run's genes. They shape no result, so they are stored beside the tables and can be given at any time."""

from pathlib import Path

from fastcov.batch.store import Store, hash_file, list_output_digests
from fastcov.batch.verification import verify_output_file
from fastcov.errors import InputError
from fastcov.io.annotations.genes import Genes
from fastcov.output.run_info import RunInfo

GENES_FILE_NAME = "genes.parquet"


def save_genes(store: Store, genes: Genes | None) -> None:
    """Store `genes` with a run. Without new ones, the `store` keeps those that it has."""
    if genes:
        with store.publish_file(GENES_FILE_NAME) as file:
            genes.write_parquet(file)


def load_stored_genes(store: Store) -> Genes | None:
    """Load the genes that the run in `store` was last given, if any, to write its outputs."""
    path = store.directory / GENES_FILE_NAME
    if not path.exists():
        return None
    if not hash_file(path).startswith(list_output_digests(store.directory)):
        raise InputError(
            f"{path} was damaged or edited after it was written. Give `genes` again, or delete it."
        )
    return Genes.from_parquet(path)


def load_genes(directory: Path, info: RunInfo) -> Genes | None:
    """Load the genes of the finished run in `directory`, whose run.json is `info`, if it has any."""
    if info["genes"] is None:
        return None
    path = directory / GENES_FILE_NAME
    verify_output_file(path, info, " --genes FILE")
    return Genes.from_parquet(path)

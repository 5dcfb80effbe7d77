"""Prior weights from a separate table, such as PolyFun's SNPVAR."""

import polars as pl

from fastcov.errors import InputError
from fastcov.io.annotations.variant_table import (
    VariantTable,
    compute_identified_mask,
    extract_variant_keys,
    find_key_columns,
)
from fastcov.io.sumstats.fields import parse_fields
from fastcov.io.sumstats.formats import KNOWN_HEADERS
from fastcov.io.text.cells import normalise_header
from fastcov.io.text.files import FilePath
from fastcov.io.text.lines import SkipReason, log_skipped_lines
from fastcov.io.text.open_table import Frame, open_table
from fastcov.io.text.table import Table

_WEIGHT_HEADERS = ("prior", "snpvar", "priorweight", "priorprob", "weight")
_MIN_COVERED_FRACTION = 0.5  # of a locus's variants: below it, the median is a poor estimate for the others


class Priors(VariantTable):
    """Prior weights; see `read_priors`.

    Attributes:
        table: The variants, with a `prior` for each.
        path: The file that they were read from.
    """

    def lookup_weights(self, variants: pl.DataFrame) -> pl.Series:
        """Look up the weights of variants.

        Args:
            variants: The variants of one locus.

        Returns:
            Each variant's `prior`, or null if the table lacks it.
        """
        return pl.Series("prior", self.lookup_values(variants)[:, 0], nan_to_null=True)


def read_priors(path: FilePath | Frame) -> Priors:
    """Read prior weights.

    Args:
        path: A table of variants, by position and alleles or by id, with a column such as prior or SNPVAR.

    Returns:
        The weights, to pass to `load_locus` as `priors`.
    """
    source = open_table(path, KNOWN_HEADERS | set(_WEIGHT_HEADERS))
    columns = _find_prior_columns(source)
    headers = {name: source.header[index] or str(index + 1) for name, index in columns.items()}
    batches = [parse_fields(batch, source.path, headers) for batch in source.read_batches(columns)]
    if not sum(batch["prior"].count() for batch in batches):
        raise InputError(f"{source.path} holds no prior weight. Check the path of `priors`.")
    table = pl.concat(batches).drop_nulls("prior")
    table = extract_variant_keys(table).with_columns(table["prior"])
    is_identified = compute_identified_mask(table)
    log_skipped_lines(source.path, SkipReason.NO_WEIGHT, sum(map(len, batches)) - table.height)
    log_skipped_lines(source.path, SkipReason.NO_VARIANT, int((~is_identified).sum()))
    return Priors(table.filter(is_identified), source.path)


def apply_priors(variants: pl.DataFrame, priors: Priors, notes: list[str]) -> pl.DataFrame:
    """Set the prior weights of a locus's variants, replacing any that they have.

    Args:
        variants: The tested variants.
        priors: The weights. A variant that they lack gets the median of the locus.
        notes: A note on the source of the weights is appended to this list.

    Returns:
        `variants` with a `prior` column.
    """
    weights = priors.lookup_weights(variants)
    file_name = priors.path.name
    if weights.count() < _MIN_COVERED_FRACTION * len(weights):
        raise InputError(
            f"{file_name} has prior weights for only {weights.count():,} of the locus's {len(weights):,} "
            "variants. Give one for every variant, under the same genome build or the same ids as the statistics."
        )
    note = f"Variants' prior weights are from {file_name}"
    if weights.has_nulls():
        note += f"; the {weights.null_count():,} that it lacks get the median"
    notes.append(f"{note}.")
    return variants.with_columns(weights.fill_null(weights.median()))


def _find_prior_columns(source: Table) -> dict[str, int]:
    """The weight has one of `_WEIGHT_HEADERS`, or is the only column with an unknown header."""
    if source.header == ["", ""]:
        return {"id": 0, "prior": 1}
    key_columns = find_key_columns(source)
    headers = [normalise_header(header) for header in source.header]
    weight_indices = [headers.index(header) for header in _WEIGHT_HEADERS if header in headers]
    unknown_indices = [
        index for index, header in enumerate(headers) if header and header not in KNOWN_HEADERS
    ]
    if not weight_indices and len(unknown_indices) == 1:
        weight_indices = unknown_indices
    if not weight_indices or not key_columns:
        raise InputError(
            f"{source.path} is not a table of prior weights. It needs a column headed prior or SNPVAR, and "
            "either id, or chromosome and position."
        )
    return key_columns | {"prior": weight_indices[0]}

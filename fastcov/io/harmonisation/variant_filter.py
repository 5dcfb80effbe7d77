"""Exclude variants by frequency, by imputation quality, or by id."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from fastcov.errors import InputError
from fastcov.io.ld.variants import build_variant_ids
from fastcov.io.sumstats.dataset import Sumstats
from fastcov.io.text.files import FilePath, read_text_blocks

type VariantIds = FilePath | Iterable[str]

# For each parameter: its key in the counts of dropped rows, and its description in errors.
_REASONS = {
    "min_maf": ("below --min-maf", "below `min_maf`"),
    "min_info": ("below --min-info", "below `min_info`"),
    "exclude": ("listed in --exclude", "listed in `exclude`"),
}


@dataclass(frozen=True)
class VariantFilter:
    """The rows to exclude. A row whose frequency or INFO is missing passes that threshold.

    Attributes:
        min_maf: The minimum minor allele frequency.
        min_info: The minimum imputation quality.
        exclude: The ids to exclude.
    """

    min_maf: float | None = None
    min_info: float | None = None
    exclude: frozenset[str] = frozenset()

    @classmethod
    def from_options(
        cls, min_maf: float | None, min_info: float | None, exclude: VariantIds | None
    ) -> VariantFilter:
        """Validate the user's options.

        Args:
            min_maf: The minimum minor allele frequency, from 0 to 0.5.
            min_info: The minimum imputation quality, from 0 to 1.
            exclude: The ids to exclude, or a file of them.

        Returns:
            The filter.
        """
        for name, value, maximum in (("min_maf", min_maf, 0.5), ("min_info", min_info, 1)):
            if value is not None and not 0 <= value <= maximum:
                raise InputError(f"`{name}` is {value:g}. Give a number from 0 to {maximum:g}.")
        ids = _read_id_tokens(Path(exclude)) if isinstance(exclude, str | os.PathLike) else exclude
        return cls(min_maf, min_info, frozenset(() if ids is None else map(str, ids)))

    def filter_rows(self, sumstats: Sumstats) -> Sumstats:
        """Apply the filter.

        Args:
            sumstats: The statistics to filter.

        Returns:
            The statistics without the excluded rows, which are counted in `dropped`.
        """
        table = sumstats.table
        masks = self._build_exclusion_masks(sumstats)
        if not masks or not table.height:
            return sumstats
        is_kept = pl.repeat(True, table.height, eager=True)
        dropped = dict(sumstats.dropped)
        for parameter, is_excluded in masks.items():
            reason, _ = _REASONS[parameter]
            dropped[reason] = int((is_kept & is_excluded).sum())
            is_kept &= ~is_excluded.fill_null(False)
        if not is_kept.any():
            scope = f" in {sumstats.region}" if sumstats.region else ""
            descriptions = " or ".join(_REASONS[parameter][1] for parameter in masks)
            raise InputError(f"Every variant of {sumstats.path}{scope} is {descriptions}. Exclude fewer.")
        return replace(sumstats, table=table.filter(is_kept), dropped=dropped)

    def restrict_to_rows(self, table: pl.DataFrame) -> VariantFilter:
        """Shrink the filter for one locus, so that a worker is not sent the ids of a whole genome.

        Args:
            table: The rows of the locus.

        Returns:
            A filter with the same effect on `table`.
        """
        if not self.exclude:
            return self
        return replace(self, exclude=self.exclude.intersection(build_variant_ids(table)))

    def _build_exclusion_masks(self, sumstats: Sumstats) -> dict[str, pl.Series]:
        table = sumstats.table
        masks = {}
        if self.min_maf:
            af = _require_column(sumstats, "min_maf", "allele frequencies", "af", "maf")
            maf = pl.min_horizontal(af, 1 - af).round(12)  # in floating point, 1 − 0.9 is below 0.1
            masks["min_maf"] = table.select(maf < self.min_maf).to_series()
        if self.min_info:
            info = _require_column(sumstats, "min_info", "imputation quality", "info")
            masks["min_info"] = table.select(info < self.min_info).to_series()
        if self.exclude:
            masks["exclude"] = build_variant_ids(table).is_in(pl.Series(list(self.exclude)).implode())
        return masks


def _require_column(sumstats: Sumstats, parameter: str, description: str, *names: str) -> pl.Expr:
    present_names = [name for name in names if name in sumstats.table]
    if not present_names:
        raise InputError(
            f"`{parameter}` needs {description}, and none was found in {sumstats.path}. Name the column with "
            f"`columns` {names[0]}=HEADER, or list the variants with `exclude`."
        )
    return pl.coalesce(present_names)


def _read_id_tokens(path: Path) -> set[str]:
    """As in PLINK, any token may be an id, so a header or other columns are harmless."""
    tokens: set[str] = set()
    for block in read_text_blocks(path):
        text = re.sub(r"(?m)^#.*", "", block)
        tokens.update(re.findall(r'[^\s"]+', text))  # keeps an id such as rs1;rs2 whole
        tokens.update(re.findall(r'[^\s",;|]+', text))
    return tokens

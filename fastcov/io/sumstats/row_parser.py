"""Parse a table of summary statistics into typed canonical columns, and count the rows that are skipped."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from fastcov.errors import InputError
from fastcov.io.region import Region
from fastcov.io.sumstats import gwas_vcf
from fastcov.io.sumstats.columns import ColumnIndices, find_columns, split_header_by_trait
from fastcov.io.sumstats.dataset import make_missing_trait_error
from fastcov.io.sumstats.fields import COUNT_COLUMNS, TEXT_COLUMNS, parse_fields
from fastcov.io.sumstats.formats import GWAS_VCF, Format
from fastcov.io.text.cells import get_unique_values, map_categories
from fastcov.io.text.table import Table
from fastcov.kernels.parallel import prefetch_items

# The sets of columns from which z can be computed.
_SUFFICIENT_COLUMNS = (
    *({"z"}, {"p"}, {"neg_log10_p"}, {"chisq"}, {"score", "score_variance"}, {"score", "score_se"}),
    *({effect, error} for effect in ("beta", "odds_ratio") for error in ("se", "variance", "ci_upper")),
)
# REGENIE appends the fitting method to ADD.
_ADDITIVE_TEST_PATTERN = r"^ADD(-(WGR|LR|LOG|FIRTH|SPA|POISSON|COX|CONDTL))*$"
_SUGGESTED_HEADER_PATTERNS = {
    "beta": r"(?i)(?<!se)beta",
    "se": r"(?i)(^|[\W_])se(beta)?($|[\W_])",
    "p": r"(?i)p[\W_]?val|(^|[\W_])p($|[\W_])",
}
_META_ANALYSIS_PATTERN = r"(?i)(^|[\W_])(meta|combined|pooled|overall)($|[\W_])"


@dataclass
class RowParser:
    """Parses the additive tests of one trait and region, in batches.

    The attributes from `source_headers` on are outputs of `parse_table`.

    Attributes:
        source: The table to parse.
        user_columns: Headers by canonical name, as the user mapped them.
        region: The region to keep, or None for all.
        trait: The trait to keep, or None for all.
        zero_based: Whether the file's positions are 0-based.
        source_headers: The header that each canonical column was read from.
        ambiguous_counts: Columns of counts such as 337.199, whose dot was parsed as a thousands separator but may be
            a decimal point.
        row_count: The number of additive tests of the trait, in any region.
        non_additive_count: The number of rows of other tests.
        missing_position_count: The number of rows without a chromosome or position.
        traits: The file's traits, if `trait` is set.
        chromosomes: The file's chromosomes, in any region.
    """

    source: Table
    user_columns: Mapping[str, str]
    region: Region | None
    trait: str | None
    zero_based: bool
    source_headers: dict[str, str] = field(default_factory=dict)
    ambiguous_counts: set[str] = field(default_factory=set)
    row_count: int = 0
    non_additive_count: int = 0
    missing_position_count: int = 0
    traits: set[str] = field(default_factory=set)
    chromosomes: set[str] = field(default_factory=set)

    def parse_table(self, file_format: Format) -> pl.DataFrame:
        """Consume `source`.

        Args:
            file_format: Its format.

        Returns:
            `row`, and every canonical column that has values.
        """
        path = self.source.path
        batches = self._read_vcf_batches() if file_format is GWAS_VCF else self._read_batches(file_format)
        # Columns with unequal chunks would all be copied later, at the same time.
        chunks = [self._parse_batch(batch).rechunk() for batch in prefetch_items(batches)]
        if self.trait is not None and self.trait not in self.traits:
            raise make_missing_trait_error(path, self.trait, sorted(self.traits))
        if not self.row_count:
            qualifier = " whose TEST is ADD" if self.non_additive_count else ""
            raise InputError(f"{path} has no rows{qualifier}. Check the program that wrote it.")
        table = pl.concat(chunks, how="diagonal", rechunk=False)
        if not table.height:
            raise InputError(f"{path} has no variant in {self.region}. Check `region` and the build.")
        return table.select(name for name in table.columns if table[name].count())

    def _read_vcf_batches(self) -> Iterator[pl.DataFrame]:
        headers = {name: self.source.header[index] for name, index in gwas_vcf.COLUMN_INDICES.items()}
        headers |= gwas_vcf.FORMAT_KEYS
        self.source_headers = {
            name: header for name, header in headers.items() if self.user_columns.get(name) != ""
        }
        return (batch.select("trait", *self.source_headers) for batch in gwas_vcf.read_batches(self.source))

    def _read_batches(self, file_format: Format) -> Iterator[pl.DataFrame]:
        source = self.source
        columns_by_trait = {
            trait: find_columns(source, file_format, self.user_columns, header)
            for trait, header in split_header_by_trait(source.header, file_format).items()
        }
        columns = columns_by_trait.get(self.trait) or next(iter(columns_by_trait.values()))
        if self.trait is not None and "group" in columns:
            columns["trait"] = columns.pop("group")
        _require_statistics(source, columns)
        self.source_headers = {name: source.header[indices[0]] for name, indices in columns.items()}
        dotted_counts = self._find_dotted_counts(columns)

        raw_columns: dict[str, int] = {}
        text_indices: set[int] = set()
        p_indices = []
        for trait_columns in columns_by_trait.values():
            for name, indices in trait_columns.items():
                raw_columns |= {str(index): index for index in indices}
                if name in TEXT_COLUMNS or name in dotted_counts or len(indices) > 1:
                    text_indices.update(indices)
                if name == "p":
                    p_indices.append(indices[0])

        for batch in source.read_batches(raw_columns, set(raw_columns.values()) - text_indices, p_indices):
            for trait, trait_columns in columns_by_trait.items():
                rows = batch.select(
                    _coalesce_columns(indices).alias(name) for name, indices in trait_columns.items()
                )
                if dotted_counts:
                    rows = rows.with_columns(pl.col(dotted_counts).str.replace_all(r"\.(\d{3})", "$1"))
                yield rows if trait is None else rows.with_columns(trait=pl.lit(trait))

    def _find_dotted_counts(self, columns: ColumnIndices) -> list[str]:
        """Return the columns of counts such as 337.199, and record those that are ambiguous.

        A second dot, or decimal commas in another column, show that the dot separates thousands.
        """
        cells = {
            name: self.source.get_head_cells(indices[0])
            for name, indices in columns.items()
            if name not in TEXT_COLUMNS
        }
        dot_counts = {
            name: max((cell.count(".") for cell in cells[name]), default=0)
            for name in COUNT_COLUMNS
            if name in cells
        }
        names = [
            name
            for name, dot_count in dot_counts.items()
            if dot_count and all(re.fullmatch(r"\d{1,3}(\.\d{3})*|\D*", cell) for cell in cells[name])
        ]
        has_decimal_commas = any(
            "," in cell for name in set(cells) - set(COUNT_COLUMNS) for cell in cells[name]
        )
        if not has_decimal_commas:
            self.ambiguous_counts = {name for name in names if dot_counts[name] == 1 and name != "position"}
        return names

    def _parse_batch(self, batch: pl.DataFrame) -> pl.DataFrame:
        if "test" in batch:
            tests = map_categories(batch["test"], str.upper)
            additive_tests = [
                test for test in tests.drop_nulls().unique() if re.match(_ADDITIVE_TEST_PATTERN, test)
            ]
            is_additive = tests.is_in(additive_tests)
            self.non_additive_count += batch.height - int(is_additive.sum())
            batch = batch.filter(is_additive).drop("test")
        if self.trait is not None and "trait" in batch:
            traits = batch["trait"].str.strip_chars()
            self.traits.update(traits.drop_nulls().unique())
            batch = batch.filter(traits == self.trait)
        batch = parse_fields(batch, self.source.path, self.source_headers).with_row_index(
            "row", self.row_count
        )
        self.row_count += batch.height
        if "chromosome" not in batch or "position" not in batch:
            return batch
        if self.zero_based:
            batch = batch.with_columns(pl.col("position") + 1)
        self.missing_position_count += max(batch["chromosome"].null_count(), batch["position"].null_count())
        self.chromosomes.update(get_unique_values(batch["chromosome"]))
        return batch.filter(self.region.build_filter()) if self.region else batch


def _require_statistics(source: Table, columns: ColumnIndices) -> None:
    if any(names <= set(columns) for names in _SUFFICIENT_COLUMNS):
        return
    header = f"Its header is {', '.join(source.header)[:300]}" if any(source.header) else "Give it a header"
    raise InputError(
        f"{source.path} has no columns recognised as z, as beta and se, or as a p-value. {header}. "
        f"Say which to use with `columns` NAME=HEADER, as in {_suggest_columns(source.header)}."
    )


def _suggest_columns(header: list[str]) -> str:
    """Name a header only if it is the sole candidate: one of several may be a single cohort's."""
    header = [name for name in header if re.search(_META_ANALYSIS_PATTERN, name)] or header
    candidates = {
        name: [candidate for candidate in header if re.search(pattern, candidate)]
        for name, pattern in _SUGGESTED_HEADER_PATTERNS.items()
    }
    names = ("beta", "se") if candidates["beta"] and candidates["se"] else ("p",)
    return " ".join(
        f"`columns` {name}={candidates[name][0] if len(candidates[name]) == 1 else 'HEADER'}"
        for name in names
    )


def _coalesce_columns(indices: list[int]) -> pl.Expr:
    """Take each row's first value that is not missing."""
    *preferred_columns, last_column = (pl.col(str(index)) for index in indices)
    present_values = (pl.when(~text.is_in(["NA", "#NA", "", "."])).then(text) for text in preferred_columns)
    return pl.coalesce(*present_values, last_column)

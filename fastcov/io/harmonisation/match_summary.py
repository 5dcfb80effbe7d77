"""The counts of rows that were read, matched and dropped while a locus was loaded."""

from dataclasses import asdict, dataclass

from fastcov.io.harmonisation import matching
from fastcov.json_types import JsonObject

_NO_LD_REASONS = {
    matching.ABSENT: "absent from the LD source",
    matching.OTHER_ALLELES: "with other alleles there",
    matching.AMBIGUOUS: "with no unique match",
    matching.STRAND_UNKNOWN: "A/T or C/G of unknown strand",
    matching.SIGN_UNKNOWN: "without alleles, and too near one half for frequencies to give their sign",
    matching.MONOMORPHIC: "monomorphic in the panel",
    matching.NOT_A_NUMBER: "NaN in the matrix",
}


@dataclass(frozen=True)
class MatchSummary:
    """How a study's rows were read and matched to their LD.

    Attributes:
        format: The name of the file's layout.
        columns: The header that each field was read from.
        ld_source: The name of the LD source, or None if there is no LD.
        n_people: The sample size of the LD, if it is known.
        n_variants: The number of tested variants: the sum of `matched` and `without_ld`.
        matched: The number of variants with LD, by kind of match.
        without_ld: The number of variants kept without LD, by reason.
        dropped: The number of rows left out, by reason.
        notes: The assumptions and corrections that were made.
        n_untested: The number of variants that the LD has and the rows lack.
    """

    format: str
    columns: dict[str, str]
    ld_source: str | None
    n_people: int | None
    n_variants: int
    matched: dict[str, int]
    without_ld: dict[str, int]
    dropped: dict[str, int]
    notes: list[str]
    n_untested: int = 0

    def to_dict(self) -> JsonObject:
        """Convert the summary for JSON.

        Returns:
            The attributes, as plain values.
        """
        return asdict(self)

    def sentences(self) -> list[str]:
        """Describe the summary in text.

        Returns:
            A short line for each kind of count, and then the `notes`.
        """
        details = [self.format]
        if "effect_allele" in self.columns:
            details.append(f"effect allele {self.columns['effect_allele']}")
        if "info" in self.columns:
            details.append(f"imputation quality {self.columns['info']}")
        lines = [f"Read {_format_variant_count(self.n_variants)} ({', '.join(details)})."]
        if self.ld_source:
            sample_size = f" ({self.n_people:,} people)" if self.n_people else ""
            lines.append(f"Matched to {self.ld_source}{sample_size}: {_format_counts(self.matched)}.")
        else:
            lines.append("No LD was given: --panel or --ld gives it.")
        if self.n_untested:
            untested = _format_variant_count(self.n_untested)
            lines.append(f"Untested: {untested} that the LD has and the statistics lack.")
        if self.without_ld and self.ld_source:
            reasons = {_NO_LD_REASONS[reason]: count for reason, count in self.without_ld.items()}
            lines.append(f"Kept without LD: {_format_counts(reasons)}.")
        if self.dropped:
            lines.append(f"Rows dropped: {_format_counts(self.dropped)}.")
        return lines + self.notes


def _format_variant_count(count: int) -> str:
    return "1 variant" if count == 1 else f"{count:,} variants"


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items())

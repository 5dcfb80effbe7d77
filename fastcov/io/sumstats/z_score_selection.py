"""Select the statistic from which z is computed. If the statistics differ, the test's P takes precedence."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from fastcov.data.pvalues import convert_neg_log10_p_to_z
from fastcov.errors import InputError
from fastcov.io.sumstats import consistency

# Each source of |z| in the evidence table, and the canonical columns that it is computed from.
_SOURCE_COLUMNS = {
    "z_reported": ("z",),
    "z_from_chisq": ("chisq",),
    "z_wald": ("beta", "odds_ratio", "se", "variance"),
    "z_from_p": ("neg_log10_p", "p"),
    "z_from_score": ("score", "score_variance", "score_se"),
    "z_from_interval": ("beta", "odds_ratio", "ci_lower", "ci_upper"),
}
MIN_HIT_Z = 4.4  # P = 1e-5
_MIN_STRONG_Z = 2.6  # P = 0.01: weaker rows are too many to check, and have little influence
# Limits on the error in z from the rounding of beta and se.
_MAX_UNREPORTED_Z_ERROR = 0.1
_MAX_ACCEPTED_Z_ERROR = 0.5


class ZScoreSelector:
    """Compares the sources of |z| in a file, and ranks them.

    Args:
        table: The file's canonical columns.
        evidence: The same rows as an evidence table; see `consistency.py`.
        source_headers: The header that each canonical column was read from.
        user_mapped: The canonical columns that the user mapped.

    Attributes:
        evidence: The evidence table, with corrections applied.
        sample: Evenly spaced rows of `evidence`.
        fallback_sources: Sources that are of the same test as P, but less exact.
        degrees_of_freedom: Those of the t-test, if the statistics are t; otherwise infinity.
        notes: Sentences for the match summary.
    """

    def __init__(
        self,
        table: pl.DataFrame,
        evidence: pl.DataFrame,
        source_headers: Mapping[str, str],
        user_mapped: Collection[str],
    ) -> None:
        self.notes: list[str] = []
        self.fallback_sources: list[str] = []
        self.degrees_of_freedom = np.inf
        self._source_headers = source_headers
        self._user_mapped = set(user_mapped)
        self._table_sample = consistency.sample_rows(table)
        self._set_evidence(evidence)
        consistency.check_labels(self.sample, source_headers)
        has_only_odds_ratios = "odds_ratio" in source_headers and "beta" not in source_headers
        if has_only_odds_ratios and consistency.is_se_of_odds_ratio(self._strong_rows):
            odds_ratio = pl.col("beta").exp()
            self._set_evidence(
                self.evidence.with_columns(se=pl.col("se") / odds_ratio, z_wald=pl.col("z_wald") * odds_ratio)
            )
            self.notes.append(
                f"{self._join_headers('se', 'variance')} is of the odds ratio, and was put on the log scale."
            )
        p_floor = consistency.find_p_floor(self._strong_rows)
        if p_floor < np.inf:
            self._set_evidence(self.evidence.with_columns(pl.col("neg_log10_p").replace(p_floor, np.inf)))
            self.notes.append("The P values stop at a floor, so they cannot rank the strongest variants.")

    def rank_sources(self, case_control: bool | None) -> list[str]:
        """Rank the sources of |z|, and update the attributes to match.

        Args:
            case_control: Whether the study is case-control, in which case the statistics are not t.

        Returns:
            Columns of `evidence`, best first.
        """
        has_p = "z_from_p" in self._sources
        # beta / se agrees with other programs to the last digit, but precedes χ² only if P can validate it.
        if has_p:
            preference = ["z_reported", "z_wald", "z_from_chisq"]
        else:
            preference = ["z_reported", "z_from_chisq", "z_wald"]
        candidates = [source for source in preference if source in self._sources]
        user_source = next((source for source in candidates if self._count_user_columns(source)), None)
        is_user_test = False
        if user_source:
            candidates = [user_source]
            # Mapping one of beta and se corrects a header. Mapping both, or z, selects a test.
            is_user_test = user_source != "z_wald" or self._count_user_columns("z_wald") > 1
        if user_source == "z_reported":
            self._use_sign_of_z()

        if has_p:
            ranking = self._validate_against_p(candidates, is_user_test, case_control)
        else:
            ranking = candidates
            if "z_wald" in candidates[1:]:
                disagreement = self._describe_disagreement("z_wald", candidates[0])
                if disagreement:
                    raise self._make_conflict_error("z_wald", candidates[0], disagreement)
        if not is_user_test:
            ranking += [source for source in ("z_from_score", "z_from_interval") if source in self._sources]
        ranking = self._drop_coarse_sources(ranking)
        if ranking:
            self.notes.insert(0, f"z is from {self._describe_source(ranking[0])}.")
        return ranking

    def _set_evidence(self, evidence: pl.DataFrame) -> None:
        self.evidence = evidence
        # Converting P is slow, so `evidence` has nulls for z_from_p, and only the subsets have values.
        self._sources = [
            source
            for source in _SOURCE_COLUMNS
            if evidence["neg_log10_p" if source == "z_from_p" else source].count()
        ]
        has_strong_z = (pl.col(source) > _MIN_STRONG_Z for source in self._sources if source != "z_from_p")
        is_strong = pl.any_horizontal(pl.col("neg_log10_p") > 2, *has_strong_z)
        self.sample = _add_z_from_p(consistency.sample_rows(evidence))
        self._strong_rows = _add_z_from_p(evidence.filter(is_strong))

    def _count_user_columns(self, source: str) -> int:
        return len(self._user_mapped.intersection(_SOURCE_COLUMNS[source]))

    def _join_headers(self, *names: str) -> str:
        return "/".join(self._source_headers[name] for name in names if name in self._source_headers)

    def _describe_source(self, source: str) -> str:
        return self._join_headers(*_SOURCE_COLUMNS[source])

    def _use_sign_of_z(self) -> None:
        self.evidence = self.evidence.with_columns(sign="sign_of_z")

    def _clear_evidence(self, *names: str) -> None:
        self.evidence = self.evidence.with_columns(pl.lit(None, pl.Float64).alias(name) for name in names)

    def _validate_against_p(
        self, candidates: list[str], is_user_test: bool, case_control: bool | None
    ) -> list[str]:
        """Return the `candidates` that agree with P, and then P itself unless the user's test overrides it."""
        is_p_user_mapped = self._count_user_columns("z_from_p") > 0
        p_header = self._describe_source("z_from_p")
        descriptions = {source: self._describe_disagreement(source, "z_from_p") for source in candidates}
        disagreements = {source: text for source, text in descriptions.items() if text}
        if candidates and not case_control:
            self.degrees_of_freedom = self._estimate_degrees_of_freedom(candidates[0])
        contradiction_counts = {
            source: consistency.count_p_contradictions(self._strong_rows, source, self.degrees_of_freedom)
            for source in candidates
        }
        if is_user_test and not is_p_user_mapped and (disagreements or contradiction_counts[candidates[0]]):
            self.notes.append(f"{p_header} does not agree with the columns that you named, and is not used.")
            self._clear_evidence("neg_log10_p")
            return candidates

        if candidates and len(disagreements) == len(candidates):
            if not is_p_user_mapped or any(map(self._count_user_columns, candidates)):
                raise self._make_conflict_error(candidates[0], "z_from_p", disagreements[candidates[0]])
            self.notes.append(
                f"The columns that you did not name disagree with {p_header}, and are not used."
            )
            if self._user_mapped & {"beta", "odds_ratio"}:
                self._clear_evidence("se")
            else:
                self._clear_evidence("beta", "se", "sign")
        elif "z_wald" in disagreements and "z_reported" in candidates:
            self._use_sign_of_z()

        same_test_sources = [source for source in candidates if source not in disagreements]
        exact_sources = [source for source in same_test_sources if not contradiction_counts[source]]
        self.fallback_sources = [source for source in same_test_sources if contradiction_counts[source]]
        if self.fallback_sources and not exact_sources:
            source = self.fallback_sources[0]
            self.notes.append(
                f"{self._describe_source(source)} differs from {p_header} at {contradiction_counts[source]:,} of "
                "the stronger variants."
            )
        return [*exact_sources, "z_from_p"]

    def _estimate_degrees_of_freedom(self, source: str) -> float:
        estimate = consistency.estimate_degrees_of_freedom(
            pl.concat([self.sample, self._strong_rows]), source
        )
        if "n" in self._table_sample and estimate < (self._table_sample["n"].quantile(0.1) or 0) / 3:
            return np.inf
        return estimate

    def _describe_disagreement(self, source: str, reference: str) -> str | None:
        tolerance = self._estimate_z_error(self.sample, source) if source == "z_wald" else 0
        return consistency.describe_disagreement(self.sample, source, reference, tolerance)

    def _make_conflict_error(self, source: str, reference: str, disagreement: str) -> InputError:
        name = next(name for name in _SOURCE_COLUMNS[reference] if name in self._source_headers)
        reference_label = self._source_headers[name]
        if reference == "z_from_p":
            reference_label = f"the p-values in {reference_label}"
        return InputError(
            f"{self._describe_source(source)} disagrees with {reference_label} {disagreement}. Choose the right "
            f"columns with `columns` NAME=HEADER, or pass `columns` {name}= to ignore that one."
        )

    def _drop_coarse_sources(self, ranking: list[str]) -> list[str]:
        """Remove sources whose rounding would decide among the hits, unless the user mapped their columns."""
        for source in ("z_wald", "z_from_interval"):
            used_sources = ranking + self.fallback_sources
            if source not in used_sources:
                continue
            hits = self._find_dependent_hits(source, used_sources)
            z_error = self._estimate_z_error(hits, source).max(initial=0)
            headers = self._describe_source(source)
            message = f"{headers} is so coarsely rounded that a strong z may be off by {z_error:.1f}."
            if z_error > _MAX_UNREPORTED_Z_ERROR:
                self.notes.append(message)
            is_too_coarse = z_error > max(
                _MAX_ACCEPTED_Z_ERROR, 0.01 * hits[source].to_numpy().max(initial=0)
            )
            if not is_too_coarse or self._count_user_columns(source) > 1:
                continue
            if "z_from_p" not in ranking:
                mapping = " ".join(
                    f"`columns` {name}={self._source_headers[name]}"
                    for name in _SOURCE_COLUMNS[source]
                    if name in self._source_headers
                )
                raise InputError(
                    f"{message} Supply more digits, P or z; or pass {mapping} to use it as it is."
                )
            # P is used instead, so that only the loci with P = 0 fail.
            ranking = [name for name in ranking if name != source]
            self.fallback_sources = [name for name in self.fallback_sources if name != source]
        return ranking

    def _find_dependent_hits(self, source: str, used_sources: list[str]) -> pl.DataFrame:
        """Return the 20 strongest hits that have no better source than `source`."""
        better_sources = used_sources[: used_sources.index(source)]
        if "z_from_p" in used_sources:  # a row with a finite P has been validated against it
            better_sources.append("z_from_p")
        has_better_source = pl.any_horizontal(
            False, *(pl.col(name).is_finite().fill_null(False) for name in better_sources)
        )
        return self._strong_rows.filter(pl.col(source) > MIN_HIT_Z, ~has_better_source).top_k(20, by=source)

    def _estimate_z_error(self, rows: pl.DataFrame, source: str) -> np.ndarray:
        """Bound the rounding error of beta / se. A rounded se counts only if beta is also rounded."""
        beta = rows["beta"].to_numpy()
        se = rows["se" if source == "z_wald" else "interval_se"].to_numpy()
        if "beta" in self._table_sample or "odds_ratio" not in self._table_sample:
            beta_error = consistency.estimate_rounding_error(beta, self.sample["beta"].to_numpy())
        else:
            odds_ratio = np.exp(beta)
            sampled_ratios = self._table_sample["odds_ratio"].to_numpy()
            beta_error = consistency.estimate_rounding_error(odds_ratio, sampled_ratios) / odds_ratio
        if source == "z_from_interval":  # the bounds are rounded like the effect
            se_error = beta_error / 2
        else:
            se_error = consistency.estimate_rounding_error(se, self.sample["se"].to_numpy()) * (
                beta_error > 0
            )
            if self.sample["se"].n_unique() <= 2:  # too few values to infer the precision
                se_error = np.minimum(se_error, beta_error)
        return np.nan_to_num((beta_error + rows[source].to_numpy() * se_error) / se)


def _add_z_from_p(rows: pl.DataFrame) -> pl.DataFrame:
    z_from_p = convert_neg_log10_p_to_z(rows["neg_log10_p"].to_numpy())
    return rows.with_columns(z_from_p=pl.Series(z_from_p, nan_to_null=True))

"""One trait at one locus, in the form that colocalisation reads."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from fastcov.analysis.colocalisation.evidence_numba_fns import STRATUM_EDGES, SparseSignals
from fastcov.analysis.colocalisation.residuals import SignalColumns, compute_residuals
from fastcov.analysis.colocalisation.variant_join import VariantKeys
from fastcov.data.validation import as_float_rows, require_all
from fastcov.errors import InputError
from fastcov.inference.wakefield import compute_null_probability, normalise_log_weights
from fastcov.io.candidates import IDENTITY_SCHEMA
from fastcov.io.conform import conform_table
from fastcov.results.locus_result import LocusResult, PossibleDetails
from fastcov.results.possible import PossibleSignal
from fastcov.results.result import Result
from fastcov.results.signals import Signals

_NEGLIGIBLE_PROBABILITY = 1e-14


@dataclass(frozen=True)
class TraitSignal:
    """A signal of one trait.

    Attributes:
        lead: The id of its lead.
        lead_index: The lead's row of the trait's variants.
        chance: The probability that the signal is real, allowing that the trait may have no cause here.
        is_reported: Whether it is a reported or published signal, and not a possible one.
    """

    lead: str
    lead_index: int
    chance: float
    is_reported: bool


class _SignalRow(NamedTuple):
    """A signal of a fit. Arrays have a value for every variant. `columns` is None for a possible signal."""

    lead_index: int
    posterior: np.ndarray
    log_bayes_factors: np.ndarray
    lead_z: float
    effect: float | None
    effect_se: float | None
    columns: SignalColumns | None


@dataclass(frozen=True, eq=False, kw_only=True)
class TraitLocus:
    """One trait at one locus. Matrices are signals × variants, and NaN stands for an unknown value.

    Attributes:
        variants: The columns of `IDENTITY_SCHEMA`. The tested variants are first.
        signals: The reported signals, and then the possible ones.
        association_probability: The probability that the trait has any cause here.
        posteriors: The probability that each variant is each signal's cause. A row sums to its `chance`.
        log_bayes_factors: Natural logs, with −infinity for a variant that cannot be the cause.
        pip: Each variant's probability of being any cause.
        af: The frequency of either of its alleles.
        z: Each variant's marginal z, which has no sign unless `is_signed`.
        is_signed: Whether the directions of effects are known.
        conditional_z: Each variant's z given the other reported signals.
        effects: Its joint effect, if it is that signal's cause, per effect allele.
        effect_ses: The standard errors of `effects`.
        weak_bayes_factors: Each variant's Bayes factor as a further cause that was not fitted, over their mean.
    """

    variants: pl.DataFrame = field(repr=False)
    signals: tuple[TraitSignal, ...]
    association_probability: float
    posteriors: np.ndarray = field(repr=False)
    log_bayes_factors: np.ndarray = field(repr=False)
    pip: np.ndarray = field(repr=False)
    af: np.ndarray = field(repr=False)
    z: np.ndarray = field(repr=False)
    is_signed: bool
    conditional_z: np.ndarray = field(repr=False)
    effects: np.ndarray = field(repr=False)
    effect_ses: np.ndarray = field(repr=False)
    weak_bayes_factors: np.ndarray = field(repr=False)

    @classmethod
    def from_signals(cls, signals: Signals | Result) -> TraitLocus:
        """Convert a fit, without simulating repeats.

        Args:
            signals: What `finemap_signals` or `finemap` returned.

        Returns:
            The trait, with a row for each tested and then each untested variant.
        """
        if isinstance(signals, Result):
            signals = Signals((signals,), signals.conditional_signal.fit, signals.target, None)
        locus = signals.fit.locus
        source = locus.variants
        count = len(source.candidate_positions)
        columns = {
            "id": source.candidate_ids,
            "position": source.candidate_positions,
            "effect_allele": source.effect_alleles,
            "other_allele": source.other_alleles,
        }
        variants = pl.DataFrame(
            pl.Series(name, values.tolist()).extend_constant(None, count - len(values))
            for name, values in columns.items()
            if values is not None
        )
        variants = variants.fill_nan(None).with_columns(chromosome=pl.lit(locus.chromosome))
        rows = [_convert_result(result, count) for result in signals]
        for possible in signals.possible:
            rows.append(_convert_possible(possible, np.arange(count), count))
        af = locus.ld.append_untested().get_frequencies()
        if locus.af is not None:
            af[: len(locus)] = locus.af
        return _assemble_trait(
            conform_table(variants, IDENTITY_SCHEMA),
            rows,
            pip=signals.fit.posterior.pip,
            af=af,
            z=_pad_values(locus.z, count),
            se=_pad_values(np.empty(0) if locus.se is None else locus.se, count),
            is_signed=locus.signed,
            effective_size=signals.ld.effective_size,
        )

    @classmethod
    def from_result(cls, result: LocusResult) -> TraitLocus:
        """Convert a locus of a run.

        Args:
            result: The locus.

        Returns:
            The trait, with a row for each of `result.variants` and then each of `result.omitted_variants`.
        """
        tables = [
            conform_table(table, IDENTITY_SCHEMA) for table in (result.variants, result.omitted_variants)
        ]
        variants = pl.concat(tables)
        count = variants.height
        rows = []
        for signal in result.signals:
            z, r, marginal_r = (_pad_values(row, count) for row in (signal.z, signal.r, signal.marginal_r))
            log_bayes_factors = np.append(signal.log_bayes_factors, signal.omitted_log_bayes_factors)
            rows.append(
                _SignalRow(
                    lead_index=signal.lead_index,
                    posterior=_pad_values(signal.posterior, count),
                    log_bayes_factors=_pad_values(log_bayes_factors, count),
                    lead_z=z[signal.lead_index],
                    effect=signal.effect,
                    effect_se=signal.effect_se,
                    columns=SignalColumns(signal.lead_index, z, r, marginal_r, signal.noise_inflation),
                )
            )
        for possible in result.possible:
            if possible.details is not None:
                indices = _find_rows(possible.details.variants, variants)
                rows.append(_convert_possible(possible.details, indices, count))
        return _assemble_trait(
            variants,
            rows,
            pip=_pad_values(result.pip, count),
            af=_pad_values(result.variants["af"].to_numpy(), count),
            z=_pad_values(result.variants["z"].to_numpy(), count),
            se=_pad_values(result.variants["se"].to_numpy(), count),
            is_signed=result.is_signed,
            effective_size=np.nan if result.ld is None else result.ld.effective_size,
        )

    @classmethod
    def from_bayes_factors(cls, variants: pl.DataFrame, log_bayes_factors: ArrayLike) -> Self:
        """Convert published single-effect Bayes factors, such as SuSiE's `lbf_variable`.

        Args:
            variants: Any of the columns of `IDENTITY_SCHEMA`, and `af`. With a column `z`, or `beta`
                and `se`, the marginal statistics give directions and effects.
            log_bayes_factors: Natural logs, as signals × variants. NaN stands for a variant that was not fitted.
                Every row becomes a signal, whose `chance` is 0 if it has no evidence.

        Returns:
            The trait.
        """
        log_factors = np.atleast_2d(as_float_rows("`log_bayes_factors`", log_bayes_factors))
        if log_factors.shape[1] != variants.height:
            raise InputError(
                f"`log_bayes_factors` has shape {log_factors.shape}, but `variants` has {variants.height} rows. "
                "Give a row for each signal and a column for each variant."
            )
        require_all(log_factors != np.inf, "`log_bayes_factors`", log_factors, "It cannot be +infinity.")
        log_factors = np.where(np.isnan(log_factors), -np.inf, log_factors)
        relative_factors, log_totals = _normalise_rows(log_factors)
        # SuSiE fits each effect's variance, so an absent effect has a mean Bayes factor of 1. Only the excess counts.
        log_means = np.maximum(log_totals - np.log(variants.height), 0)
        with np.errstate(divide="ignore"):
            log_excesses = log_means + np.log(-np.expm1(-log_means))
        chances = np.array([1 - compute_null_probability(value, variants.height) for value in log_excesses])
        posteriors = relative_factors * chances[:, None]
        identities = conform_table(variants, IDENTITY_SCHEMA)
        names = _name_variants(identities)
        beta, se, z = (_get_float_column(variants, name) for name in ("beta", "se", "z"))
        z = np.where(np.isnan(z), beta / np.where(se > 0, se, np.nan), z)
        return cls(
            variants=identities,
            signals=tuple(
                TraitSignal(names[lead], lead, chance, True)
                for lead, chance in zip(log_factors.argmax(axis=1).tolist(), chances.tolist(), strict=True)
            ),
            association_probability=float(chances.max()),
            posteriors=posteriors,
            log_bayes_factors=log_factors,
            pip=1 - np.prod(1 - posteriors, axis=0),
            af=_get_float_column(variants, "af"),
            z=z,
            is_signed=not np.isnan(z).all(),
            conditional_z=np.broadcast_to(z, log_factors.shape),
            effects=np.broadcast_to(beta, log_factors.shape),
            effect_ses=np.broadcast_to(se, log_factors.shape),
            weak_bayes_factors=np.ones(variants.height),
        )

    @cached_property
    def keys(self) -> VariantKeys:
        """The join keys of the `variants`."""
        return VariantKeys.from_table(self.variants)

    @cached_property
    def names(self) -> pl.Series:
        """Each variant's id, or else what is known of its chromosome, position and alleles."""
        return _name_variants(self.variants)

    @cached_property
    def sparse_signals(self) -> SparseSignals:
        """What `compare_loci` sums."""
        unassigned_rates = np.maximum(self.pip - 1 + np.prod(1 - self.posteriors, axis=0), 0)
        relative_factors, log_totals = _normalise_rows(self.log_bayes_factors)
        values = np.vstack([self.posteriors, unassigned_rates, relative_factors])
        values[values < _NEGLIGIBLE_PROBABILITY] = 0
        rows, columns = values.nonzero()
        positions = self.keys.positions
        maf = np.nan_to_num(np.minimum(self.af, 1 - self.af), nan=-np.inf)
        return SparseSignals(
            values=np.ascontiguousarray(values),
            offsets=rows.searchsorted(np.arange(len(values) + 1)),
            columns=columns.astype(np.uint32),
            log_totals=log_totals,
            weak_bayes_factors=self.weak_bayes_factors,
            strata=np.digitize(maf, (-1, *STRATUM_EDGES)).astype(np.int8),
            positions=positions,
            reported_count=sum(signal.is_reported for signal in self.signals),
            start=float(np.fmin.reduce(positions)),
            end=float(np.fmax.reduce(positions)),
        )


def _name_variants(variants: pl.DataFrame) -> pl.Series:
    if not variants["id"].has_nulls():
        return variants["id"]
    site = pl.concat_str(
        "chromosome", "position", "effect_allele", "other_allele", separator=":", ignore_nulls=True
    )
    return variants.select(pl.coalesce("id", site)).to_series()


def _assemble_trait(
    variants: pl.DataFrame,
    rows: Sequence[_SignalRow],
    *,
    pip: np.ndarray,
    af: np.ndarray,
    z: np.ndarray,
    se: np.ndarray,
    is_signed: bool,
    effective_size: float,
) -> TraitLocus:
    """Build the trait of a fit, which assumed at least one cause."""
    count = variants.height
    shape = len(rows), count
    log_factors = np.reshape([row.log_bayes_factors for row in rows], shape)
    log_factors[np.isnan(log_factors)] = -np.inf
    log_mean = _normalise_rows(log_factors)[1].max(initial=-np.inf) - np.log(count)
    association_probability = 1 - compute_null_probability(log_mean, count)
    posteriors = association_probability * np.nan_to_num(np.reshape([row.posterior for row in rows], shape))
    reported = [row.columns for row in rows if row.columns is not None]
    residual_z, weak_bayes_factors = (
        compute_residuals(reported, effective_size) if reported else (np.full(count, np.nan), np.ones(count))
    )
    conditional_z = np.reshape([residual_z if row.columns is None else row.columns.z for row in rows], shape)
    effects = np.full(shape, np.nan)
    effect_ses = np.full(shape, np.nan)
    for index, row in enumerate(rows):
        if row.effect is not None and row.effect_se is not None and row.lead_z:
            # A signal's likely causes are proxies of its lead, so conditioning widens their se by the same factor.
            relative_se = se / se[row.lead_index]
            effects[index] = conditional_z[index] * relative_se * row.effect / row.lead_z
            effect_ses[index] = relative_se * row.effect_se
    names = _name_variants(variants)
    return TraitLocus(
        variants=variants,
        signals=tuple(
            TraitSignal(
                lead=names[row.lead_index],
                lead_index=row.lead_index,
                chance=min(float(posterior.sum()), 1.0),
                is_reported=row.columns is not None,
            )
            for row, posterior in zip(rows, posteriors, strict=True)
        ),
        association_probability=association_probability,
        posteriors=posteriors,
        log_bayes_factors=log_factors,
        pip=association_probability * np.nan_to_num(pip),
        af=af,
        z=z,
        is_signed=is_signed,
        conditional_z=conditional_z,
        effects=effects,
        effect_ses=effect_ses,
        weak_bayes_factors=weak_bayes_factors,
    )


def _convert_result(result: Result, count: int) -> _SignalRow:
    z = _pad_values(result.z, count)
    r = _pad_values(result.compute_conditional_r(), count)
    return _SignalRow(
        lead_index=result.lead_index,
        posterior=result.conditional_signal.candidate_posterior,
        log_bayes_factors=result.log_bayes_factors,
        lead_z=z[result.lead_index],
        effect=result.effect,
        effect_se=result.effect_se,
        columns=SignalColumns(result.lead_index, z, r, result.marginal_r, result.noise_inflation),
    )


def _convert_possible(
    signal: PossibleSignal | PossibleDetails, indices: np.ndarray, count: int
) -> _SignalRow:
    """Move the values of `signal` to the rows `indices` of `count` variants. An index of `count` is dropped."""
    values = np.full((2, count + 1), np.nan)
    values[:, indices] = signal.posterior, signal.log_bayes_factors
    posterior, log_bayes_factors = values[:, :count]
    lead_index = int(indices[signal.lead_index])
    return _SignalRow(
        lead_index, posterior, log_bayes_factors, signal.z, signal.effect, signal.effect_se, None
    )


def _find_rows(subset: pl.DataFrame, variants: pl.DataFrame) -> np.ndarray:
    """Return the row in `variants` of each variant of `subset`, or `variants.height` if it has none."""
    rows = variants.select("id").with_row_index().unique("id", keep="first")
    matches = subset.select("id").join(rows, on="id", how="left", maintain_order="left")
    return matches["index"].fill_null(variants.height).to_numpy()


def _get_float_column(table: pl.DataFrame, name: str) -> np.ndarray:
    return table[name].cast(pl.Float64).to_numpy() if name in table else np.full(table.height, np.nan)


def _pad_values(values: np.ndarray, count: int) -> np.ndarray:
    return np.append(values, np.full(count - len(values), np.nan))


def _normalise_rows(log_factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the softmax of each row and its log sum, which are 0 and −infinity for a row of −infinity."""
    relative_factors, log_totals = normalise_log_weights(log_factors)
    return np.nan_to_num(relative_factors), np.where(np.isnan(log_totals), -np.inf, log_totals)

"""What fine-mapping returns for one signal."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastcov.data.arrays import ReadOnlyArrays, freeze_array
from fastcov.data.ld import LD
from fastcov.data.locus import Locus
from fastcov.data.validation import validate_probability
from fastcov.inference.credible_sets import validate_thresholds
from fastcov.json_types import JsonObject, JsonValue, replace_nan
from fastcov.kernels.parallel import limit_blas_threads
from fastcov.results.conditional_signal import ConditionalSignal
from fastcov.results.diagnostics import Check, check_fit, check_simulation
from fastcov.results.multi_study import StudyEvidence, list_study_evidence
from fastcov.results.repeats import SimulatedCoverage
from fastcov.results.sets import (
    CredibleSet,
    compute_wilson_interval,
    select_corrected_set,
    select_standard_set,
)
from fastcov.simulation.evidence import Evidence


class CoverageCurve(NamedTuple):
    """Coverage at some thresholds.

    Attributes:
        coverage: The coverage at each.
        se: Its Monte Carlo standard error.
        low: The lower end of its 95% interval.
        high: The upper end.
    """

    coverage: np.ndarray
    se: np.ndarray
    low: np.ndarray
    high: np.ndarray


class ResultContext(NamedTuple):
    """What a `Result` is computed from.

    Attributes:
        signal: The signal, given the others.
        evidence: Its Wakefield posteriors.
        get_coverage: Returns its repeats, and simulates them at the first call.
        is_simulated: Whether they were simulated during the call, as a research method or `n_sims` requires.
        is_default_method: Whether the corrected set is built by its probability, and not by its coverage.
        tested_only: Whether the corrected set leaves out untested variants.
        ld_repair: The largest change to an r that the LD of the strongest variants needed.
        surplus_leads: The leads of the signals that reach the target but are past `max_signals`.
    """

    signal: ConditionalSignal
    evidence: Evidence
    get_coverage: Callable[[], SimulatedCoverage]
    is_simulated: bool
    is_default_method: bool
    tested_only: bool
    ld_repair: float
    surplus_leads: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Result(ReadOnlyArrays):
    """One signal of a locus. It cannot change, and its arrays are read-only and in the order of the input.

    Repeats of the study are simulated when a coverage or a count of simulations is first read, and then kept.

    Attributes:
        target: The probability that the corrected set must reach.
        method: The method that built it.
        selected_at: The P that the repeats must pass, if any.
        seed: The seed of the repeats.
    """

    target: float
    method: str
    selected_at: float | None
    seed: int
    _context: ResultContext
    _sets: tuple[CredibleSet, CredibleSet] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_sets", self.sets_at(self.target))

    @property
    def conditional_signal(self) -> ConditionalSignal:
        """The part of the fit that this result describes. It is internal."""
        return self._context.signal

    @property
    def locus(self) -> Locus:
        """The locus that was fitted."""
        return self._context.signal.fit.locus

    @property
    def corrected(self) -> CredibleSet:
        """The set to follow up: the smallest that reaches the target."""
        return self._sets[1]

    @property
    def standard(self) -> CredibleSet:
        """The usual set from Wakefield's posteriors, for comparison."""
        return self._sets[0]

    @property
    def posterior(self) -> np.ndarray:
        """The chance that each tested variant is this signal's cause."""
        return self._context.signal.posterior

    @property
    def untested_posterior(self) -> np.ndarray:
        """`posterior`, for `locus.untested_ids`."""
        return self._context.signal.candidate_posterior[len(self.locus) :]

    @property
    def pip(self) -> np.ndarray:
        """Each tested variant's chance of being causal, for any signal of the locus."""
        return self._context.signal.fit.posterior.pip[: len(self.locus)]

    @property
    def untested_pip(self) -> np.ndarray:
        """`pip`, for `locus.untested_ids`."""
        return self._context.signal.fit.posterior.pip[len(self.locus) :]

    @property
    def chance(self) -> float:
        """The chance that this signal is real. The locus is taken to have at least one."""
        return self._context.signal.chance

    @cached_property
    def log_bayes_factors(self) -> np.ndarray:
        """Each candidate's natural log Bayes factor as this signal's cause, given the other signals.

        Times the prior, the Bayes factors are proportional to the posterior. A candidate with no posterior gets
        that of its own z, capped at the smallest of the others'.
        """
        return freeze_array(self._context.signal.compute_log_bayes_factors())

    @cached_property
    def lead_index(self) -> int:
        """The index of the most probable tested variant."""
        signal = self._context.signal
        tested = self.corrected.indices
        if len(tested) and (self.corrected.cutoff is None or signal.can_lead[tested[0]]):
            return int(tested[0])
        return signal.top_index

    @property
    def lead(self) -> str:
        """The id of the most probable tested variant."""
        return self.locus.names([self.lead_index])[0]

    @property
    def given(self) -> tuple[int, ...]:
        """The indices of the variants conditioned on: one for each other signal, and usually its lead."""
        return self._context.signal.conditioning_variants

    @property
    def z(self) -> np.ndarray:
        """Each tested variant's z given the other signals. `locus.z` is the marginal z."""
        return freeze_array(self._context.signal.z)

    @property
    def noise_inflation(self) -> float:
        """The factor by which error in the LD multiplies the noise of `z`."""
        return self._context.signal.inflation

    @property
    def effect(self) -> float:
        """The lead's effect jointly with the other signals, per effect allele on the scale of beta.

        It is NaN without se or signs.
        """
        return self._context.signal.estimate_effect(self.lead_index)[0]

    @property
    def effect_se(self) -> float:
        """The standard error of `effect`, which allows for error in the LD."""
        return self._context.signal.estimate_effect(self.lead_index)[1]

    @property
    def conditional_neg_log10_p(self) -> float:
        """The lead's −log10 P given the other signals. Without any, it is the marginal one."""
        return self._context.signal.get_neg_log10_p(self.lead_index)

    @property
    def marginal_neg_log10_p(self) -> float:
        """The lead's −log10 P in the study."""
        return float(self.locus.neg_log10_p[self.lead_index])

    @property
    def pp(self) -> np.ndarray:
        """Wakefield's posteriors, from `z / noise_inflation`."""
        return freeze_array(self._context.evidence.pp)

    @property
    def log_abf(self) -> np.ndarray:
        """Wakefield's log Bayes factors."""
        return freeze_array(self._context.evidence.log_abf)

    @property
    def null_probability(self) -> float:
        """The probability of no signal, by Wakefield's Bayes factors."""
        return self._context.evidence.null_probability

    @property
    def mass_without_ld(self) -> float:
        """The sum of `pp` over the variants that cannot be simulated."""
        return float(self.pp[~self.locus.ld.has_ld].sum())

    @property
    def prior_sd(self) -> float:
        """The prior standard deviation of effects in Wakefield's Bayes factors."""
        return self._context.signal.statistics.effect_prior.sd

    @property
    def prior_basis(self) -> str:
        """Why `prior_sd` has that value."""
        return self._context.signal.statistics.effect_prior.basis

    @property
    def studies(self) -> list[StudyEvidence]:
        """With several studies: each one's `name`, `z` and `marginal_z` at the lead, and `log_bayes_factor`."""
        return list_study_evidence(self._context.signal, self.lead_index)

    @property
    def checks(self) -> tuple[Check, ...]:
        """Every assumption, and whether it holds. Reading this simulates nothing; see `run_all_checks`."""
        if self._context.is_simulated:
            return self.run_all_checks()
        return self._fit_checks + check_simulation(None, self._context.ld_repair)

    @property
    def flags(self) -> list[Check]:
        """The `checks` that failed."""
        return [check for check in self.checks if check.is_flagged]

    @cached_property
    def _fit_checks(self) -> tuple[Check, ...]:
        context = self._context
        with limit_blas_threads():
            return check_fit(
                context.signal, context.evidence, self.lead_index, *self._sets, context.surplus_leads
            )

    @property
    def n_sims(self) -> int:
        """How many repeats were simulated."""
        return self._context.get_coverage().estimate.n_sims

    @property
    def effective_sims(self) -> float:
        """How many equally weighted repeats they are worth, after selection and filters."""
        return self._context.get_coverage().estimate.estimator.effective_size

    @cached_property
    def marginal_r(self) -> np.ndarray:
        """Each candidate's r with the lead, with nothing conditioned on. NaN without LD."""
        return freeze_array(self._correlate_with_lead(self.locus.ld.append_untested()))

    def run_all_checks(self) -> tuple[Check, ...]:
        """Check the repeats of the study too, and simulate them if need be.

        Returns:
            `checks`, with `few_simulations` and `ld_repaired` as the simulation found them. These are the checks
            of `to_dict`, the summary and a run's tables.
        """
        estimate = self._context.get_coverage().estimate
        return self._fit_checks + check_simulation(estimate, estimate.ld_repair)

    def members(self) -> list[int]:
        """List the variants of both sets.

        Returns:
            Their indices among the candidates: the corrected set's first, most probable first.
        """
        return list(dict.fromkeys([*self.corrected.members.tolist(), *self.standard.members.tolist()]))

    def compute_conditional_r(self) -> np.ndarray:
        """Correlate the tested variants with the lead, given the other signals.

        Returns:
            A new array of r, with NaN for a variant without LD.
        """
        if self.given:
            return self._correlate_with_lead(self._context.evidence.ld)
        return self.marginal_r[: len(self.locus)].copy()

    def untested_r(self) -> np.ndarray:
        """Correlate the untested variants with the lead.

        Returns:
            A new array of r for the alleles that the LD counts, with NaN for a variant without LD.
        """
        return self.marginal_r[len(self.locus) :].copy()

    def _correlate_with_lead(self, ld: LD) -> np.ndarray:
        lead = self.lead_index
        r = np.where(ld.has_ld & ld.has_ld[lead], ld.rows([lead], dtype=np.float64)[0], np.nan)
        if not self.locus.signed:
            r[: len(self.locus)] = np.abs(r[: len(self.locus)])
        return r

    def coverage_at(self, thresholds: ArrayLike) -> np.ndarray:
        """Give the standard set's coverage over repeats at other thresholds, without simulating again.

        Args:
            thresholds: One threshold, or several.

        Returns:
            A coverage for each.
        """
        return self.coverage_curve(thresholds).coverage

    def coverage_curve(self, thresholds: ArrayLike) -> CoverageCurve:
        """Give what `coverage_at` gives, with its Monte Carlo error.

        Args:
            thresholds: One threshold, or several.

        Returns:
            The `coverage`, its `se`, and the `low` and `high` ends of its 95% interval.
        """
        values = validate_thresholds(thresholds)
        coverage, se = self._context.get_coverage().estimate.estimator.compute_coverage(values.ravel())
        intervals = [
            compute_wilson_interval(*point, self.effective_sims) for point in zip(coverage, se, strict=True)
        ]
        low, high = np.reshape(intervals, (-1, 2)).T
        return CoverageCurve(*(column.reshape(values.shape)[()] for column in (coverage, se, low, high)))

    def sets_at(self, coverage: float) -> tuple[CredibleSet, CredibleSet]:
        """Give the sets for another target, without fitting or simulating again.

        Args:
            coverage: The target. A signal whose chance is short of it gets that share of its own posterior.

        Returns:
            The standard set and the corrected set.
        """
        target = validate_probability("`coverage`", coverage)
        context = self._context
        signal = context.signal
        standard = self._build_standard_set(target)
        if not context.is_default_method:
            threshold = context.get_coverage().estimate.estimator.find_target_threshold(target)
            return standard, self._build_standard_set(threshold)
        selection = select_corrected_set(
            signal.fit.posterior,
            signal.posterior_row,
            context.evidence.pp,
            target=target,
            tested_only=context.tested_only,
            top_index=signal.top_index,
        )
        return standard, CredibleSet(*selection, signal.fit, target, context.get_coverage)

    def _build_standard_set(self, threshold: float) -> CredibleSet:
        context = self._context
        selection = select_standard_set(context.evidence.pp, self.locus.ids, threshold)
        return CredibleSet(*selection, context.signal.fit, threshold, context.get_coverage)

    def __repr__(self) -> str:
        flags = [check.code for check in self.flags]
        return f"Result(lead={self.lead!r}, standard={self.standard}, corrected={self.corrected}, {flags=})"

    def to_dict(self) -> JsonObject:
        """Convert the result to plain values, with its coverage over repeats.

        Returns:
            An object for JSON. Its `variants` are the members of both sets.
        """
        checks = self.run_all_checks()
        return {
            "lead": self.lead,
            "lead_z": float(self.z[self.lead_index]),
            "conditional_neg_log10_p": self.conditional_neg_log10_p,
            "marginal_neg_log10_p": self.marginal_neg_log10_p,
            "effect": replace_nan(self.effect),
            "effect_se": replace_nan(self.effect_se),
            "given": self.locus.names(self.given),
            "studies": [
                study._asdict() | {"z": replace_nan(study.z), "marginal_z": replace_nan(study.marginal_z)}
                for study in self.studies
            ],
            "standard": self.standard.to_dict(),
            "corrected": self.corrected.to_dict(),
            "variants": [self._describe_variant(index) for index in self.members()],
            "flags": [asdict(check) | {"message": check.message} for check in checks if check.is_flagged],
            "checks": {check.code: check.verdict for check in checks},
            "noise_inflation": self.noise_inflation,
            "chance": self.chance,
            "null_probability": self.null_probability,
            "mass_without_ld": self.mass_without_ld,
            "target": self.target,
            "method": self.method,
            "selected_at": self.selected_at,
            "prior_sd": self.prior_sd,
            "prior_basis": self.prior_basis,
            "n_sims": self.n_sims,
            "effective_sims": self.effective_sims,
            "seed": self.seed,
        }

    def _describe_variant(self, index: int) -> JsonObject:
        variants = self.locus.variants
        signal = self._context.signal
        is_tested = index < len(self.locus)
        position = variants.candidate_positions[index]

        def get_tested_value(column: np.ndarray | None) -> JsonValue:
            return column.item(index) if is_tested and column is not None else None

        return {
            "id": self.locus.names([index])[0],
            "index": index if is_tested else None,
            "tested": is_tested,
            "chromosome": variants.chromosome,
            "position": None if np.isnan(position) else int(position),
            "effect_allele": get_tested_value(variants.effect_alleles),
            "other_allele": get_tested_value(variants.other_alleles),
            "z": get_tested_value(self.z),
            "marginal_z": get_tested_value(self.locus.z),
            "pp": get_tested_value(self.pp),
            "pip": float(signal.fit.posterior.pip[index]),
            "posterior": float(signal.candidate_posterior[index]),
        }

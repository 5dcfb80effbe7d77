"""Fine-map a locus: fit it once, and describe each signal."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Unpack

import numpy as np

from fastcov.data.locus import Locus
from fastcov.data.multi_study import as_locus
from fastcov.data.validation import Rng, derive_seed
from fastcov.inference.deferred_fit import DeferredFit, count_slots
from fastcov.inference.prior import EffectMixture, build_effect_mixture
from fastcov.inference.selection import SelectedAt, require_selected
from fastcov.inference.wakefield_prior import build_effect_prior
from fastcov.kernels.parallel import limit_threads
from fastcov.pipeline.settings import DEFAULT_MAX_SIGNALS, Filters, Method, MethodOptions, Settings
from fastcov.results.conditional_signal import ConditionalSignal, condition_signal
from fastcov.results.multi_study import compute_signal_evidence, simulate_multi_study_coverage
from fastcov.results.repeats import DeferredSimulations, SimulatedCoverage, simulate_coverage
from fastcov.results.result import Result, ResultContext
from fastcov.results.signals import Signals
from fastcov.simulation.evidence import Evidence


def finemap_signals(
    locus: Locus | Sequence[Locus],
    coverage: float = 0.95,
    *,
    max_signals: int = DEFAULT_MAX_SIGNALS,
    rng: Rng = None,
    n_threads: int | None = None,
    **options: Unpack[MethodOptions],
) -> Signals:
    """Fine-map a locus that may have several causes, allowing for error in its LD.

    Args:
        locus: The statistics and their LD. Without signs, it is taken as one signal. A list is of
            independent studies that share their causes. Their variants are those of the first study in order, and
            then each later study's new ones.
        coverage: The target: the probability that each corrected set must reach.
        max_signals: The most signals to report. A locus that has more is flagged, and lists them as `possible`.
            With 1, the locus is taken to have one cause.
        rng: A seed or a NumPy generator. The default is the seed 0.
        n_threads: The default is all cores. Results do not depend on it.
        **options: Those of `finemap`; and `effect_weights`, the prior on effects that a run learned.

    Returns:
        A sequence with a `Result` for each signal that reaches the target, strongest first, and never empty. It also
        has every variant's `pip`, the `possible` signals that fall short, and any set's `probability`.

    >>> from fastcov import Locus
    >>> ld = [[1, 0.9, 0.1], [0.9, 1, 0.1], [0.1, 0.1, 1]]
    >>> [signal.corrected.ids for signal in finemap_signals(Locus(z=[9, 8.9, 8], ld=ld, ids=list("abc")))]
    [['a', 'b'], ['c']]
    """
    settings = Settings(coverage=coverage, max_signals=max_signals, **options)
    locus = as_locus(locus)
    validate_selection(locus, settings)
    with limit_threads(n_threads):
        return finemap_locus(locus, settings, derive_seed(rng))


def finemap(
    locus: Locus | Sequence[Locus],
    coverage: float = 0.95,
    *,
    method: Method = "selection",
    selected_at: SelectedAt = "auto",
    prior_sd: float | None = None,
    n_sims: int | None = None,
    rank_alpha: float | None = None,
    fresh_ranks: bool = False,
    rescale: bool = False,
    filters: Filters = (),
    tested_only: bool = False,
    rng: Rng = None,
    n_threads: int | None = None,
) -> Result:
    """Fine-map a locus that is taken to have one cause. `finemap_signals` allows for more.

    Args:
        locus: The statistics and their LD.
        coverage: The target: the probability that the corrected set must reach.
        method: "selection" builds the corrected set by its probability, and repeats only studies that would
            have been selected too. The research methods build it by its coverage over repeats: "published" is
            that of corrcoverage, and "gam" reads it off a calibration curve for each candidate.
        selected_at: The P that the lead had to pass for you to look here, or None if the locus was chosen
            beforehand. "auto" is the stricter of 5e-8 and 1e-5 that it passes. It changes the coverage
            over repeats under "selection", and no probability.
        prior_sd: The prior standard deviation of effects. The default is 0.2 for log odds ratios and 0.15
            standard deviations of a quantitative trait, for Wakefield's posteriors. One that you give is also the
            widest component of the model's prior.
        n_sims: How many studies to simulate; for "gam", of each candidate. By default, enough for a Monte
            Carlo error of 0.002, or 500 for "gam".
        rank_alpha: Re-weight posteriors by the rank prior with this Dirichlet parameter.
        fresh_ranks: Draw that prior afresh for each simulated study.
        rescale: Scale each simulated z to the observed largest |z|.
        filters: Count only the simulations that pass these; see `Filter`.
        tested_only: Keep untested variants out of the corrected set, whose probability may then fall short.
        rng: A seed or a NumPy generator. The default is the seed 0.
        n_threads: The default is all cores. Results do not depend on it.

    Returns:
        The signal's posteriors, sets and checks.

    >>> from fastcov import Locus
    >>> ld = [[1, 0.9, 0.1], [0.9, 1, 0.1], [0.1, 0.1, 1]]
    >>> finemap(Locus(z=[7.0, 6.8, 1.0], se=0.02, ld=ld, ids=["a", "b", "c"])).standard.ids
    ['a', 'b']
    """
    return finemap_signals(
        locus,
        coverage,
        max_signals=1,
        rng=rng,
        n_threads=n_threads,
        method=method,
        selected_at=selected_at,
        prior_sd=prior_sd,
        n_sims=n_sims,
        rank_alpha=rank_alpha,
        fresh_ranks=fresh_ranks,
        rescale=rescale,
        filters=filters,
        tested_only=tested_only,
    )[0]


def validate_selection(locus: Locus, settings: Settings) -> None:
    """Refuse a `locus` that does not pass `settings.selected_at`, if the method uses that."""
    if settings.method == "selection":
        require_selected(locus, settings.selected_at)


def finemap_locus(locus: Locus, settings: Settings, seed: int, is_owned: np.ndarray | None = None) -> Signals:
    """Do the work of `finemap_signals`, on validated arguments.

    Args:
        locus: The statistics and their LD.
        settings: The options.
        seed: The seed of the fit.
        is_owned: For each tested variant, whether it is this locus's to report. A signal whose set has no such
            variant is conditioned on, but is not returned and does not count towards `max_signals`.

    Returns:
        The signals. There are none only if `is_owned` excludes them all.
    """
    # A neighbour's signal in the margin needs a slot, even if this locus may have only one.
    has_margin = is_owned is not None and not is_owned.all()
    slot_count = count_slots(settings.max_signals + has_margin)
    fit = DeferredFit(locus, _build_mixture(locus, settings), slot_count, seed)
    if slot_count == 1:
        signals = [condition_signal(fit, 0, [], settings.prior_sd)]
    else:
        sets = fit.posterior.find_reportable_sets(settings.coverage)
        signals = [
            condition_signal(fit, row, list(sets), settings.prior_sd)
            for row, members in sets.items()
            if is_owned is None or is_owned[[fit.result.tags[row], *members[members < len(locus)]]].any()
        ]
        signals.sort(key=lambda signal: -abs(signal.z[signal.top_index]))
    surplus = signals[settings.max_signals :]
    surplus_leads = tuple(signal.top_index for signal in surplus)
    results = build_results(signals[: settings.max_signals], settings, seed, surplus_leads)
    surplus_rows = tuple(signal.posterior_row for signal in surplus)
    return Signals(tuple(results), fit, settings.coverage, settings.prior_sd, surplus_rows)


def build_results(
    signals: Sequence[ConditionalSignal], settings: Settings, seed: int, surplus_leads: tuple[int, ...] = ()
) -> list[Result]:
    """Compute each signal's evidence and sets.

    Args:
        signals: Signals of one fit.
        settings: The options. Under a research method or with `n_sims`, the repeats are simulated at once.
        seed: The seed of the first signal's repeats. Each later signal has the next one.
        surplus_leads: The leads of the signals that reach the target but are past `max_signals`.

    Returns:
        A result for each signal.
    """
    plans = [_plan_repeats(signal, settings, seed + index) for index, signal in enumerate(signals)]
    simulations = DeferredSimulations([job for _, job in plans])
    is_simulated = not settings.is_default_method or settings.n_sims is not None
    results = []
    for index, (signal, (evidence, _)) in enumerate(zip(signals, plans, strict=True)):
        context = ResultContext(
            signal=signal,
            evidence=evidence,
            get_coverage=partial(simulations.get_coverage, index),
            is_simulated=is_simulated,
            is_default_method=settings.is_default_method,
            tested_only=settings.tested_only,
            ld_repair=signal.validate_ld() if settings.is_default_method else 0.0,
            surplus_leads=surplus_leads,
        )
        if is_simulated:
            context.get_coverage()
        selected_at = settings.find_selection_threshold(evidence.z)
        results.append(Result(settings.coverage, settings.method, selected_at, seed + index, context))
    return results


def _build_mixture(locus: Locus, settings: Settings) -> EffectMixture:
    """Build the model's prior on effects. A `prior_sd` is its widest component."""
    effect_prior = build_effect_prior(locus.studies[locus.alignment.strongest_study], settings.prior_sd)
    widest_sd = None if settings.prior_sd is None else effect_prior.get_z_scale_sd()
    return build_effect_mixture(float(np.abs(locus.z).max()), widest_sd, settings.effect_weights)


def _plan_repeats(
    signal: ConditionalSignal, settings: Settings, seed: int
) -> tuple[Evidence, Callable[[], SimulatedCoverage]]:
    """Return a signal's evidence under the chosen method, and the job that simulates its repeats."""
    evidence = compute_signal_evidence(signal)
    if not settings.is_default_method:
        from fastcov.pipeline.research_methods import apply_scoring_options, simulate_research_coverage

        evidence = apply_scoring_options(signal, evidence, settings)
        return evidence, partial(simulate_research_coverage, signal, evidence, settings, seed)
    return evidence, partial(
        simulate_coverage if len(signal.studies) == 1 else simulate_multi_study_coverage,
        signal,
        evidence,
        target=settings.coverage,
        selected_at=settings.find_selection_threshold(evidence.z),
        n_sims=settings.n_sims,
        seed=seed,
    )

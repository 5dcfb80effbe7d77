"""A fit that is run when it is first read. The research methods may never read it."""

from functools import cached_property

import numpy as np

from fastcov.data.locus import Locus
from fastcov.inference.conditioning import ConditionalStatistics, condition_on_leads
from fastcov.inference.constants import DEFAULT_CONSTANTS
from fastcov.inference.fit import LocusFit, fit_locus
from fastcov.inference.posterior import Posterior
from fastcov.inference.prior import EffectMixture
from fastcov.inference.study_model import LDAssessment, assess_ld
from fastcov.kernels.parallel import limit_blas_threads

# The sampler has this many slots beyond `max_signals`, since a cause without one would pass for noise.
_SPARE_SLOT_COUNT = 10


def count_slots(max_signals: int) -> int:
    """Size the sampler.

    Args:
        max_signals: The maximum number of signals to report.

    Returns:
        The maximum number of causes that the sampler may hold at once.
    """
    return max_signals + _SPARE_SLOT_COUNT if max_signals > 1 else 1


class DeferredFit:
    """The arguments of `fit_locus`, and its `result`.

    Attributes:
        locus: The locus.
        mixture: The prior on effects.
        max_cause_count: The maximum number of causes.
        has_ld: Whether any variant has LD.
    """

    def __init__(self, locus: Locus, mixture: EffectMixture, max_cause_count: int, seed: int) -> None:
        self.locus = locus
        self.mixture = mixture
        self.max_cause_count = max_cause_count
        self.has_ld = bool(locus.ld.has_ld.any())
        self._seed = seed

    @cached_property
    def result(self) -> LocusFit:
        """The fit."""
        return fit_locus(self.locus, self.mixture, self.max_cause_count, self._seed)

    @property
    def posterior(self) -> Posterior:
        """Each signal's, and with them every PIP."""
        return self.result.posterior

    @cached_property
    def information(self) -> np.ndarray:
        """How fully each tested variant was measured, in the study that measured it best."""
        information = np.zeros(len(self.locus))
        for study_fit in self.result.studies:
            study_information = study_fit.study.statistics.information
            np.maximum.at(information, study_fit.indices[: len(study_information)], study_information)
        return information

    @cached_property
    def assessments(self) -> list[LDAssessment]:
        """The accuracy of each study's LD. The locus must have LD."""
        with limit_blas_threads():
            return [
                study_fit.assessment or assess_ld(study_fit.study, DEFAULT_CONSTANTS)
                for study_fit in self.result.studies
            ]

    def condition_on_signals(self, study_index: int, signals: list[int]) -> ConditionalStatistics:
        """Condition one study's statistics on its tags of some signals.

        Args:
            study_index: The study's index in the locus.
            signals: Rows of the posterior.

        Returns:
            The statistics of its tested variants.
        """
        study_fit = self.result.studies[study_index]
        leads = np.array(list(dict.fromkeys(study_fit.tags[signals].tolist())))
        return condition_on_leads(study_fit.study, self.assessments[study_index], leads, DEFAULT_CONSTANTS)

"""The scenarios of the `signals` and `stability` experiments."""

from dataclasses import dataclass
from typing import Literal, get_args

from fastcov.study.measurement import MeasurementKind
from fastcov.study.populations import MIN_STUDY_MAF


@dataclass(frozen=True)
class Scenario:
    """The source of the LD, and how loci are simulated.

    Attributes:
        ld: The samples that give the LD. "matrix" is the matched panel as a correlation matrix.
        cause_counts: The number of causal variants, cycled over the loci.
        maf_range: The bounds on a causal variant's MAF.
        background_chi2: The total χ² of small effects at every variant.
        miscoded_fraction: The fraction of panel variants that count the other allele. The same fraction again
            hold another variant's genotypes.
        is_qtl: Whether the study has 500 samples and a first cause that explains 20–70% of the variance.
        measurement: Which variants are untested or inaccurately measured.
        second_study: A study of another ancestry, a quarter the size, whose per-allele effects are "shared", or
            "partly" shared: a third of the causes have no effect in one study. "unused" has the same loci without
            the second study. A "nested" study is 80% of the first study's samples.
        test: The test statistic. "logistic" and "saddlepoint" are of a disease whose first cause has an odds
            ratio of 2 to 4.
        has_families: Whether the samples are 20 sets of full sibs.
        file_defect: The information that is lost in the file or in harmonisation.
    """

    ld: Literal["own", "matched", "matrix", "related", "isolated", "distant", "duplicated"]
    cause_counts: tuple[int, ...] = (1, 2, 3, 5)
    maf_range: tuple[float, float] = (0.01, 0.5)
    background_chi2: float = 0.0
    miscoded_fraction: float = 0.0
    is_qtl: bool = False
    measurement: MeasurementKind | None = None
    second_study: Literal["shared", "partly", "unused", "nested"] | None = None
    test: Literal["t", "score", "logistic", "saddlepoint"] = "t"
    has_families: bool = False
    file_defect: Literal["cause_ld", "frequencies", "allele_scale", "signs"] | None = None

    @property
    def is_complete(self) -> bool:
        """Whether there is one study, which measures and reports every variant in full."""
        return self.measurement is None and self.second_study is None and self.file_defect is None

    @property
    def is_single_study(self) -> bool:
        """Whether only one study is analysed."""
        return self.second_study in (None, "unused")

    @property
    def is_single_signed_study(self) -> bool:
        """Whether only one study is analysed, and its statistics have signs."""
        return self.is_single_study and self.file_defect != "signs"

    @property
    def has_mismatched_panel(self) -> bool:
        """Whether the panel has samples of another population."""
        return self.ld in ("related", "isolated", "distant")

    @property
    def has_second_ancestry(self) -> bool:
        """Whether a study of the other ancestry is simulated."""
        return self.second_study not in (None, "nested")

    @property
    def needs_simulated_populations(self) -> bool:
        """Whether the scenario needs samples that a user's panel cannot give."""
        return self.has_mismatched_panel or self.has_second_ancestry or self.has_families


SCENARIOS = {
    "own": Scenario("own"),
    "matched": Scenario("matched"),
    "mismatched": Scenario("related"),
    "matrix": Scenario("matrix"),
    "polygenic": Scenario("matched", background_chi2=30),
    "rare": Scenario("matched", maf_range=(MIN_STUDY_MAF, 0.01)),
    "miscoded": Scenario("matched", miscoded_fraction=0.01),
    "isolate": Scenario("isolated"),
    "ancestry": Scenario("distant"),
    "duplicates": Scenario("duplicated"),
    "qtl": Scenario("own", cause_counts=(1, 1, 2, 3), maf_range=(0.05, 0.5), is_qtl=True),
    "qtl-panel": Scenario("matched", cause_counts=(1, 1, 2, 3), maf_range=(0.05, 0.5), is_qtl=True),
    **{name: Scenario("matched", measurement=name) for name in get_args(MeasurementKind)},
    "first-study": Scenario("matched", second_study="unused"),
    "two-studies": Scenario("matched", second_study="shared"),
    "two-studies-partly": Scenario("matched", second_study="partly"),
    "nested-studies": Scenario("matched", second_study="nested"),
    "qtl-score": Scenario("own", cause_counts=(1, 1, 2, 3), maf_range=(0.05, 0.5), is_qtl=True, test="score"),
    "families": Scenario(
        "own", cause_counts=(1, 1, 2, 3), maf_range=(0.05, 0.5), is_qtl=True, has_families=True
    ),
    "logistic": Scenario("matched", cause_counts=(1, 1, 2, 3), maf_range=(0.05, 0.5), test="logistic"),
    "saddlepoint": Scenario("matched", cause_counts=(1, 1, 2, 3), maf_range=(0.05, 0.5), test="saddlepoint"),
    "cause-without-ld": Scenario("matched", file_defect="cause_ld"),
    "missing-frequencies": Scenario("matched", file_defect="frequencies"),
    "standardised": Scenario("matched", file_defect="allele_scale"),
    "p-only": Scenario("matched", cause_counts=(1,), measurement="hapmap3", file_defect="signs"),
    "many-causes": Scenario("own", cause_counts=(12,)),
}

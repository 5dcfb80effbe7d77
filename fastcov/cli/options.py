"""Options that several commands share. Nothing heavy is imported here, so that help is instant."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from cyclopts import Group, Parameter

from fastcov.errors import InputError

if TYPE_CHECKING:
    from fastcov.pipeline.settings import Settings
    from fastcov.research.filters import Filter

# Help lists a command's own options first, then these groups in this order.
GENERAL_GROUP = Group("Options", sort_key=0)
_FILES = Group("Reading the files", sort_key=2)
_METHOD = Group("Fine-mapping", sort_key=1)
_RESEARCH = Group("Research options", sort_key=9)
Files = Annotated[tuple[Path, ...], Parameter(consume_multiple=True)]


def unwrap_study_values[Value](values: tuple[Value, ...]) -> Value | list[Value | None] | None:
    """Convert the `values` of a flag that comes once for each study: to None, the one value, or a list."""
    return list(values) if len(values) > 1 else next(iter(values), None)


def split_study_arguments(
    sumstats: tuple[Path, ...], panel: tuple[Path, ...], ld: tuple[Path, ...]
) -> tuple[list[Path], tuple[Path, ...], tuple[Path, ...]]:
    """Return the three lists of files. --panel and --ld take every word after them, and so a last SUMSTATS too."""
    if not sumstats and len(panel + ld) == 2:
        return list((panel + ld)[1:]), panel[:1], ld[:1]
    return list(sumstats), panel, ld


def parse_selected_at(text: str) -> float | Literal["auto"] | None:
    """Parse the value of --selected-at: a P, "auto" or "none"."""
    words: dict[str, Literal["auto"] | None] = {"auto": "auto", "none": None}
    try:
        return words[text.lower()] if text.isalpha() else float(text)
    except KeyError, ValueError:
        raise InputError(f"--selected-at is {text!r}. Give a P such as 5e-8, auto, or none.") from None


class InputKeywords(TypedDict):
    """`InputOptions` as the library takes them."""

    columns: dict[str, str] | None
    in_sample: bool
    trait: str | None
    samples: Path | list[Path | None] | None
    n: float | list[float | None] | None
    n_cases: float | list[float | None] | None
    n_controls: float | list[float | None] | None
    min_maf: float | None
    min_info: float | None
    exclude: Path | None
    priors: Path | None


@Parameter(name="*", group=_FILES)
@dataclass(frozen=True, kw_only=True)
class InputOptions:
    """How to read the files.

    Attributes:
        column: Say which column holds something, as NAME=HEADER, such as p=pvalue_1. May be repeated.
        in_sample: The LD is of the very people and genotypes that were tested, and so is exact.
        trait: The trait or gene to use, in a file of several.
        samples: A file of the panel's sample ids to keep, one to a line. Repeat it for each study.
        n: The sample size, if the file has none. Repeat it for each study, as the next two.
        n_cases: The number of cases.
        n_controls: The number of controls.
        min_maf: Leave out variants whose minor allele frequency is lower. They count as untested.
        min_info: Leave out variants whose imputation quality is lower. They count as untested.
        exclude: A file of the ids of variants to leave out. They count as untested.
        priors: A table of variants with a prior weight for each, such as PolyFun's SNPVAR.
    """

    column: tuple[str, ...] = ()
    in_sample: bool = False
    trait: str | None = None
    samples: tuple[Path, ...] = ()
    n: tuple[float, ...] = ()
    n_cases: tuple[float, ...] = ()
    n_controls: tuple[float, ...] = ()
    min_maf: float | None = None
    min_info: float | None = None
    exclude: Path | None = None
    priors: Path | None = None

    def to_keywords(self) -> InputKeywords:
        """Convert these options to keywords of `load_studies`."""
        for pair in self.column:
            if "=" not in pair:
                raise InputError(f"--column is {pair!r}. Give NAME=HEADER, such as p=pvalue_1.")
        return InputKeywords(
            columns=dict(pair.split("=", 1) for pair in self.column) or None,
            in_sample=self.in_sample,
            trait=self.trait,
            samples=unwrap_study_values(self.samples),
            n=unwrap_study_values(self.n),
            n_cases=unwrap_study_values(self.n_cases),
            n_controls=unwrap_study_values(self.n_controls),
            min_maf=self.min_maf,
            min_info=self.min_info,
            exclude=self.exclude,
            priors=self.priors,
        )


@Parameter(name="*", group=_METHOD)
@dataclass(frozen=True, kw_only=True)
class MethodOptions:
    """How to fine-map.

    Attributes:
        coverage: The target: the probability that each corrected set must reach.
        max_signals: The most signals to report at a locus. 1 takes it to have one cause.
        tested_only: Keep variants that the study did not test out of the sets.
        prior_sd: The prior standard deviation of effects. Default: 0.2 for log odds ratios, and 0.15
            standard deviations of a quantitative trait. One that you give also caps the model's prior.
        seed: The seed of the random numbers.
        method: selection builds sets by their probability. The research methods build them by coverage
            over repeats: published is corrcoverage's, and gam reads it off calibration curves.
        selected_at: The P that made you look at a locus, or none if it was chosen beforehand. auto is the
            stricter of 5e-8 and 1e-5 that the lead passes.
        n_sims: How many studies to simulate. Default: enough for a Monte Carlo error of 0.002.
        rank_alpha: Re-weight posteriors by the rank prior with this Dirichlet parameter, such as 1.
        fresh_ranks: Draw the rank prior afresh for each simulated study.
        rescale: Scale each simulated study to the observed largest |z|.
        filter: Count only the simulations nearest the observed study in this. May be repeated.
        centre: What distances are from: observed, mean, or a file with a true z on each line, in the
            order of the variants.
        keep: The share of simulations that a filter keeps. Default: 0.1, or the same size.
        within: Keep the simulations within this distance instead.
    """

    coverage: float = 0.95
    max_signals: int = 10
    tested_only: bool = False
    prior_sd: float | None = None
    seed: int = 0
    method: Annotated[Literal["selection", "published", "gam"], Parameter(group=_RESEARCH)] = "selection"
    selected_at: Annotated[str, Parameter(group=_RESEARCH)] = "auto"
    n_sims: Annotated[int | None, Parameter(group=_RESEARCH)] = None
    rank_alpha: Annotated[float | None, Parameter(group=_RESEARCH)] = None
    fresh_ranks: Annotated[bool, Parameter(group=_RESEARCH)] = False
    rescale: Annotated[bool, Parameter(group=_RESEARCH)] = False
    filter: Annotated[
        tuple[Literal["euclidean", "mahalanobis", "entropy", "size"], ...], Parameter(group=_RESEARCH)
    ] = ()
    centre: Annotated[str, Parameter(group=_RESEARCH)] = "observed"
    keep: Annotated[float | None, Parameter(group=_RESEARCH)] = None
    within: Annotated[float | None, Parameter(group=_RESEARCH)] = None

    def to_settings(self) -> Settings:
        """Validate these options, apart from the seed."""
        from fastcov.pipeline.settings import Settings

        return Settings(
            coverage=self.coverage,
            max_signals=self.max_signals,
            tested_only=self.tested_only,
            prior_sd=self.prior_sd,
            method=self.method,
            selected_at=parse_selected_at(self.selected_at),
            n_sims=self.n_sims,
            rank_alpha=self.rank_alpha,
            fresh_ranks=self.fresh_ranks,
            rescale=self.rescale,
            filters=self._build_filters(),
        )

    def _build_filters(self) -> list[Filter]:
        if not self.filter and (self.keep, self.within, self.centre) == (None, None, "observed"):
            return []
        import numpy as np

        from fastcov.research.filters import DISTANCES, Filter

        if not self.filter and (self.keep is not None or self.within is not None):
            raise InputError("--keep and --within shape a filter. Choose one with --filter.")
        centre: Any = self.centre
        if centre != "observed" and not set(self.filter) & set(DISTANCES):
            raise InputError("--centre is for --filter euclidean or --filter mahalanobis.")
        if centre not in ("observed", "mean"):
            try:
                centre = np.loadtxt(centre, ndmin=1, encoding="utf-8-sig")
            except (OSError, ValueError) as error:
                raise InputError(
                    f"--centre is observed, mean, or a file of one z to a line: {error}"
                ) from None
        return [
            Filter(by, centre if by in DISTANCES else "observed", self.keep, self.within)
            for by in self.filter
        ]

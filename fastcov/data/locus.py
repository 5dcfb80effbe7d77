"""A locus: one study's statistics in a region, with their LD. Input is checked here and trusted after."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fastcov.data.alignment import StudyAlignment
from fastcov.data.arrays import ReadOnlyArrays, freeze_array, take_ownership
from fastcov.data.frequency_allele import FrequencyAllele
from fastcov.data.ld import LD, as_ld, parse_variant_ids
from fastcov.data.pvalues import convert_neg_log10_p_to_z, convert_z_to_neg_log10_p
from fastcov.data.regression import regress_phenotype
from fastcov.data.validation import (
    as_float_array,
    format_variant,
    require_all,
    require_finite,
    require_positive,
)
from fastcov.data.variants import Variants
from fastcov.errors import InputError

MAX_VARIANTS = 200_000
MAX_Z = 1000  # past this, single precision cannot tell close proxies apart


class Locus(ReadOnlyArrays):
    """One study's statistics for the variants of a region, with their LD.

    Give the association as `beta` and `se`, as `z`, as `beta` and `p`, or as `p` alone. Every column has one value
    for each variant, in the LD's order. Arrays, lists, and pandas or polars columns all work. The locus copies
    any of them that you could still write to, as `LD` does, and its own arrays are read-only.

    Args:
        ld: A matrix of signed r, an `LD`, or None if there is none. Variants that an `LD` has and the study lacks are
            candidate causes too, numbered after the study's own; see `LD.align`.
        beta: Effects, or log odds ratios.
        se: Their standard errors. Without them, `af` and the sample size give them.
        z: z-scores.
        p: Two-sided P values. Beside z, or beta and se, they are the P that results show, and reveal a t-test.
        neg_log10_p: −log10 P, for P values too small to write.
        af: The effect alleles' frequencies in the study. They show how well a panel fits.
        n: The sample size: one number, or one for each variant.
        n_cases: The number of cases, in the same way.
        n_controls: The number of controls.
        info: Imputation quality, above 0 and at most 1.
        ids: The variants' ids.
        prior: Weights on each variant being causal, on any scale.
        chromosome: The chromosome's name.
        positions: Positions in base pairs.
        effect_alleles: The alleles that the effects are of.
        other_alleles: The other alleles.
        untested_positions: The positions of the LD's untested variants.
        untested_prior: Their prior weights, where NaN stands for the tested variants' mean.
        case_control: Whether effects are log odds ratios, if the counts are unknown.
        af_is_panels: Whether `af` is the panel's: one value, or one for each variant. Otherwise such frequencies
            make the panel pass for the study's own LD.
        af_allele: The allele that `af` is of: "effect", "other" or "minor". By default, whichever fits the panel.
        se_is_derived: Whether `se` was worked out from rounded figures, and so says nothing of missing samples.

    Attributes:
        z: Each variant's z-score, or |z| if only P values were passed.
        se: Its standard error, or None if it is unknown.
        ids: The variants' ids, or None.
        ld: The LD, in the order of the variants.
        variants: The ids, positions, alleles and prior weights of the tested and untested variants.
        n_variants: The number of tested variants.
        signed: Whether `z` has signs.

    >>> Locus(beta=[0.12, 0.1], se=[0.02, 0.02], ld=[[1, 0.9], [0.9, 1]], ids=["rs1", "rs2"]).z
    array([6., 5.])
    """

    def __init__(
        self,
        *,
        ld: LD | ArrayLike | None,
        beta: ArrayLike | None = None,
        se: ArrayLike | None = None,
        z: ArrayLike | None = None,
        p: ArrayLike | None = None,
        neg_log10_p: ArrayLike | None = None,
        af: ArrayLike | None = None,
        n: ArrayLike | None = None,
        n_cases: ArrayLike | None = None,
        n_controls: ArrayLike | None = None,
        info: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        prior: ArrayLike | None = None,
        chromosome: str | None = None,
        positions: ArrayLike | None = None,
        effect_alleles: ArrayLike | None = None,
        other_alleles: ArrayLike | None = None,
        untested_positions: ArrayLike | None = None,
        untested_prior: ArrayLike | None = None,
        case_control: bool | None = None,
        af_is_panels: ArrayLike = False,
        af_allele: str | None = None,
        se_is_derived: bool = False,
    ) -> None:
        self._joined_studies: tuple[Locus, ...] = ()
        self._set_size({"z": z, "beta": beta, "p": p, "neg_log10_p": neg_log10_p}, ids)
        self.chromosome = chromosome
        self.positions = self._parse_float_column("positions", positions)
        self.af = self._parse_float_column("af", af)
        if self.af is not None:
            rule = "Frequencies lie strictly between 0 and 1: drop variants that do not vary."
            require_all((self.af > 0) & (self.af < 1), "`af`", self.af, rule, self.ids)
        self.info = self._parse_float_column("info", info)
        if self.info is not None:
            rule = "Imputation quality lies above 0 and at most at 1."
            require_all((self.info > 0) & (self.info <= 1), "`info`", self.info, rule, self.ids)
        self.prior = self._parse_prior(prior)
        self._set_sample_sizes(n, n_cases, n_controls)
        self.case_control = bool(case_control) or self.case_fraction is not None
        self.se = self._parse_positive_column("se", se)
        self._stated_neg_log10_p = self._parse_p_values(p, neg_log10_p)
        self._set_association(self._parse_float_column("beta", beta), self._parse_float_column("z", z))
        self._set_ld(ld)
        is_panel_af = np.asarray(af_is_panels, dtype=bool)
        if is_panel_af.ndim:
            self._validate_length("af_is_panels", is_panel_af)
        if af_allele is not None and af_allele not in FrequencyAllele:
            raise InputError(f"`af_allele` is {af_allele!r}. Choose from {', '.join(FrequencyAllele)}.")
        self.af_allele = None if af_allele is None else FrequencyAllele(af_allele)
        self.af_is_panels = bool(is_panel_af.all())
        self.has_study_af = np.full(self.n_variants, self.af is not None) & ~is_panel_af
        self.se_is_derived = se_is_derived or se is None
        max_prior = 1 if prior is None else as_float_array("`prior`", prior).max()
        self.variants = Variants(
            self.n_variants,
            self.ids,
            chromosome,
            self.positions,
            self._parse_text_column("effect_alleles", effect_alleles),
            self._parse_text_column("other_alleles", other_alleles),
            self.prior,
            self.ld.get_untested_ids(),
            self._parse_untested_column("untested_positions", untested_positions),
            self._parse_untested_column("untested_prior", untested_prior, max_prior),
        )
        self._freeze_arrays()

    @classmethod
    def from_phenotype(
        cls,
        genotypes: ArrayLike,
        phenotype: ArrayLike,
        covariates: ArrayLike | None = None,
        ids: ArrayLike | None = None,
        positions: ArrayLike | None = None,
        *,
        prior: ArrayLike | None = None,
        chromosome: str | None = None,
        effect_alleles: ArrayLike | None = None,
        other_alleles: ArrayLike | None = None,
    ) -> Self:
        """Test each variant against a quantitative phenotype, by linear regression.

        An intercept and the covariates are projected out of both the genotypes and the phenotype, so the LD is
        exact, and `n` is the residual degrees of freedom. Samples are matched by row. One that lacks the phenotype
        or a covariate (NaN) is left out.

        Args:
            genotypes: Dosages, as samples × variants. A missing call is NaN, or −127 in int8, and counts as the
                mean. A variant that is constant, or that the covariates determine, keeps its index, with a z and
                a prior of 0.
            phenotype: One value for each sample. It is not transformed.
            covariates: Samples × covariates. A column of text is categorical. They may be collinear.
            ids: The variants' ids. A data frame's column names serve too.
            positions: Positions in base pairs.
            prior: Weights on each variant being causal, on any scale.
            chromosome: The chromosome's name.
            effect_alleles: The alleles that the dosages count.
            other_alleles: The other alleles.

        Returns:
            The locus, whose z are t statistics.
        """
        labels = parse_variant_ids(genotypes, ids)
        regression = regress_phenotype(genotypes, phenotype, covariates, labels)
        has_ld = regression.ld.has_ld
        if not has_ld.all():
            weights = np.ones(len(has_ld)) if prior is None else as_float_array("`prior`", prior)
            prior = (
                weights * has_ld if weights.shape == has_ld.shape else weights
            )  # the constructor rejects that
        return cls(
            ld=regression.ld,
            beta=regression.beta,
            se=regression.se,
            neg_log10_p=regression.neg_log10_p,
            af=regression.af,
            n=regression.degrees_of_freedom,
            ids=labels,
            prior=prior,
            chromosome=chromosome,
            positions=positions,
            effect_alleles=effect_alleles,
            other_alleles=other_alleles,
        )

    def __len__(self) -> int:
        return self.n_variants

    def __repr__(self) -> str:
        return f"Locus({self.n_variants} variants, largest |z| {np.abs(self.z).max():.1f})"

    @cached_property
    def neg_log10_p(self) -> np.ndarray:
        """Each variant's −log10 P: as it was given, or else that of a normal z."""
        if self._stated_neg_log10_p is not None:
            return self._stated_neg_log10_p
        return freeze_array(convert_z_to_neg_log10_p(self.z))

    @property
    def studies(self) -> tuple[Locus, ...]:
        """The studies that the locus was joined from, or else itself alone."""
        return self._joined_studies or (self,)

    @cached_property
    def alignment(self) -> StudyAlignment:
        """Where each candidate is in each of the `studies`."""
        return StudyAlignment.from_single_study(len(self), len(self) + len(self.untested_ids))

    def attach_studies(self, studies: Sequence[Locus], alignment: StudyAlignment) -> Self:
        """Record the studies that these statistics were merged from.

        Args:
            studies: Loci of one study each.
            alignment: Where each candidate is in each of them.

        Returns:
            A copy of the locus, with these `studies`.
        """
        joined = copy.copy(self)
        joined._joined_studies = tuple(studies)
        joined.alignment = alignment
        return joined

    def rename_candidates(self, ids: np.ndarray) -> Self:
        """Replace the ids of all the variants.

        Args:
            ids: Those of the tested variants, and then those of the untested ones.

        Returns:
            A copy of the locus, with these ids.
        """
        ids = take_ownership(ids, ids)
        renamed = copy.copy(self)
        renamed.ids = ids[: len(self)]
        renamed.variants = replace(self.variants, ids=renamed.ids, untested=ids[len(self) :])
        return renamed

    @property
    def has_stated_p(self) -> bool:
        """Whether P values were given."""
        return self._stated_neg_log10_p is not None

    @property
    def is_simulable(self) -> np.ndarray:
        """Which variants have LD and a prior above 0."""
        return self.ld.has_ld if self.prior is None else freeze_array(self.ld.has_ld & (self.prior > 0))

    @property
    def untested_ids(self) -> np.ndarray:
        """The variants that the LD has and the study lacks."""
        return self.variants.untested

    def names(self, indices: Iterable[int]) -> list[str]:
        """Give the ids of candidates.

        Args:
            indices: The candidates' indices.

        Returns:
            Their ids, or the indices as text if there are no ids.
        """
        return self.variants.get_names(indices)

    def index(self, variant: int | str) -> int:
        """Look up a tested variant.

        Args:
            variant: Its id or its index.

        Returns:
            Its index.
        """
        return self.variants.find_index(variant)

    def _parse_untested_column(
        self, name: str, values: ArrayLike | None, unit: float = 1
    ) -> np.ndarray | None:
        if values is None:
            return None
        column = as_float_array(f"`{name}`", values)
        if column.shape != self.ld.untested.shape:
            raise InputError(
                f"`{name}` has shape {column.shape}. Give one for each of the LD's untested variants."
            )
        require_all(
            ~(column < 0) & ~np.isinf(column), f"`{name}`", column, "Give finite values, none below 0.", None
        )
        return column / unit

    def _set_size(self, statistics: dict[str, ArrayLike | None], ids: ArrayLike | None) -> None:
        provided = [(name, values) for name, values in statistics.items() if values is not None]
        if not provided:
            raise InputError("A locus needs statistics: give `beta` and `se`, or `z`, or `p`.")
        name, values = provided[0]
        self._length_source = f"`{name}`"
        shape = as_float_array(self._length_source, values).shape
        if len(shape) != 1 or not shape[0]:
            raise InputError(f"{self._length_source} has shape {shape}. Give one value for each variant.")
        self.n_variants = shape[0]
        if self.n_variants > MAX_VARIANTS:
            raise InputError(
                f"{self._length_source} has {self.n_variants:,} variants, which would need about "
                f"{self.n_variants * 1.5e-5:,.0f} GB; the limit is {MAX_VARIANTS:,}. Narrow the region."
            )
        self.ids = self._parse_text_column("ids", ids)

    def _parse_text_column(self, name: str, values: ArrayLike | None) -> np.ndarray | None:
        if values is None:
            return None
        return take_ownership(self._validate_length(name, np.asarray(values, dtype=object)), values)

    def _validate_length(self, name: str, values: np.ndarray) -> np.ndarray:
        if values.shape != (self.n_variants,):
            actual_size = f"{len(values)} values" if values.ndim == 1 else f"shape {values.shape}"
            raise InputError(
                f"`{name}` has {actual_size} but {self._length_source} has {self.n_variants}. "
                "Give one for each variant."
            )
        return values

    def _parse_float_column(self, name: str, values: ArrayLike | None) -> np.ndarray | None:
        if values is None:
            return None
        column = take_ownership(self._validate_length(name, as_float_array(f"`{name}`", values)), values)
        require_finite(f"`{name}`", column, self.ids)
        return column

    def _parse_positive_column(self, name: str, values: ArrayLike | None) -> np.ndarray | None:
        """A scalar is broadcast to all variants."""
        if values is None:
            return None
        column = as_float_array(f"`{name}`", values)
        if column.ndim:
            self._validate_length(name, column)
        require_positive(f"`{name}`", column, self.ids)
        return np.full(self.n_variants, column)

    def _parse_prior(self, weights: ArrayLike | None) -> np.ndarray | None:
        prior = self._parse_float_column("prior", weights)
        if prior is None:
            return None
        require_all(prior >= 0, "`prior`", prior, "Prior weights cannot be negative.", self.ids)
        if not prior.any():
            raise InputError("`prior` is 0 for every variant. At least one must be able to be causal.")
        return prior / prior.max()

    def _set_sample_sizes(
        self, n: ArrayLike | None, n_cases: ArrayLike | None, n_controls: ArrayLike | None
    ) -> None:
        self.n = self._parse_positive_column("n", n)
        cases = self._parse_positive_column("n_cases", n_cases)
        controls = self._parse_positive_column("n_controls", n_controls)
        self.case_fraction = None
        if cases is not None and controls is not None:
            self.n = cases + controls
        if cases is not None or controls is not None:
            if self.n is None:
                raise InputError("Give `n_cases` and `n_controls` together, or one of them with `n`.")
            share = cases / self.n if cases is not None else 1 - controls / self.n
            rule = "`n` must exceed `n_cases` and `n_controls`."
            require_all((share > 0) & (share < 1), "The share of cases", share, rule, self.ids)
            self.case_fraction = share
        # The effective sample sizes, if they vary between variants.
        self.varying_sample_sizes = None
        if self.n is not None and any(
            size is not None and np.ndim(size) for size in (n, n_cases, n_controls)
        ):
            effective_sizes = (
                self.n
                if self.case_fraction is None
                else self.n * self.case_fraction * (1 - self.case_fraction)
            )
            self.varying_sample_sizes = (
                effective_sizes if effective_sizes.min() < effective_sizes.max() * (1 - 1e-6) else None
            )

    def _parse_p_values(self, p: ArrayLike | None, neg_log10_p: ArrayLike | None) -> np.ndarray | None:
        stated_neg_log10_p = self._parse_float_column("neg_log10_p", neg_log10_p)
        if stated_neg_log10_p is not None:
            require_all(
                stated_neg_log10_p >= 0,
                "`neg_log10_p`",
                stated_neg_log10_p,
                "Give −log10 p, which is never negative.",
                self.ids,
            )
            return stated_neg_log10_p
        stated_p = self._parse_float_column("p", p)
        if stated_p is not None:
            rule = "P-values lie above 0 and at most at 1: for tiny ones give `z` or `neg_log10_p` instead."
            require_all((stated_p > 0) & (stated_p <= 1), "`p`", stated_p, rule, self.ids)
            return 0.0 - np.log10(stated_p)
        return None

    def _set_association(self, beta: np.ndarray | None, z: np.ndarray | None) -> None:
        self.signed = z is not None or beta is not None
        if z is not None:
            self.z = z
        elif beta is not None and self.se is not None:
            self.z = beta / self.se
        elif self._stated_neg_log10_p is not None:
            abs_z = convert_neg_log10_p_to_z(self._stated_neg_log10_p)
            self.z = abs_z if beta is None else np.copysign(abs_z, beta)
        else:
            raise InputError("`beta` was passed without `se`, `z`, `p` or `neg_log10_p`; pass one of them.")
        rule = f"The limit on |z| is {MAX_Z:,}: check that the columns are assigned correctly."
        require_all(np.abs(self.z) <= MAX_Z, "`z`", self.z, rule, self.ids)
        if self.se is None and beta is not None:
            self.se = self._derive_se(beta)

    def _derive_se(self, beta: np.ndarray) -> np.ndarray | None:
        """Return beta / z. Near z = 0 rounding error dominates that, so the other variants' median is used."""
        is_precise = (np.abs(self.z) > 0.3) & (beta != 0)
        if not is_precise.any():
            return None
        shape = np.ones(self.n_variants) if self.af is None else (self.af * (1 - self.af)) ** -0.5
        implied = np.abs(beta[is_precise] / self.z[is_precise])
        se = shape * np.median(implied / shape[is_precise])
        se[is_precise] = implied
        return se

    def _set_ld(self, ld: LD | ArrayLike | None) -> None:
        if ld is None:
            self.ld = LD.from_variant_count(self.n_variants)
            return
        is_unlabelled = isinstance(ld, list) or (isinstance(ld, np.ndarray) and ld.ndim > 0)
        if is_unlabelled and len(ld) == self.n_variants:  # type: ignore[arg-type]
            ld = LD(ld, self.ids)  # type: ignore[arg-type]  # so that its errors name variants
        self.ld = as_ld(ld)
        if self.ld.n_variants != self.n_variants:
            raise InputError(
                f"`ld` has {self.ld.n_variants} variants but {self._length_source} has {self.n_variants}. "
                "Give the LD of the same variants, in the same order."
            )
        if self.ids is not None and self.ld.ids is not None and self.ld.ids is not self.ids:
            self._reorder_ld_by_ids(list(map(str, self.ids)), list(map(str, self.ld.ids)))
        if not self.is_simulable.any():
            raise InputError("No variant that can be causal has LD. Give a panel in which the variants vary.")
        if self.signed and self.ld.may_be_unsigned:
            self._check_ld_has_signs()

    def _reorder_ld_by_ids(self, ids: list[str], labels: list[str]) -> None:
        """Put labelled LD in the order of the ids. Labels that match no id are ignored."""
        column = {label: k for k, label in enumerate(labels)}
        if not any(name != label and name in column for name, label in zip(ids, labels, strict=True)):
            return
        if column.keys() != set(ids) or len(column) < len(labels):
            missing_id = min(set(ids) - column.keys(), default="a repeated id")
            raise InputError(
                f"`ld` is labelled in another order than `ids`, and lacks {missing_id}. Make their ids agree."
            )
        self.ld = self.ld.align([column[name] for name in ids])

    def _check_ld_has_signs(self) -> None:
        lead = int(np.abs(self.z).argmax())
        r = self.ld.rows([lead])[0]
        is_discordant = (r > 0.5) & (
            self.z * np.sign(self.z[lead]) < -np.maximum(3, 0.5 * r * abs(self.z[lead]))
        )
        if is_discordant.any():
            pair = f"{format_variant(lead, self.ids)} and {format_variant(int(is_discordant.argmax()), self.ids)}"
            raise InputError(
                f"`ld` has no negative value, yet z has opposite signs at the correlated {pair}: it seems to "
                "hold r² or |r|. Give signed r, for the same alleles as z."
            )


def validate_locus(locus: object) -> Locus:
    """Check the type of a `locus` argument.

    Args:
        locus: The argument.

    Returns:
        The same object, if it is a `Locus`.
    """
    if not isinstance(locus, Locus):
        raise InputError(f"`locus` is a {type(locus).__name__}. Give a fastcov.Locus.")
    return locus

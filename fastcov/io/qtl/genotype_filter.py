"""Choose the variants to test by their genotypes in the analysed samples."""

from dataclasses import dataclass

import numpy as np

from fastcov.data.arrays import freeze_in_place
from fastcov.data.ld_numba_fns import sum_dosages
from fastcov.io.ld.panel import Genotypes


@dataclass(frozen=True)
class GenotypeFilter:
    """The minimum minor allele frequency `min_maf`, and the minimum minor allele count `min_mac`."""

    min_maf: float
    min_mac: int

    def select_genotypes(self, genotypes: Genotypes, is_measured: np.ndarray) -> Genotypes:
        """Apply the filter.

        Args:
            genotypes: The genotypes of a region.
            is_measured: Whether each sample is kept.

        Returns:
            Those samples' genotypes at the variants that pass in them. Missing calls are not counted.
        """
        by_variant = genotypes.matrix.T if is_measured.all() else genotypes.matrix.T[:, is_measured]
        by_variant = np.ascontiguousarray(by_variant)
        sums = np.empty((len(by_variant), 4))
        sum_dosages(by_variant, sums)
        allele_total = 2 * sums[:, 0]
        effect_count = sums[:, 1]
        minor_count = np.minimum(effect_count, allele_total - effect_count)
        passes = (minor_count >= self.min_mac) & (minor_count / np.maximum(allele_total, 1) >= self.min_maf)
        return Genotypes(freeze_in_place(by_variant[passes]).T, genotypes.variants.filter(passes))

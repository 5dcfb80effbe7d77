"""From arrays to a corrected credible set."""

import numpy as np

import fastcov as fc
from fastcov.study import simulate_haplotypes

# A panel of 500 samples, and a study in which variant 100 is causal.
rng = np.random.default_rng(1)
haplotypes = simulate_haplotypes(1000, 200, rng)
genotypes = haplotypes[::2] + haplotypes[1::2]
ld = np.corrcoef(genotypes.T)
z = rng.multivariate_normal(7 * ld[100], ld, method="eigh")

locus = fc.Locus(z=z, af=genotypes.mean(axis=0) / 2, n_cases=20_000, n_controls=30_000, ld=ld)
signals = fc.finemap_signals(locus, coverage=0.95)

print(fc.summarise(signals))
print(f"The causal variant's PIP is {signals.pip[100]:.3f}.")

"""The rank prior, its Monte Carlo draws, re-weighted posteriors and their calibration checks."""

import numpy as np

import fastcov as fc

print("Probability that the top of 50 variants is causal:", fc.rank_prior(50)[0].round(4))
print("The same from draws:", fc.draw_top(50, 100_000).mean())

locus = fc.demo_locus()
for name, options in {"flat": {}, "re-weighted": {"rank_alpha": 1.0}}.items():
    result = fc.finemap(locus, **options)
    print(f"\n{name}\n  standard:  {result.standard}\n  corrected: {result.corrected}")
    print(" ", fc.top_calibration(locus, **options))

    # Over many loci, is a variant causal as often as its posterior says?
    causal = np.arange(0, len(locus), 3)
    pp = np.vstack(
        [fc.simulate(locus, variant, 4.0, 10, rng=int(variant), **options)[1] for variant in causal]
    )
    print(" ", fc.causal_calibration(pp, np.arange(len(locus)) == causal.repeat(10)[:, None]))

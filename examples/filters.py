"""Count only the simulated studies that resemble the observed one."""

import fastcov as fc

locus = fc.demo_locus()
adjustments = {
    "none": {},
    "rescaled": {"rescale": True},
    "nearest tenth, Euclidean": {"filters": "euclidean"},
    "nearest half to their mean, Mahalanobis": {"filters": fc.Filter("mahalanobis", "mean", keep=0.5)},
    "entropy within 0.1": {"filters": fc.Filter("entropy", within=0.1)},
    "same set size": {"filters": "size"},
}
for name, options in adjustments.items():
    result = fc.finemap(locus, method="published", **options)
    print(f"{name:42}{result.standard}, from {result.effective_sims:,.0f} of {result.n_sims:,} simulations")

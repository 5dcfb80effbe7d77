"""A built-in locus: simulated statistics on real LD.

demo.npz holds 574 samples' genotypes at 300 variants of chromosome 19, rounded from `N3finemapping` in susieR
(Wang, Sarkar, Carbonetto and Stephens; BSD-3-Clause), and one draw of z with an effect of 9 at `CAUSAL`.
"""

from importlib.resources import files

import numpy as np

from fastcov.data.ld import LD
from fastcov.data.locus import Locus

CAUSAL = "19:8183671"
DESCRIPTION = (
    "A simulated study of 25,000 cases and 25,000 controls, on the real LD of 300 variants (574 people, from "
    f"susieR). The causal variant is {CAUSAL}."
)


def demo_locus() -> Locus:
    """Load the locus that `fastcov demo` fine-maps.

    Returns:
        A simulated study with one cause, on the real LD of 300 variants.
    """
    with (files("fastcov.data") / "demo.npz").open("rb") as file, np.load(file) as arrays:
        genotypes = arrays["genotypes"]
        positions = arrays["position"]
        z = arrays["z"]
    return Locus(
        z=z,
        af=genotypes.mean(axis=0) / 2,
        n_cases=25_000,
        n_controls=25_000,
        ld=LD.from_genotypes(genotypes),
        ids=[f"19:{position}" for position in positions],
        chromosome="19",
        positions=positions,
    )

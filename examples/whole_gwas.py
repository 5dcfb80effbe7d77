"""Simulate a small GWAS with its panel, then fine-map all of it. Nothing is downloaded.

It writes example-gwas.tsv, example-panel.bed and the directory example-run here. From a shell, the same run is

    fastcov run example-gwas.tsv --panel example-panel.bed --out example-run
"""

import numpy as np
import polars as pl
from bed_reader import to_bed

import fastcov as fc

LOCUS_COUNT = 40
VARIANT_COUNT = 200
PANEL_SIZE = 500
STUDY_SIZE = 100_000
rng = np.random.default_rng(0)


def simulate_locus(locus_index):
    """Simulate genotypes whose LD decays with distance, and the statistics of one causal variant among them."""
    haplotypes = rng.random((VARIANT_COUNT, 2 * PANEL_SIZE)) < 0.3
    for index, switch_rate in enumerate(
        rng.choice([0.002, 0.01, 0.2], VARIANT_COUNT - 1, p=[0.5, 0.4, 0.1]), 1
    ):
        haplotypes[index] = np.where(
            rng.random(2 * PANEL_SIZE) < switch_rate, haplotypes[index], haplotypes[index - 1]
        )
    genotypes = (haplotypes[:, ::2].astype(np.int8) + haplotypes[:, 1::2]).T
    scaled = (genotypes - genotypes.mean(axis=0)) / genotypes.std(axis=0) / np.sqrt(PANEL_SIZE)
    causal = rng.integers(VARIANT_COUNT)
    z = (rng.standard_normal(PANEL_SIZE) + (6 + rng.exponential(2)) * scaled[:, causal]) @ scaled
    af = genotypes.mean(axis=0) / 2
    se = (2 * STUDY_SIZE * af * (1 - af)) ** -0.5
    ids = [f"v{locus_index}_{index}" for index in range(VARIANT_COUNT)]
    positions = (locus_index % 4 + 1) * 20_000_000 + 500 * np.arange(VARIANT_COUNT)
    variants = {
        "id": ids,
        "chr": locus_index // 4 + 1,
        "pos": positions,
        "effect_allele": "A",
        "other_allele": "G",
    }
    return (
        genotypes,
        pl.DataFrame(variants | {"af": af, "beta": z * se, "se": se, "n": STUDY_SIZE}),
        ids[causal],
    )


genotypes, tables, causal = zip(*map(simulate_locus, range(LOCUS_COUNT)), strict=True)
gwas = pl.concat(tables)
gwas.write_csv("example-gwas.tsv", separator="\t")
bim = {
    "sid": "id",
    "chromosome": "chr",
    "bp_position": "pos",
    "allele_1": "effect_allele",
    "allele_2": "other_allele",
}
to_bed(
    "example-panel.bed",
    np.hstack(genotypes),
    {field: gwas[column].to_list() for field, column in bim.items()},
)

run = fc.run("example-gwas.tsv", panel="example-panel.bed", out="example-run")
print(run.summary())
print(run.signals.select("lead", "pip", "corrected_size", "corrected_probability", "study_wide_size"))
for kind in ("standard", "corrected", "study_wide"):
    members = run.variants.filter(f"in_{kind}")["id"]
    print(f"{kind} sets: {len(members)} variants, {members.is_in(causal).sum()} of them causal")

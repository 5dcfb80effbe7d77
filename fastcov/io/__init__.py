"""Read summary statistics and LD as other programs write them, and join the two into a locus."""

from fastcov.io.annotations.genes import Genes, read_genes
from fastcov.io.annotations.priors import Priors, read_priors
from fastcov.io.harmonisation.match_summary import MatchSummary
from fastcov.io.ld.directory import LDDirectory, open_ld_folder
from fastcov.io.ld.haplotypes import read_haplotypes
from fastcov.io.ld.matrix import LDMatrix, read_ld
from fastcov.io.ld.panel import Genotypes, Panel, open_panel
from fastcov.io.ld.source import LDSource
from fastcov.io.load import LoadedLocus, load_locus
from fastcov.io.region import Region
from fastcov.io.studies import load_studies
from fastcov.io.sumstats.dataset import Sumstats
from fastcov.io.sumstats.reader import read_sumstats

__all__ = [
    "Genes",
    "Genotypes",
    "LDDirectory",
    "LDMatrix",
    "LDSource",
    "LoadedLocus",
    "MatchSummary",
    "Panel",
    "Priors",
    "Region",
    "Sumstats",
    "load_locus",
    "load_studies",
    "open_ld_folder",
    "open_panel",
    "read_genes",
    "read_haplotypes",
    "read_ld",
    "read_priors",
    "read_sumstats",
]

"""Figures of a locus: one for a paper, and diagnostic panels for each signal."""

from fastcov.plot.colocalisation import draw_colocalisation
from fastcov.plot.files import save_colocalisation, save_locus, save_signals
from fastcov.plot.locus import draw_locus
from fastcov.plot.panels import draw_signals, plot_coverage, plot_ld_check, plot_posteriors, plot_region

__all__ = [
    "draw_colocalisation",
    "draw_locus",
    "draw_signals",
    "plot_coverage",
    "plot_ld_check",
    "plot_posteriors",
    "plot_region",
    "save_colocalisation",
    "save_locus",
    "save_signals",
]

"""Figures as files."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from fastcov.errors import InputError
from fastcov.io.annotations.genes import Genes
from fastcov.io.text.files import FilePath
from fastcov.plot.colocalisation import draw_colocalisation
from fastcov.plot.drawable import Drawable, as_locus_result
from fastcov.plot.locus import draw_locus
from fastcov.plot.panels import draw_signals
from fastcov.results.pair_view import PairView


def save_locus(results: Drawable, path: FilePath, *, genes: FilePath | Genes | None = None) -> None:
    """Write the figure of `draw_locus` to a file.

    Args:
        results: What `finemap_signals` or `finemap` returned, or a finished run's `view` of a locus.
        path: The file. Its ending sets the format: .png, .pdf or .svg.
        genes: A GTF, GFF3 or BED file, or what `read_genes` returned.
    """
    save_figures(results, path, None, genes)


def save_signals(results: Drawable, path: FilePath) -> None:
    """Write the figure of `draw_signals` to a file.

    Args:
        results: What `finemap_signals` or `finemap` returned, or a finished run's `view` of a locus.
        path: The file. Its ending sets the format: .png, .pdf or .svg.
    """
    save_figures(results, None, path, None)


def save_colocalisation(pair: PairView, path: FilePath, *, genes: FilePath | Genes | None = None) -> None:
    """Write the figure of `draw_colocalisation` to a file.

    Args:
        pair: A colocalisation run's `view` of a pair.
        path: The file. Its ending sets the format: .png, .pdf or .svg.
        genes: A GTF, GFF3 or BED file, or what `read_genes` returned. The default is the run's.
    """
    validate_figure_paths(path)
    _save_figure(draw_colocalisation(pair, genes=genes), path, dpi=300)


def save_figures(
    results: Drawable, locus: FilePath | None, diagnostics: FilePath | None, genes: FilePath | Genes | None
) -> None:
    """Write either figure, or both.

    Args:
        results: The signals to draw.
        locus: The file for `draw_locus`, or None to skip it.
        diagnostics: The file for `draw_signals`, or None to skip it.
        genes: The genes for `draw_locus`.
    """
    validate_figure_paths(locus, diagnostics)
    locus_result = as_locus_result(results, genes)
    if locus is not None:
        _save_figure(draw_locus(locus_result), locus, dpi=300)
    if diagnostics is not None:
        _save_figure(draw_signals(locus_result), diagnostics, dpi=130)


def validate_figure_paths(*names: FilePath | None) -> None:
    """Reject `names` with an unsupported suffix or a missing directory, and duplicates. None is skipped."""
    paths = [Path(name) for name in names if name is not None]
    for path in paths:
        if path.suffix[1:].lower() not in FigureCanvasBase.get_supported_filetypes():
            raise InputError(f"Cannot draw into {path}. Give a name that ends in .png, .pdf or .svg.")
        if not path.parent.is_dir():
            raise InputError(f"Cannot draw into {path}: there is no folder {path.parent}. Make it first.")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"Both figures would go into {paths[0]}. Give each a file of its own.")


def _save_figure(figure: Figure, path: FilePath, dpi: int) -> None:
    with rc_context({"pdf.fonttype": 42, "svg.fonttype": "none"}):  # journals ask for text that can be edited
        figure.savefig(path, dpi=dpi)

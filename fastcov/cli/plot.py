"""`fastcov plot`."""

from pathlib import Path

from fastcov.errors import InputError


def plot(
    run: Path,
    locus: str | None = None,
    /,
    *,
    out: Path | None = None,
    diagnostics: Path | None = None,
    genes: Path | None = None,
    gwas_locus: str | None = None,
    source: str | None = None,
) -> None:
    """Draw a locus of a finished run, or a pair of traits, without fitting it again.

    Args:
        run: The folder of `fastcov run`, `fastcov locus --out` or `fastcov coloc`.
        locus: Its name, a position in it as CHR:POS, the id of a variant, or a lead's nearest gene. A folder of
            one locus needs none. For `fastcov coloc`, the other trait or gene, whose likeliest pair is drawn.
        out: A new file for the figure of the locus: .png, .pdf or .svg.
        diagnostics: A new file for each signal's diagnostic panels.
        genes: A GTF, GFF3 or BED file of genes to draw. Default: those that the run was given.
        gwas_locus: For `fastcov coloc`, draw the pair at this locus.
        source: For `fastcov coloc`, draw the pair from this source.
    """
    if not (out or diagnostics):
        raise InputError("Give --out or --diagnostics a file to draw into, such as locus.pdf.")
    from fastcov.batch import load_colocalisation, load_run
    from fastcov.output.colocalisation_tables import INFO_FILE
    from fastcov.output.new_file import require_new_path
    from fastcov.plot.files import save_colocalisation, save_figures, validate_figure_paths

    validate_figure_paths(out, diagnostics)
    for parameter, path in {"out": out, "diagnostics": diagnostics}.items():
        if path is not None:
            require_new_path(path, parameter)
    if (run / INFO_FILE).exists():
        if diagnostics or not out:
            raise InputError(f"{run} is of `fastcov coloc`, which has no `diagnostics`. Give only `out`.")
        pair = load_colocalisation(run).view(locus, gwas_locus=gwas_locus, source=source)
        save_colocalisation(pair, out, genes=genes)
    elif gwas_locus or source:
        raise InputError(f"`gwas_locus` and `source` choose a pair, but {run} is not of `fastcov coloc`.")
    else:
        save_figures(load_run(run).view(locus), out, diagnostics, genes)

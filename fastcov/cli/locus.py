"""`fastcov locus` and `fastcov demo`."""

from pathlib import Path

from fastcov.cli.options import Files, InputOptions, MethodOptions, split_study_arguments, unwrap_study_values


def locus(
    *sumstats: Path,
    panel: Files = (),
    ld: Files = (),
    ld_n: tuple[int, ...] = (),
    region: str | None = None,
    out: Path | None = None,
    plot: Path | None = None,
    genes: Path | None = None,
    diagnostics: Path | None = None,
    json: bool = False,
    inputs: InputOptions = InputOptions(),
    options: MethodOptions = MethodOptions(),
) -> None:
    """Fine-map one locus: its signals, each variant's PIP, and credible sets that reach their target.

    Args:
        sumstats: Summary statistics, as your GWAS tool wrote them. Several files are studies of one
            trait, each with its own --panel or --ld, in the same order.
        ld: A matrix of signed correlations, or a folder of them.
        ld_n: The number of people from whom that matrix was computed. Repeat it for each study.
        panel: Genotypes to take LD from: bed, pgen, VCF, BCF or BGEN. Without LD, there is taken to be one signal.
        region: The part of the file to use, as CHR:FROM-TO.
        json: Print JSON instead of a summary.
        plot: Also draw the locus into this file: .png, .pdf or .svg.
        diagnostics: Also draw each signal's diagnostic panels into this file.
        genes: A GTF, GFF3 or BED file, in the same build, to name each lead's nearest gene and draw the genes.
        out: Also write the tables and the report of `fastcov run` into this new or empty folder.
    """
    from fastcov.cli.compile_ahead import compile_in_background
    from fastcov.cli.locus_output import LocusOutput
    from fastcov.data.validation import derive_seed
    from fastcov.io import read_genes
    from fastcov.io.studies import StudiesOptions
    from fastcov.pipeline.files import finemap_studies, open_studies

    compile_in_background()
    output = LocusOutput(json, plot, diagnostics)
    gene_table = None if genes is None else read_genes(genes)
    settings = options.to_settings()
    seed = derive_seed(options.seed)
    files, panel, ld = split_study_arguments(sumstats, panel, ld)
    study_options = StudiesOptions(
        panel=unwrap_study_values(panel),
        ld=unwrap_study_values(ld),
        ld_n=unwrap_study_values(ld_n),
        **inputs.to_keywords(),
    )
    if out:
        from fastcov.batch.single_locus import run_single_locus

        loaded, signals = run_single_locus(out, files, region, study_options, settings, seed, gene_table)
    else:
        loaded, signals = finemap_studies(open_studies(files, study_options), region, settings, seed)
        if gene_table:
            chromosome = None if loaded.locus.positions is None else loaded.locus.chromosome
            gene_table.warn_of_missing_chromosomes([chromosome])
    output.show_signals(signals, loaded.account.sentences(), loaded.account.to_dict(), loaded, gene_table)


def demo(
    *,
    json: bool = False,
    plot: Path | None = None,
    diagnostics: Path | None = None,
    options: MethodOptions = MethodOptions(),
) -> None:
    """Fine-map a built-in locus. Nothing is downloaded.

    Args:
        json: Print JSON instead of a summary.
        plot: Also draw the locus into this file: .png, .pdf or .svg.
        diagnostics: Also draw each signal's diagnostic panels into this file.
    """
    from fastcov.cli.compile_ahead import compile_in_background
    from fastcov.cli.locus_output import LocusOutput
    from fastcov.data.demo import DESCRIPTION, demo_locus
    from fastcov.pipeline.finemap import finemap_signals

    compile_in_background()
    output = LocusOutput(json, plot, diagnostics)
    signals = finemap_signals(demo_locus(), rng=options.seed, **vars(options.to_settings()))
    output.show_signals(signals, [DESCRIPTION], {"notes": [DESCRIPTION]}, None, None)

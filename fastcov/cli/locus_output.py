"""What `fastcov locus` and `fastcov demo` print and draw."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from fastcov import __version__
from fastcov.json_types import JsonObject
from fastcov.results.result import Result
from fastcov.results.signals import Signals
from fastcov.results.summary import summarise

if TYPE_CHECKING:
    from fastcov.io import Genes, LoadedLocus


@dataclass(frozen=True)
class LocusOutput:
    """How the result is to be shown. A figure that could not be saved is refused before the work is done."""

    as_json: bool
    plot: Path | None
    diagnostics: Path | None

    def __post_init__(self) -> None:
        if self.plot or self.diagnostics:
            from fastcov.plot.files import validate_figure_paths

            validate_figure_paths(self.plot, self.diagnostics)

    def show_signals(
        self,
        signals: Signals,
        input_lines: list[str],
        input_values: JsonObject,
        loaded: LoadedLocus | None,
        genes: Genes | None,
    ) -> None:
        """Draw the figures, and print the `signals` with `input_lines` or, as JSON, with `input_values`."""
        if self.plot or self.diagnostics:
            from fastcov.plot.files import save_figures

            save_figures(signals, self.plot, self.diagnostics, genes)
        nearest_genes = [] if genes is None else [_find_nearest_gene(genes, result) for result in signals]
        if not self.as_json:
            print(summarise(signals, input_lines, genes=[name for name, _ in nearest_genes]))
            return
        values = signals.to_dict()
        for index, signal in enumerate(cast(list[JsonObject], values["signals"])):
            if loaded is not None:
                _add_file_columns(signal, signals[index], loaded)
            if nearest_genes:
                signal["nearest_gene"], signal["gene_distance"] = nearest_genes[index]
        print(json.dumps(values | {"input": input_values, "version": __version__}, indent=2))


def _find_nearest_gene(genes: Genes, result: Result) -> tuple[str | None, int | None]:
    positions = result.locus.positions
    return genes.nearest(
        result.locus.chromosome, None if positions is None else int(positions[result.lead_index])
    )


def _add_file_columns(signal: JsonObject, result: Result, loaded: LoadedLocus) -> None:
    """Add what the files have and a `Locus` lacks: each study's figures, and untested variants' alleles."""
    from fastcov.results.recording import record_study_results

    signal["studies"] = [asdict(study) for study in record_study_results(result, loaded)]
    untested = loaded.untested
    untested = untested.select(
        name for name in ("position", "effect_allele", "other_allele") if name in untested
    )
    for index, variant in zip(result.members(), cast(list[JsonObject], signal["variants"]), strict=True):
        if index >= len(result.locus) and untested.width:
            variant.update(untested.row(index - len(result.locus), named=True))

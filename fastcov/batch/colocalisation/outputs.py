"""Apply the prior to the stored evidence, and write the tables, the report and colocalisation.json."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np
import polars as pl

from fastcov.analysis.colocalisation import (
    PairEvidence,
    PairStatus,
    SharingPrior,
    Verdict,
    compute_false_discovery_rates,
    evaluate_evidence,
    learn_prior,
)
from fastcov.batch import provenance
from fastcov.batch.colocalisation.records import (
    ColocalisationManifest,
    decode_evidence,
    get_task_source,
    read_part_table,
)
from fastcov.batch.colocalisation.tracks import read_views
from fastcov.batch.store import FORMAT, Store
from fastcov.errors import InputError
from fastcov.output import colocalisation_tables as tables
from fastcov.output.colocalisation_tables import PAIR_KEY, PAIR_SITE, SCHEMAS, ColocalisationTable
from fastcov.output.report import colocalisation as report
from fastcov.output.table_files import scan_tsv, to_tsv

_STREAMED_TABLES: tuple[ColocalisationTable, ...] = ("signal_pairs", "shared_sets")


def write_outputs(store: Store) -> None:
    """Write every output of a `store` whose tasks have all been attempted. Only pairs.tsv is held in memory."""
    try:
        manifest = msgspec.convert(store.manifest, ColocalisationManifest)
    except msgspec.ValidationError as error:
        raise InputError(
            f"The manifest of {store.directory} is damaged ({error}). Run into a new folder."
        ) from None
    keys_by_source = defaultdict(list)
    for key in store.list_finished_keys():
        keys_by_source[get_task_source(key)].append(key)
    source_keys = {source["name"]: keys_by_source[source["name"]] for source in manifest["others"]}
    priors = _choose_priors(store, source_keys, manifest["settings"]["enrichment"])

    pair_tables = [pl.DataFrame(schema=dict(SCHEMAS["pairs"]))]
    with ExitStack() as stack:
        files = {name: stack.enter_context(store.publish_file(f"{name}.tsv")) for name in _STREAMED_TABLES}
        for name, file in files.items():
            file.write(to_tsv(pl.DataFrame(schema=dict(SCHEMAS[name])), SCHEMAS[name]))
        for source in manifest["others"]:
            for key in source_keys[source["name"]]:
                part_tables = _tabulate_part(store, key, priors[source["name"]], source["shared_samples"])
                pair_tables.append(part_tables["pairs"])
                for name, file in files.items():
                    file.write(to_tsv(part_tables[name], SCHEMAS[name], header=False))
    pairs = tables.rank_pairs(_add_q_values(pl.concat(pair_tables), priors))
    with store.publish_file("pairs.tsv") as file:
        file.write(to_tsv(pairs, SCHEMAS["pairs"]))

    info = tables.ColocalisationInfo(
        format=FORMAT,
        versions=provenance.get_versions() | {"fastcov": manifest["fastcov"]},
        gwas=manifest["gwas"],
        others=manifest["others"],
        settings=manifest["settings"],
        sources=_summarise_sources(pairs, priors),
        loci=manifest["loci"],
        shared_loci=pairs.filter(verdict=Verdict.SHARED.value)["locus"].n_unique(),
        verdicts=tables.count_verdicts(pairs),
        failures=store.read_failures(),
    )
    with store.publish_file("report.html") as file:
        file.write(_render_report(store, info, pairs).encode())
    with store.publish_file(tables.INFO_FILE) as file:
        file.write(f"{json.dumps(info, indent=2)}\n".encode())


def read_pair_rows(directory: Path, name: ColocalisationTable, pairs: pl.DataFrame) -> pl.DataFrame:
    """Read the rows of the table `name` in `directory` that belong to some `pairs`, in the order of the file."""
    table = scan_tsv(directory / f"{name}.tsv", SCHEMAS[name])
    rows = table.join(pairs.lazy(), on=list(PAIR_KEY), how="semi", maintain_order="left")
    return rows.collect(engine="streaming")


def _choose_priors(
    store: Store, source_keys: Mapping[str, Sequence[str]], enrichment: float | None
) -> dict[str, SharingPrior]:
    """A tissue shares with a GWAS at another rate than a disease does, so each source learns its own prior.

    The sources that have too few pairs for that learn one together.
    """
    if enrichment is not None:
        return dict.fromkeys(source_keys, SharingPrior(enrichment))

    def read_evidence(sources: Sequence[str]) -> Iterator[PairEvidence]:
        for key in (key for source in sources for key in source_keys[source]):
            yield from map(decode_evidence, read_part_table(store, key, "pairs")["evidence"].drop_nulls())

    priors = {source: learn_prior(read_evidence([source])) for source in source_keys}
    small_sources = [source for source, prior in priors.items() if not prior.pair_count]
    return priors | dict.fromkeys(small_sources, learn_prior(read_evidence(small_sources)))


def _tabulate_part(
    store: Store, key: str, prior: SharingPrior, has_shared_samples: bool
) -> dict[ColocalisationTable, pl.DataFrame]:
    pair_rows = []
    signal_rows = []
    set_rows = []
    for stored in read_part_table(store, key, "pairs").iter_rows(named=True):
        pair_key = {name: stored[name] for name in PAIR_KEY}
        row = pair_key | {name: stored[name] for name in PAIR_SITE} | {"shared_samples": has_shared_samples}
        if stored["evidence"] is None:
            pair_rows.append(row | {"status": stored["status"], "verdict": Verdict.CANNOT_TELL.value})
            continue
        result = evaluate_evidence(decode_evidence(stored["evidence"]), prior)
        pair_rows.append(row | tables.describe_pair(result, has_shared_samples))
        for pair in tables.select_signal_pairs(result):
            numbers = {
                "signal": pair.first_index + 1,
                "other_signal": stored["other_signals"][pair.second_index],
            }
            signal_rows.append(pair_key | numbers | tables.describe_signal_pair(pair, has_shared_samples))
            if tables.has_shared_set(pair):
                members = {"id": list(pair.credible_set), "probability": list(pair.set_probabilities)}
                set_rows.append(pair_key | numbers | members)
    list_columns = {"id": pl.List(pl.String), "probability": pl.List(pl.Float64)}
    sets = pl.DataFrame(set_rows, {**tables.SIGNAL_KEY, **list_columns}).explode(*list_columns)
    variants = read_part_table(store, key, "set_variants")
    return {
        "pairs": pl.DataFrame(pair_rows, dict(SCHEMAS["pairs"])),
        "signal_pairs": pl.DataFrame(signal_rows, dict(SCHEMAS["signal_pairs"])),
        "shared_sets": sets.join(variants, on=["locus", "id"], how="left", maintain_order="left"),
    }


def _add_q_values(pairs: pl.DataFrame, priors: Mapping[str, SharingPrior]) -> pl.DataFrame:
    """A false discovery rate holds only under a prior that fits the pairs, so only learned priors give one."""
    has_learned_prior = pairs["source"].is_in(
        [source for source, prior in priors.items() if prior.pair_count]
    )
    probabilities = np.where(has_learned_prior.to_numpy(), pairs["probability"].to_numpy(), np.nan)
    return pairs.with_columns(
        q_value=pl.Series(compute_false_discovery_rates(probabilities), nan_to_null=True)
    )


def _summarise_sources(
    pairs: pl.DataFrame, priors: Mapping[str, SharingPrior]
) -> dict[str, tables.SourceSummary]:
    counts: dict[str, dict[str, int]] = {source: defaultdict(int) for source in priors}
    for source, status, count in pairs.group_by("source", "status").len().iter_rows():
        counts[source][status] = count
    return {
        source: tables.SourceSummary(
            enrichment=prior.enrichment,
            weak_rate=prior.weak_rate,
            saturation=prior.saturation,
            learned_from=prior.pair_count,
            pairs=sum(counts[source].values()),
            tested=counts[source][PairStatus.TESTED],
            too_little_overlap=counts[source][PairStatus.TOO_LITTLE_OVERLAP],
            different_build=counts[source][PairStatus.DIFFERENT_BUILD],
        )
        for source, prior in priors.items()
    }


def _render_report(store: Store, info: tables.ColocalisationInfo, pairs: pl.DataFrame) -> str:
    listed_pairs = report.select_listed_pairs(pairs)
    detailed_pairs = report.select_detailed_pairs(listed_pairs)
    signal_pairs, shared_sets = (
        read_pair_rows(store.directory, name, detailed_pairs) for name in _STREAMED_TABLES
    )
    views = read_views(store, detailed_pairs, shared_sets, None)
    return report.render_page(info, listed_pairs, detailed_pairs, signal_pairs, views)

"""Select samples from a panel."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from fastcov.errors import InputError
from fastcov.io.text.files import read_text_blocks
from fastcov.io.text.lines import LineFilter, SkipReason


def read_sample_list(path: Path, panel_ids: set[str]) -> set[str]:
    """Read a list of IID, or of FID and IID, as whichever of IID, FID and FID_IID matches most `panel_ids`."""
    line_filter = LineFilter(path, "FID IID")
    lines = [line for block in read_text_blocks(path) for line in line_filter.select_lines(block).rows()]
    rows = [_split_ids(text) for _, text in lines]
    candidates = [[row[-1] for row in rows], [row[0] for row in rows], ["_".join(row) for row in rows]]
    sample_ids = max(candidates, key=lambda ids: len(panel_ids.intersection(ids)))
    for (number, text), sample_id in zip(lines, sample_ids, strict=True):
        if sample_id not in panel_ids:
            line_filter.skip_line(SkipReason.NOT_IN_PANEL, number, text)
    line_filter.log_counts(lambda text: panel_ids.intersection(_split_ids(text.lstrip("#"))))
    return set(sample_ids)


def _split_ids(line: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', line)[:2]


def find_sample_indices(samples: Collection[str], panel_ids: list[str], path: Path) -> np.ndarray:
    """Find `samples` in `panel_ids`. If most of both lists are unmatched, their ids are of different kinds."""
    indices = np.flatnonzero([sample in samples for sample in panel_ids])
    if len(indices) < max(2, min(len(samples), len(panel_ids)) / 2):
        unknown_id = min(set(samples) - set(panel_ids), default=None)
        example = f"; it also lists {unknown_id}, which is not there" if unknown_id else ""
        raise InputError(
            f"`samples` names {len(indices):,} of the {len(panel_ids):,} samples in {path}, whose ids are like "
            f"{panel_ids[0]}{example}. List only samples of the panel: one id on each line, or a family id "
            "and an id."
        )
    return indices

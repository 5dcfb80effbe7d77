"""Genomic coordinates: chromosome names, regions, and an index of a table's rows by region."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import polars as pl

from fastcov.errors import InputError

MAX_POSITION = 2**31 - 1
PLINK_CODES = {"23": "X", "24": "Y", "25": "X", "26": "MT"}  # in humans
# The normalised headers of an interval's chromosome, start and end.
INTERVAL_HEADERS = (
    {"chr", "chrom", "chromosome", "seqnames"},
    {"start", "from", "chromstart", "begin", "startbp", "bpstart", "startpos", "posstart"},
    {"end", "to", "stop", "chromend", "endbp", "bpend", "endpos", "posend"},
)
_CHROMOSOME_SYNONYMS = {"XY": "X", "PAR1": "X", "PAR2": "X", "M": "MT"}
_UNIT_MULTIPLIERS = {"": 1, "k": 10**3, "m": 10**6}
_GROUPED_DIGITS = r"\d{1,3}(?:[,_'’\s]\d{3})+(?!\d)|\d{1,3}(?:\.\d{3}){2,}"
# Its groups are the number and the unit.
_POSITION_PATTERN = rf"({_GROUPED_DIGITS}|\d{{1,12}}(?:\.\d+)?(?:e\+?\d\d?)?)(?: ?([km])(?:bp?)?| ?bp)?"
REGION_PATTERN = re.compile(
    rf"([\w.]{{1,60}}) ?: ?{_POSITION_PATTERN} ?(?:[-–—:]|\.\.) ?{_POSITION_PATTERN}(?!\w|\.\d)",
    re.IGNORECASE,
)


def normalise_chromosome(name: str) -> str:
    """Convert a chromosome's name to its canonical form.

    Whether 23 is X depends on the species: see `map_human_chromosome_codes`.

    Args:
        name: The name in a file.

    Returns:
        The name in upper case, without a chr prefix or leading zeros.

    >>> [normalise_chromosome(name) for name in ("chr1", "01", "1.0", "23", "chrX")]
    ['1', '1', '1', '23', 'X']
    """
    name = unicodedata.normalize("NFKC", name).strip().upper().removeprefix("CHR")
    if re.fullmatch(r"\d+(\.0+|(\.\d+)?E\+0\d)", name):  # a column of numbers that was saved as floats
        name = f"{float(name):g}"
    name = name.lstrip("0") or "0"
    return _CHROMOSOME_SYNONYMS.get(name, name)


def map_human_chromosome_codes(names: Collection[str]) -> dict[str, str]:
    """Find PLINK's numeric codes for X, Y and MT among a file's chromosomes.

    Args:
        names: The file's normalised chromosome names.

    Returns:
        The name for each code in `names`; empty if `names` shows that the codes are autosomes.

    >>> [map_human_chromosome_codes(names) for names in ({"1", "23"}, {"23", "X"}, {"23", "29"})]
    [{'23': 'X'}, {}, {}]
    """
    has_code_and_name = any(code in names and PLINK_CODES[code] in names for code in ("23", "24"))
    if has_code_and_name or any(str(number) in names for number in range(27, 60)):
        return {}
    return {code: name for code, name in PLINK_CODES.items() if code in names}


def find_interval_columns(headers: list[str]) -> list[int] | None:
    """Locate the columns of an interval.

    Args:
        headers: Normalised headers.

    Returns:
        The indices of the chromosome, the start and the end, or None if any is absent.
    """
    matches = [
        [index for index, header in enumerate(headers) if header in names] for names in INTERVAL_HEADERS
    ]
    return [indices[0] for indices in matches] if all(matches) else None


def parse_position(text: str, unit: str = "") -> int | None:
    """Parse a position that may have digit grouping, an exponent or a unit.

    Args:
        text: The position.
        unit: The default unit: "k" for kb, "m" for Mb, or "" for base pairs.

    Returns:
        The position in base pairs, or None if `text` is not a whole number of them.

    >>> [parse_position(text) for text in ("20,500,000", "20.5 Mb", "2.05e7", "20.5")]
    [20500000, 20500000, 20500000, None]
    """
    match = re.fullmatch(_POSITION_PATTERN, text.strip(), re.IGNORECASE)
    if not match:
        return None
    number = match[1]
    unit = (match[2] or unit).lower()
    has_thousands_dots = number.count(".") > 1 or (not unit and re.fullmatch(r"\d{1,3}\.\d{3}", number))
    group_separator = r"\D" if has_thousands_dots else r"[,_'’\s]"
    position = Decimal(re.sub(group_separator, "", number)) * _UNIT_MULTIPLIERS[unit]
    return int(position) if position == int(position) else None


@dataclass(frozen=True)
class Region:
    """A closed interval of one chromosome.

    Attributes:
        chromosome: The chromosome's normalised name.
        start: The first position, in base pairs.
        end: The last position, in base pairs.
    """

    chromosome: str
    start: int
    end: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "chromosome", normalise_chromosome(str(self.chromosome)))
        object.__setattr__(self, "start", int(self.start))  # BGEN's index rejects NumPy integers
        object.__setattr__(self, "end", int(self.end))
        if self.end < self.start:
            raise InputError(f"The region {self} ends before it starts. Write it as CHR:FROM-TO.")

    @classmethod
    def parse(cls, text: str | Region) -> Region:
        """Parse a region.

        Args:
            text: CHR:FROM-TO, in base pairs, kb or Mb. A `Region` is returned unchanged.

        Returns:
            The region.

        >>> print(Region.parse("chr7:20,000,000-21000000"))
        7:20000000-21000000
        """
        if isinstance(text, Region):
            return text
        match = REGION_PATTERN.fullmatch(" ".join(str(text).split()))
        if match:
            chromosome, start_text, start_unit, end_text, end_unit = match.groups("")
            start = parse_position(start_text, start_unit)
            end = parse_position(end_text, end_unit)
            if end_unit and not start_unit:  # in 20-21Mb, the unit applies to both
                scaled_start = parse_position(start_text, end_unit)
                if scaled_start and scaled_start <= (end or 0):
                    start = scaled_start
            if start is not None and end is not None:
                return cls(chromosome, start, end)
        raise InputError(f"Cannot read the region {text!r}. Write it as in 7:20000000-21000000.")

    def __str__(self) -> str:
        return f"{self.chromosome}:{self.start}-{self.end}"

    @property
    def chromosome_aliases(self) -> list[str]:
        """The names that a file may use for this chromosome, in order of preference."""
        codes = [code for code, name in PLINK_CODES.items() if name == self.chromosome]
        aliases = [self.chromosome, PLINK_CODES.get(self.chromosome, self.chromosome), *codes]
        return list(dict.fromkeys(aliases))

    def resolve_chromosome(self, names: Collection[str]) -> Region:
        """Adopt a file's name for the chromosome: X for 23, or 23 for X.

        Args:
            names: The file's normalised chromosome names.

        Returns:
            The region under the first of its `chromosome_aliases` in `names`; unchanged if there is none.
        """
        name = next((alias for alias in self.chromosome_aliases if alias in names), self.chromosome)
        return Region(name, self.start, self.end)

    def is_within(self, other: Region) -> bool:
        """Test for containment.

        Args:
            other: Another region.

        Returns:
            True if `other` contains all of this region.
        """
        return self.chromosome == other.chromosome and other.start <= self.start <= self.end <= other.end

    def build_filter(self) -> pl.Expr:
        """Build a predicate on a table's `chromosome` and `position` columns.

        Returns:
            An expression that is true for rows in the region, under any of its `chromosome_aliases`.
        """
        start = min(self.start, MAX_POSITION)
        end = min(self.end, MAX_POSITION)
        return pl.col("chromosome").is_in(self.chromosome_aliases) & pl.col("position").is_between(start, end)


def take_rows(table: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    """Gather rows from a table. Slicing first skips most of a large table's chunks.

    Args:
        table: Any table.
        rows: Row indices in ascending order.

    Returns:
        A copy of those rows.
    """
    if not len(rows):
        return table.clear()
    return table.slice(rows[0], rows[-1] + 1 - rows[0])[rows - rows[0]]


class RowIndex:
    """Finds a table's rows by trait and region in logarithmic time, whatever their order.

    Each row has a 64-bit key: codes for its trait and chromosome in the high half, and position + 1 in the low half.

    Args:
        table: A table with any of the columns `trait`, `chromosome` and `position`.
    """

    def __init__(self, table: pl.DataFrame) -> None:
        self._codes: dict[str, dict[str, int]] = {}
        keys = np.zeros(table.height, np.int64)
        for name in ("trait", "chromosome"):
            if name in table:
                runs = table[name].rle().struct.unnest()
            else:
                runs = pl.DataFrame({"len": [table.height], "value": [""]})
            run_values = runs["value"].fill_null("")
            categories = run_values.unique(maintain_order=True).to_list()
            self._codes[name] = {category: code for code, category in enumerate(categories)}
            run_codes = run_values.cast(pl.Enum(categories)).to_physical().to_numpy()
            keys *= len(categories)
            keys += np.repeat(run_codes, runs["len"].to_numpy())
        keys <<= 32
        if "position" in table:
            keys += table["position"].fill_null(-1).to_numpy()
            keys += 1  # rows without a position sort before any region
        is_sorted = (keys[1:] >= keys[:-1]).all()
        self._sort_order = None if is_sorted else np.argsort(keys).astype(np.uint32)
        self._sorted_keys = keys if self._sort_order is None else keys[self._sort_order]

    @property
    def chromosomes(self) -> Collection[str]:
        """The table's chromosomes."""
        return self._codes["chromosome"].keys()

    def find_rows(self, region: Region | None = None, trait: str | None = None) -> np.ndarray:
        """Look up rows.

        Args:
            region: The region, or None for all positions.
            trait: The trait, or None for all traits.

        Returns:
            The indices of the matching rows, in ascending order.
        """
        trait_codes = self._codes["trait"]
        chromosome_codes = self._codes["chromosome"]
        if region:
            region = region.resolve_chromosome(chromosome_codes)
        if region and region.chromosome not in chromosome_codes:
            return np.empty(0, np.int64)
        if trait is not None and trait not in trait_codes:
            return np.empty(0, np.int64)

        selected_codes = list(trait_codes.values()) if trait is None else [trait_codes[trait]]
        base_keys = (np.array(selected_codes, np.int64) * len(chromosome_codes)) << 32
        if region:
            base_keys += chromosome_codes[region.chromosome] << 32
            start_keys = base_keys + min(max(region.start, 0), MAX_POSITION) + 1
            stop_keys = base_keys + min(max(region.end, 0), MAX_POSITION) + 2
        else:
            start_keys = base_keys
            stop_keys = base_keys + (len(chromosome_codes) << 32)
        starts = np.searchsorted(self._sorted_keys, start_keys)
        stops = np.searchsorted(self._sorted_keys, stop_keys)
        ranges = (np.arange(start, stop) for start, stop in zip(starts, stops, strict=True))
        rows = np.concatenate([np.empty(0, np.int64), *ranges])
        return rows if self._sort_order is None else np.sort(self._sort_order[rows]).astype(np.int64)

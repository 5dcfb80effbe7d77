"""Write a matrix of r in each program's format, following the formats' specifications."""

import gzip
import struct

import numpy as np
from scipy import sparse

VCOR_COLUMNS = {"CHROM": "chr", "POS": "pos", "ID": "id", "REF": "other_allele", "ALT": "effect_allele"}


def write_npz(stem, r, table):
    sparse.save_npz(f"{stem}.npz", sparse.coo_matrix((np.tril(r) - np.eye(len(r)) / 2).astype(np.float32)))
    variants = table.select(
        rsid="id", chromosome="chr", position="pos", allele1="other_allele", allele2="effect_allele"
    )
    with gzip.open(f"{stem}.gz", "wb") as file:
        file.write(variants.write_csv(separator="\t").encode())


def write_bcor(stem, r, table, precision=1, sample_count=400):
    metadata = b""
    rows = table["id", "pos", "chr", "other_allele", "effect_allele"].rows()
    for index, (name, position, *strings) in enumerate(rows):
        record = struct.pack(f"<IH{len(name)}sI", index, len(name), name.encode(), position)
        for string, length in zip(map(str, strings), "HII", strict=True):
            record += struct.pack(f"<{length}", len(string)) + string.encode()
        metadata += struct.pack("<I", len(record)) + record
    width = (2, 4, 8, 1)[precision]
    pairs = np.rint((1 + r[np.triu_indices(len(r), 1)]) * 2.0 ** (8 * width - 2))
    missing_code = {1: 208, 2: 53248, 4: 3489660928, 8: 14987979559889010688}[width]
    pairs = np.where(np.isnan(pairs), missing_code, pairs).astype(f"<u{width}").tobytes()
    start = 32 + len(metadata)
    header = struct.pack("<7sQIIBQ", b"bcor1.1", start + len(pairs), sample_count, len(r), precision, start)
    with open(f"{stem}.bcor", "wb") as file:
        file.write(header + metadata + pairs)


def write_vcor(stem, r, table, max_row_distance=None):
    """`max_row_distance` limits the pairs that are written, as PLINK's window does."""
    first, second = np.nonzero(np.triu(np.tri(len(r), k=max_row_distance or len(r)), 1))
    first_variants, second_variants = (
        table[rows].select(**{f"{header}_{side}": name for header, name in VCOR_COLUMNS.items()})
        for side, rows in (("A", first), ("B", second))
    )
    pairs = (
        first_variants.hstack(second_variants)
        .with_columns(UNPHASED_R=r[first, second].round(6))
        .rename({"CHROM_A": "#CHROM_A"})
    )
    pairs.write_csv(f"{stem}.vcor", separator="\t")


def write_vcor1(stem, r, table, triangle=False):
    rows = (row[: index + 1] if triangle else row for index, row in enumerate(r))
    with open(f"{stem}.unphased.vcor1", "w") as file:
        file.writelines("\t".join(f"{value:.6g}" for value in row) + "\n" for row in rows)
    table[["id"]].write_csv(f"{stem}.unphased.vcor1.vars", include_header=False)


def write_vcor1_bin(stem, r, table, triangle=False):
    (r[np.tril_indices(len(r))] if triangle else r).astype("<f4").tofile(f"{stem}.unphased.vcor1.bin")
    table[["id"]].write_csv(f"{stem}.unphased.vcor1.bin.vars", include_header=False)


WRITERS = (write_npz, write_bcor, write_vcor, write_vcor1, write_vcor1_bin)

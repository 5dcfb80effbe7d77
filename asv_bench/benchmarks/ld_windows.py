"""The memory that a locus needs when its LD is part of a window as large as UK Biobank's."""

import struct
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from numpy.lib import format as npy

import fastcov as fc

from .inputs import simulate_genotypes, standardise_genotypes

WINDOW_SIZE = 25_000
LOCUS_SIZE = 4000
SAMPLE_COUNT = 500
SPACING = 120
LOCUS_START = 10_000


def iterate_ld_rows(scaled):
    """Yield each row of the LD matrix with its index, holding at most 1,000 rows in memory."""
    for start in range(0, WINDOW_SIZE, 1000):
        yield from enumerate(scaled[:, start : start + 1000].T @ scaled, start)


def write_npz(scaled, variants):
    coo_arrays = {
        "row": ("<i4", (np.full(index + 1, index) for index in range(WINDOW_SIZE))),
        "col": ("<i4", (np.arange(index + 1) for index in range(WINDOW_SIZE))),
        "data": ("<f4", (np.append(row[:index], 0.5) for index, row in iterate_ld_rows(scaled))),
    }
    with zipfile.ZipFile("npz/w.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, value in {"format": b"coo", "shape": (WINDOW_SIZE, WINDOW_SIZE)}.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, value)
        for name, (dtype, rows) in coo_arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                shape = (WINDOW_SIZE * (WINDOW_SIZE + 1) // 2,)
                npy.write_array_header_1_0(member, {"descr": dtype, "fortran_order": False, "shape": shape})
                member.writelines(row.astype(dtype).tobytes() for row in rows)
    variants.write_parquet("npz/w.parquet")


def write_bcor(scaled, variants):
    record = struct.Struct("<IIH7sIH1sI1sI1s")
    variant_records = b"".join(
        record.pack(record.size - 4, index, 7, name.encode(), position, 1, b"1", 1, b"A", 1, b"G")
        for index, (name, position) in enumerate(variants["id", "position"].rows())
    )
    start = 32 + len(variant_records)
    with open("bcor/w.bcor", "wb") as file:
        file.write(
            struct.pack(
                "<7sQIIBQ",
                b"bcor1.1",
                start + WINDOW_SIZE * (WINDOW_SIZE - 1),
                SAMPLE_COUNT,
                WINDOW_SIZE,
                0,
                start,
            )
        )
        file.write(variant_records)
        file.writelines(
            np.rint((1 + row[index + 1 :]) * 2**14).astype("<u2") for index, row in iterate_ld_rows(scaled)
        )


def write_vcor1(scaled, variants):
    with open("vcor1/w.unphased.vcor1.bin", "wb") as file:
        file.writelines(row for _, row in iterate_ld_rows(scaled))
    variants[["id"]].write_csv("vcor1/w.unphased.vcor1.bin.vars", include_header=False)


class LocusFromWindow:
    """4,000 tested variants of 25,000: contiguous, or alternating with untested ones. Writes 5 GB."""

    params = [["npz", "bcor", "vcor1"], [1, 2]]
    param_names = ["format", "step"]
    timeout = 900

    def setup_cache(self):
        scaled = standardise_genotypes(simulate_genotypes(WINDOW_SIZE, SAMPLE_COUNT)).astype(np.float32)
        indices = np.arange(WINDOW_SIZE)
        variants = pl.DataFrame(
            {"id": [f"rs{index:05}" for index in indices], "chromosome": 1, "position": 1 + SPACING * indices}
            | {"effect_allele": "G", "other_allele": "A"}
        )
        for format, write in zip(self.params[0], (write_npz, write_bcor, write_vcor1), strict=True):
            Path(format).mkdir()
            write(scaled, variants)
        trait = (
            np.random.default_rng(0).standard_normal(SAMPLE_COUNT)
            + 10 * scaled[:, LOCUS_START + LOCUS_SIZE // 2]
        )
        variants.with_columns(z=trait @ scaled, n=100_000).write_parquet("window.parquet")

    def peakmem_load_and_finemap(self, format, step):
        statistics = pl.read_parquet("window.parquet")[LOCUS_START : LOCUS_START + LOCUS_SIZE * step : step]
        assert len(fc.finemap_signals(fc.load_locus(statistics, ld=format, ld_n=SAMPLE_COUNT).locus))

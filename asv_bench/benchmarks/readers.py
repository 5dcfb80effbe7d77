"""Reading summary statistics, panels and LD matrices, and joining them into a locus."""

import gzip
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
from asv_runner.benchmarks.mark import SkipNotImplemented
from bed_reader import to_bed
from scipy import sparse
from scipy.special import ndtr

from fastcov.io import load_locus, open_panel, read_haplotypes, read_ld, read_sumstats

from .inputs import compute_ld_matrix, simulate_genotypes

SPACING = 250


def simulate_gwas_table(row_count, chromosome_count):
    """Return null results with fastGWA's columns."""
    rng = np.random.default_rng(0)
    rows = np.arange(row_count)
    per_chromosome = -(-row_count // chromosome_count)
    z = rng.standard_normal(row_count)
    se = rng.uniform(0.002, 0.02, row_count)
    table = {
        "CHR": rows // per_chromosome + 1,
        "SNP": "rs" + pl.Series(rows).cast(pl.String),
        "POS": (rows % per_chromosome + 1) * SPACING,
        "A1": pl.Series(["A", "T"]).gather(rng.integers(2, size=row_count)),
        "A2": pl.Series(["C", "G"]).gather(rng.integers(2, size=row_count)),
        "N": rng.integers(450_000, 455_000, row_count),
        "AF1": rng.uniform(0.01, 0.99, row_count),
        "BETA": z * se,
        "SE": se,
        "P": 2 * ndtr(-np.abs(z)),
    }
    return pl.DataFrame(table).with_columns(pl.col(pl.Float64).round_sig_figs(6))


def write_gwas(path, row_count):
    with gzip.open(path, "wb", compresslevel=1) if path.suffix == ".gz" else path.open("wb") as file:
        for index, batch in enumerate(simulate_gwas_table(row_count, 22).iter_slices(500_000)):
            file.write(batch.write_csv(separator="\t", include_header=index == 0).encode())


class WholeGwas:
    """A gzipped genome-wide file, beside a bare scan of it."""

    params = [1_000_000, 10_000_000]
    param_names = ["rows"]
    timeout = 600
    number = 1
    repeat = 3

    def setup_cache(self):
        for row_count in self.params:
            write_gwas(Path(f"{row_count}.gz"), row_count)

    def time_read_sumstats(self, row_count):
        read_sumstats(f"{row_count}.gz")

    def time_bare_scan(self, row_count):
        pl.scan_csv(f"{row_count}.gz", separator="\t").collect()

    def time_read_and_take_1000_loci(self, row_count):
        sumstats = read_sumstats(f"{row_count}.gz")
        for locus in range(1000):
            start = locus // 22 * 200_000
            sumstats.select_rows(region=f"{locus % 22 + 1}:{start}-{start + 1_000_000}")

    def peakmem_read_sumstats(self, row_count):
        read_sumstats(f"{row_count}.gz").select_rows(region="1:1-1000000")


class Layouts:
    """200,000 rows, in each layout that has its own path through the reader."""

    params = ["tabs.tsv", "commas.csv", "aligned.txt", "gwas.vcf"]
    param_names = ["file"]

    def setup_cache(self):
        table = simulate_gwas_table(200_000, 22)
        table.write_csv("tabs.tsv", separator="\t")
        table.write_csv("commas.csv")
        Path("aligned.txt").write_text(table.write_csv(separator="\t").replace("\t", "   "))
        fixed = {"#CHROM": "CHR", "POS": "POS", "ID": "SNP", "REF": "A2", "ALT": "A1"}
        fixed |= dict.fromkeys(("QUAL", "FILTER", "INFO"), pl.lit(".")) | {"FORMAT": pl.lit("ES:SE:LP:AF")}
        study = pl.concat_str("BETA", "SE", -pl.col("P").log10(), "AF1", separator=":")
        rows = table.select(**fixed, study=study).write_csv(separator="\t")
        Path("gwas.vcf").write_text(f"##fileformat=VCFv4.2\n{rows}")

    def time_read_sumstats(self, file):
        read_sumstats(file)


class Haplotypes:
    """1,000 haplotypes of 4,000 variants."""

    params = ["phased.hap", "phased.vcf"]
    param_names = ["file"]

    def setup_cache(self):
        haplotypes = (simulate_genotypes(4000, 1000) > 0).T.astype(int)
        np.savetxt("phased.hap", haplotypes, "%d")
        sites = [f"rs{k} {SPACING * (k + 1)} A G" for k in range(4000)]
        Path("phased.legend").write_text("\n".join(["id position a0 a1", *sites, ""]))
        header = "##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description=>\n"
        header += "\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *map(str, range(500))])
        row = "1\t%d\t.\tA\tG\t.\t.\t.\tGT" + "\t%d|%d" * 500
        positions = SPACING * np.arange(1, 4001)
        np.savetxt("phased.vcf", np.column_stack([positions, haplotypes]), row, header=header, comments="")

    def time_read_haplotypes(self, file):
        read_haplotypes(file)


class LocusFromPanel:
    """4,000 variants and 500 samples, with the panel's index already read, as in a whole-GWAS run."""

    params = ["bed", "pgen", "vcf.gz", "bgen"]
    param_names = ["format"]

    def setup_cache(self):
        table = simulate_gwas_table(4000, 1)
        table.write_csv("locus.tsv", separator="\t")
        columns = {
            "chromosome": "CHR",
            "sid": "SNP",
            "bp_position": "POS",
            "allele_1": "A2",
            "allele_2": "A1",
        }
        to_bed(
            "panel.bed",
            simulate_genotypes(4000),
            {field: table[column].to_list() for field, column in columns.items()},
        )
        if shutil.which("plink2") and shutil.which("tabix"):
            for output in ("--make-pgen", "--export vcf bgz", "--export bgen-1.2"):
                command = f"plink2 --bfile panel {output} --out panel"
                subprocess.run(command.split(), check=True, capture_output=True)
            subprocess.run(["tabix", "-p", "vcf", "panel.vcf.gz"], check=True)

    def setup(self, format):
        if not Path(f"panel.{format}").exists():
            raise SkipNotImplemented("needs plink2 and tabix to write the panel")
        self.sumstats = read_sumstats("locus.tsv")
        self.panel = open_panel(f"panel.{format}")
        load_locus(self.sumstats, panel=self.panel)

    def time_load_locus(self, format):
        load_locus(self.sumstats, panel=self.panel)


class Matrices:
    """The LD of 2,000 variants."""

    params = ["ld.txt", "ld.npy", "ld.npz", "ld.bin", "pairs.ld"]
    param_names = ["file"]

    def setup_cache(self):
        matrix = compute_ld_matrix(simulate_genotypes(2000))
        np.savetxt("ld.txt", matrix, fmt="%.6g", delimiter="\t")
        np.save("ld.npy", matrix)
        sparse.save_npz("ld.npz", sparse.coo_matrix(np.tril(matrix, -1) + np.eye(2000) / 2, dtype=np.float32))
        simulate_gwas_table(2000, 1).select("SNP", "CHR", "POS", "A1", "A2").write_parquet("ld.parquet")
        matrix.astype("<f4").tofile("ld.bin")
        first, second = np.triu_indices(len(matrix), 1)
        pairs = pl.DataFrame({"SNP_A": first, "SNP_B": second, "R": matrix[first, second]})
        pairs.write_csv("pairs.ld", separator="\t", float_precision=6)

    def time_read_ld(self, file):
        read_ld(file)

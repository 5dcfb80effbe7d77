"""Each reader returns a result or raises InputError on a mutated file. FUZZ_ROUNDS sets the iteration count."""

import os
import random

import pytest

from fastcov.errors import InputError
from fastcov.io import load_locus, open_panel
from fastcov.io.region_files import read_regions

ROUND_COUNT = int(os.environ.get("FUZZ_ROUNDS", 120))
MUTATION_TOKENS = [
    *"\t\n\r ,;|\"'#:.-eE019x\0",
    "NA",
    "inf",
    "nan",
    "1e999",
    "1e-9999999999999999999999",
    "9" * 30,
    "−",
    "é",
    "\ufeff",
    '""',
    "##",
    "Mb",
    "-9",
    "²",
]
SUMSTATS_TEXT = "SNP CHR BP A1 A2 FRQ OR SE P N gene / rs0 7 1000 A C 0.2 1.1 0.02 2e-6 5000 g"
SUMSTATS_TEXT += " / rs1 7 1100 T G 0.7 0.9 0.02 1e-7 5000 g"
SEED_FILES = {
    "s.txt": [
        SUMSTATS_TEXT,
        'locus alleles beta ci_lower ci_upper n_cases n_controls / 7:1000 ["A","C"] 0.1 0.05 0.15 1.000 2.000'
        ' / 7:1100 ["A","G"] 0 -1 1 5 6',
        "##trait=<ID=t,TotalSamples=90,TotalCases=30> / #CHROM POS ID REF ALT QUAL FILTER INFO FORMAT t / "
        "7 1000 . A C . . RSID=rs0 ES:SE:LP 1:0.5:1.3 / 7 1100 rs1 A G . . . ES:SE:NS 1:1:80",
        "rs0 -2.5 / rs1 3",
    ],
    "ld.txt": [
        "rs0 rs1 / rs0 1 -0.5 / rs1 -0.5 1",
        "CHROM_A POS_A ID_A REF_A MAJ_A CHROM_B POS_B ID_B REF_B MAJ_B UNPHASED_R / 7 1000 rs0 A A 7 1100 rs1 T G 0.5",
    ],
    "p.bim": ["7 rs0 0 1000 A C / 7 rs1 0 1100 T G"],
    "regions.txt": ["7:20.5Mb-21Mb / 8 1,000 2,000 name", "chr start end / 7 1 2e6"],
    "samples.txt": ["f0 p0 / f1 p1 / f2 p2"],
}


def mutate_text(text, rng):
    text = text.replace(" / ", "\n").replace(" ", rng.choice("\t ;")) + "\n"
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 0, 1, 1, 2, 5, 200])
        text = text[:start] + rng.choice([*MUTATION_TOKENS, "", "", text[start:end] * 2]) + text[end:]
    return text.encode()


@pytest.mark.parametrize("name", SEED_FILES)
def test_mutated_file_raises_only_input_error(write, write_bed, study, tmp_path, name):
    bed = write_bed(tmp_path / "p.bed", study.genotypes[:, :2], [1000, 1100], ["A", "T"], ["C", "G"])
    sumstats_path = write(SUMSTATS_TEXT)
    rng = random.Random(0)
    outcomes = set()
    readers = {
        "s.txt": lambda path: load_locus(path, panel=bed),
        "ld.txt": lambda path: load_locus(sumstats_path, ld=path),
        "p.bim": lambda path: load_locus(sumstats_path, panel=path),
        "regions.txt": read_regions,
        "samples.txt": lambda path: open_panel(bed, samples=path).read_genotypes("7:1-2000"),
    }
    for _ in range(ROUND_COUNT):
        content = mutate_text(rng.choice(SEED_FILES[name]), rng)
        try:
            readers[name](write(content, name))
            outcomes.add("read")
        except InputError:
            outcomes.add("rejected")
        except Exception as error:
            error.add_note(f"File content: {content!r}")
            raise
    assert outcomes == {"read", "rejected"}

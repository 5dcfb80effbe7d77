"""One set of genes, in each format and each text encoding."""

import csv
import gzip
import io

import pytest

import fastcov as fc
from fastcov.io import Region

GENES = [
    ("ABC 1", "7", 101, 900, "+", [101, 501, 801], [250, 600, 900]),
    ("DEF", "7", 701, 2000, "-", [701, 1901], [800, 2000]),
    ("XYZ", "X", 11, 50, "+", [11], [50]),
]
# Gene, chromosome, strand and exons. The last is not protein-coding.
TRANSCRIPTS = [
    ("ABC 1", "7", "+", [(101, 200), (801, 900)]),
    ("ABC 1", "7", "+", [(151, 250), (501, 600)]),
    ("DEF", "7", "-", [(701, 800), (1901, 2000)]),
    ("XYZ", "X", "+", [(11, 50)]),
    ("LINC", "7", "+", [(3001, 3100)]),
]


def get_biotype(name):
    return "lncRNA" if name == "LINC" else "protein_coding"


def generate_gtf_rows():
    for index, (name, chromosome, strand, exons) in enumerate(TRANSCRIPTS):
        attributes = f'gene_id "G{name[0]}"; transcript_id "T{index}"; '
        attributes += f'gene_name "{name}"; gene_type "{get_biotype(name)}";'
        for start, end in exons:
            yield [f"chr{chromosome}", "test", "exon", start, end, ".", strand, ".", attributes]


def generate_gff3_rows():
    spans = {name: (start, end) for name, _, start, end, *_ in GENES} | {"LINC": (3001, 3100)}
    for index, (name, chromosome, strand, exons) in enumerate(TRANSCRIPTS):
        gene = f"ID=gene-{name[0]};Name={name.replace(' ', '%20')};gene_biotype={get_biotype(name)}"
        features = [("region", (1, 10**6), f"ID=r{index}")]
        if index != 1:  # the second transcript is of the first gene
            features.append(("gene", spans[name], gene))
        features += [
            ("mRNA", (exons[0][0], exons[-1][1]), f"ID=T{index};Parent=gene-{name[0]};Name=NM_{index}")
        ]
        features += [("exon", exon, f"Parent=T{index}") for exon in exons]
        for feature, span, attributes in features:
            accession = {"7": "NC_000007.14", "X": "NC_000023.11"}[chromosome]
            yield [accession, "test", feature, *span, ".", strand, ".", attributes]


def generate_bed_rows():
    for name, chromosome, strand, exons in TRANSCRIPTS[:-1]:
        start = exons[0][0] - 1
        end = exons[-1][1]
        sizes = "".join(f"{exon_end - exon_start + 1}," for exon_start, exon_end in exons)
        offsets = "".join(f"{exon_start - 1 - start}," for exon_start, _ in exons)
        yield [chromosome, start, end, name, 0, strand, start, end, 0, len(exons), sizes, offsets]


def format_tsv(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def encode_as_spreadsheet(rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([*rows, [""] * 9])
    return text.getvalue().encode("utf-8-sig")


ENCODERS = {
    "plain": lambda rows: (
        f"##made by a test\ntrack name=genes\n{format_tsv(rows)}##FASTA\n>7\nACGT\n".encode()
    ),
    "gzip": lambda rows: gzip.compress(format_tsv(reversed(rows)).replace("\n", "\r\n\r\n").encode()),
    "header": lambda rows: format_tsv([["chrom", "start", "end", "name"], *rows]).encode("utf-16"),
    "tabs": lambda rows: encode_as_spreadsheet(rows, "\t"),
    "commas": lambda rows: encode_as_spreadsheet(rows, ","),
    "semicolons": lambda rows: encode_as_spreadsheet(rows, ";"),
}


@pytest.mark.parametrize("encoding", ENCODERS)
@pytest.mark.parametrize("generate_rows", [generate_gtf_rows, generate_gff3_rows, generate_bed_rows])
def test_formats_give_identical_genes(generate_rows, encoding, tmp_path):
    (tmp_path / "genes").write_bytes(ENCODERS[encoding](list(generate_rows())))
    genes = fc.read_genes(tmp_path / "genes")
    assert [row[:1] + row[2:] for row in genes.table.sort("name").rows()] == [
        row[:1] + row[2:] for row in GENES
    ]
    assert (
        genes.select_chromosome("chrX")["name"].to_list()
        == genes.select_chromosome("23")["name"].to_list()
        == ["XYZ"]
    )


def test_nearest_gene_by_body_then_start(tmp_path):
    (tmp_path / "genes.bed").write_text("7 100 900 A 0 +\n7 700 1000 B 0 -\n7 5000 5100 A 0 +\n")
    genes = fc.read_genes(tmp_path / "genes.bed")
    nearest_genes = [genes.nearest("7", position) for position in (100, 101, 701, 1001, 4000)]
    assert nearest_genes == [("A", 1), ("A", 0), ("B", 0), ("B", 1), ("A", 1001)]
    assert genes.nearest("8", 100) == genes.nearest(None, None) == (None, None)
    assert genes.within(Region("7", 901, 5000))["name"].to_list() == ["B"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not a GTF, GFF3 or BED"),
        ("ABC\nDEF\n", "not a GTF, GFF3 or BED"),
        ("7\t1\t9\n", "names no gene"),
        ("7\tx\tgene\t1\t9\t.\t+\t.\tnote\n", "names no gene"),
        ("7\t1\t9\tA\n7\t9\t1\tB\n", "a start and then an end"),
        ("7\t1\t9\tA\n7\t12", "a start and then an end"),
        ("7\t1\t9\tA\n7\tone\t9\tB\n", "'one', which is not a number"),
    ],
)
def test_invalid_gene_files_raise(text, message, tmp_path):
    (tmp_path / "genes").write_text(text)
    with pytest.raises(fc.InputError, match=message):
        fc.read_genes(tmp_path / "genes")

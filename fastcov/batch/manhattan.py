"""Thin a whole GWAS to the points of its Manhattan plot."""

from collections.abc import Sequence

import polars as pl

from fastcov.data.pvalues import convert_z_to_neg_log10_p
from fastcov.io import Sumstats
from fastcov.output.chromosomes import build_chromosome_enum

MANHATTAN_SCHEMA = {"chromosome": pl.String, "position": pl.Int64, "neg_log10_p": pl.Float64}
_GRID_COLUMN_COUNT = 1200


def select_manhattan_points(studies: Sequence[Sumstats]) -> pl.DataFrame:
    """Give the columns of `MANHATTAN_SCHEMA` for one variant of the `studies` in each occupied cell of a grid."""
    tables = (study.table.select("chromosome", "position", "z") for study in studies)
    return thin_manhattan_points(pl.concat(tables, rechunk=False))


def thin_manhattan_points(table: pl.DataFrame) -> pl.DataFrame:
    """Do the work of `select_manhattan_points` on a `table` of chromosome, position and z."""
    position = pl.col("position")
    variants = table.lazy().select("chromosome", "position", abs_z=pl.col("z").abs())
    variants = variants.drop_nulls().filter(pl.col("abs_z").is_finite())
    spans = variants.group_by("chromosome").agg(position.max() - position.min()).collect(engine="streaming")
    step = int(spans["position"].cast(pl.Int64).sum()) // _GRID_COLUMN_COUNT + 1
    points = (
        variants.group_by("chromosome", column=position // step, row=(pl.col("abs_z") * 4).floor())
        .agg(position.min(), pl.col("abs_z").max())
        .collect(engine="streaming")
    )
    points = points.sort(
        pl.col("chromosome").cast(build_chromosome_enum(spans["chromosome"])), "column", "row"
    )
    return points.select(
        "chromosome", "position", neg_log10_p=pl.Series(convert_z_to_neg_log10_p(points["abs_z"]))
    )

"""report.html: one file that needs no network, from which the browser unpacks only the locus that is open."""

from fastcov.output.report.html import render_page
from fastcov.output.report.locus import LocusBlocks, render_locus

__all__ = ["LocusBlocks", "render_locus", "render_page"]

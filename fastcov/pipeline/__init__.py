"""The one path from a locus, or from its files, to its result."""

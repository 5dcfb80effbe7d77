"""Molecular QTLs from genotypes and phenotypes, as an ordinary run."""

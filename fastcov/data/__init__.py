"""Loci, their variants and their LD. Input is validated here, once."""

"""Match a study's variants and alleles to those of its LD."""

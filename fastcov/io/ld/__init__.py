"""Read LD: genotype panels, matrices and directories of matrices."""

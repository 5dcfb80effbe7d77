"""Read summary statistics in any known format into one canonical table."""

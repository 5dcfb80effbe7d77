"""Analyses that read results: set checks, enrichment, study-wide sets and colocalisation."""

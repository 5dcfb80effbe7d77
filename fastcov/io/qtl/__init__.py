"""Readers of the individual-level inputs of QTL mapping."""

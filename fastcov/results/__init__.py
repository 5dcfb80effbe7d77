"""What a fit becomes: signals, their sets and diagnostics, and the record that every output reads."""

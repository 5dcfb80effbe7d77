"""Coverage over repeats of a study. Methods and filters are choices of its draws and weights."""

"""Read annotations, prior weights and genes."""

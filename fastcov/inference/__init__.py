"""The statistical model. `fit.fit_locus` runs its steps in order, and docs/method.md states it."""

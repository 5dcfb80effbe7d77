"""Coverage from calibration curves, with the causal variant known and unknown."""

import fastcov as fc

locus = fc.demo_locus()
lead = fc.finemap(locus).lead

known = fc.known_causal(locus, lead, effect=9.0, threshold=0.6)
print(f"Known cause: claimed {known.claimed:.2f}, empirical {known.empirical:.2f}, interval {known.interval}")
print(f"  leave-one-out {known.corrected:.2f}; at this locus's own claim {known.at_observed:.2f}")

unknown = fc.finemap(locus, 0.6, method="gam")
print("Unknown cause:", unknown.standard, "->", unknown.corrected)

# The same curve from the low-level functions.
_, pp = fc.simulate(locus, lead, 9.0, n_sims=2000)
claimed = fc.set_sizes(pp, 0.6)[1]
covered = [locus.index(lead) in fc.credible_set(row, 0.6) for row in pp]
print(
    "Coverage at claims of 0.61 and 0.7:", fc.fit_calibration(claimed, covered).predict([0.61, 0.7]).round(2)
)

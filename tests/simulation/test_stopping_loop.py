"""The stopping loop that all simulations share."""

import math

from fastcov.simulation.estimate import GrowthPolicy, UnknownCoverage, run_until


class RecordingSimulation:
    """A `Simulator` whose sample is its size."""

    def __init__(self):
        self.n_sims = 0
        self.ld_repair = 0.25
        self.requested_sizes = []

    def extend_to(self, n_sims):
        self.n_sims = n_sims
        self.requested_sizes.append(n_sims)
        return n_sims


def require_size(required_size):
    return lambda size: (UnknownCoverage(size), required_size / size)


def test_sufficient_sample_is_not_extended():
    simulation = RecordingSimulation()
    estimator, estimate = run_until(simulation, 1000, require_size(1000))
    assert simulation.requested_sizes == [1000]
    assert estimate == (estimator, 1000, 0.25, True)


def test_default_growth_is_capped_per_step():
    simulation = RecordingSimulation()
    _, estimate = run_until(simulation, 1000, require_size(24_200))
    assert simulation.requested_sizes == [1000, 12_100, 26_720]
    assert estimate.has_converged


def test_custom_growth_policy():
    simulation = RecordingSimulation()
    run_until(simulation, 1000, require_size(20_000), growth=GrowthPolicy(1.5, math.inf, 0))
    assert simulation.requested_sizes == [1000, 30_000]


def test_stops_unconverged_at_max_sims():
    simulation = RecordingSimulation()
    _, estimate = run_until(simulation, 1000, require_size(10**6), max_sims=5000)
    assert simulation.requested_sizes == [1000, 5000]
    assert not estimate.has_converged

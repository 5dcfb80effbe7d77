"""A result cannot change after the call, and reading it has no hidden cost."""

import copy
import dataclasses
import pickle

import naive
import numpy as np
import pytest

import fastcov as fc
from fastcov.pipeline import finemap

R = naive.make_ar1_matrix(50)
IDS = [f"rs{index}" for index in range(50)]
TESTED = np.flatnonzero(np.arange(50) != 11)
Z = 15 * R[10] - 12 * R[45] + 7 * R[28]


def fit_signals():
    """Two reported signals, and a third that is listed as possible. rs11 is untested."""
    ld = fc.LD(R, ids=IDS, in_sample=True).align(TESTED)
    return fc.finemap_signals(fc.Locus(z=Z[TESTED], se=0.02, ld=ld, ids=np.take(IDS, TESTED)), max_signals=2)


def list_result_objects(signals):
    sets = [credible_set for result in signals for credible_set in (result.standard, result.corrected)]
    return [signals, *signals, *sets, *signals.possible, signals.ld, *signals[0].checks]


def get_public_attributes(instance):
    return {name: getattr(instance, name) for name in dir(instance) if not name.startswith("_")}


@pytest.fixture(scope="module")
def expected():
    values = fit_signals().to_dict()
    assert (len(values["signals"]), len(values["possible"]), values["untested_ids"]) == (2, 1, ["rs11"])
    return values


@pytest.mark.parametrize("reused", ["z", "ld", "ids"])
def test_reusing_an_input_array_changes_no_lazy_value(reused):
    inputs = {"z": Z.copy(), "ld": R.copy(), "ids": np.array(IDS, dtype=object)}
    original = fc.finemap_signals(fc.Locus(**copy.deepcopy(inputs))).to_dict()
    signals = fc.finemap_signals(fc.Locus(**inputs))
    inputs[reused][:] = {"z": 0, "ld": np.eye(50), "ids": IDS[::-1]}[reused]
    assert signals.to_dict() == original


def test_sorting_pip_raises(expected):
    signals = fit_signals()
    for pip in (signals.pip, signals[0].pip, signals[:1].pip):
        with pytest.raises(ValueError, match="read-only"):
            pip.sort()
    assert signals.to_dict() == expected


@pytest.mark.parametrize(
    "convert",
    [lambda signals: signals, lambda signals: pickle.loads(pickle.dumps(signals, protocol=4)), copy.deepcopy],
    ids=["fresh", "unpickled", "deep copy"],
)
def test_mutating_every_returned_list_and_array_changes_nothing(expected, convert):
    signals = fit_signals()
    signals.to_dict()  # fills the caches, so that they are copied too
    signals = convert(signals)
    for instance in list_result_objects(signals):
        for value in get_public_attributes(instance).values():
            if isinstance(value, list | dict):
                value.clear()
            elif isinstance(value, np.ndarray) and value.flags.writeable:
                value.fill(0)
    signals[0].members().clear()
    signals.to_dict()["signals"][0]["corrected"]["ids"].clear()
    assert signals.to_dict() == expected


def test_assigning_an_attribute_raises():
    for instance in list_result_objects(fit_signals()):
        for name in get_public_attributes(instance):
            with pytest.raises(dataclasses.FrozenInstanceError):
                setattr(instance, name, None)


def test_signals_is_a_read_only_sequence_whose_slices_keep_the_locus(expected):
    signals = fit_signals()
    with pytest.raises(TypeError):
        signals[0] = signals[1]
    assert [result.lead for result in signals[::-1]] == ["rs45", "rs10"]
    for subset in (signals[:1], signals[1:], signals[:0]):
        assert subset.pip.tolist() == expected["pip"]
        assert subset.untested_pip.tolist() == expected["untested_pip"]
        assert [signal.to_dict() for signal in subset.possible] == expected["possible"]
        assert subset.probability(["rs10"]) == signals.probability(["rs10"])


def test_only_coverage_and_run_all_checks_simulate(monkeypatch):
    calls = []
    simulate_coverage = finemap.simulate_coverage

    def record_call(*args, **kwargs):
        calls.append(args)
        return simulate_coverage(*args, **kwargs)

    monkeypatch.setattr(finemap, "simulate_coverage", record_call)
    signals = fit_signals()
    assert "rs10" in repr(signals)
    assert len(signals.possible) == 1
    for result in signals:
        assert set(result.flags) < set(result.checks)
        assert result.corrected.purity > 0
    assert not calls
    checks = signals[0].run_all_checks()
    assert [check.code for check in checks] == [check.code for check in signals[0].checks]
    assert len(calls) == 2


@pytest.mark.parametrize("is_simulated", [False, True])
def test_signals_round_trip_through_pickle(expected, is_simulated):
    signals = fit_signals()
    if is_simulated:
        signals.to_dict()
    assert pickle.loads(pickle.dumps(signals)).to_dict() == expected
    assert pickle.loads(pickle.dumps(signals[1])).to_dict() == expected["signals"][1]
    assert pickle.loads(pickle.dumps(signals.possible[0])).to_dict() == expected["possible"][0]

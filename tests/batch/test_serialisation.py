"""`unpack_record` is the inverse of `pack_record`."""

import io
import zipfile
from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies
from polars.testing import assert_frame_equal

from fastcov.batch.serialisation import pack_record, unpack_record


@dataclass
class Child:
    value: float | None
    array: np.ndarray
    table: pl.DataFrame


@dataclass
class Parent:
    name: str
    counts: dict[str, int]
    children: tuple[Child, ...]


ARRAYS = numpy_strategies.arrays(
    st.sampled_from([np.float32, np.float64, np.int64, np.bool_]),
    numpy_strategies.array_shapes(min_side=0, max_dims=2),
)
ROWS = st.lists(st.tuples(st.none() | st.text(), st.none() | st.floats()), max_size=5)
NON_FINITE = [np.nan, np.inf, -np.inf, -0.0]


def open_archive(record):
    return zipfile.ZipFile(io.BytesIO(pack_record(record)))


@given(
    name=st.text(),
    counts=st.dictionaries(st.text(), st.integers(-(2**63), 2**63 - 1), max_size=3),
    fields=st.lists(st.tuples(st.none() | st.floats(), ARRAYS), min_size=1, max_size=4),
    rows=ROWS,
)
@example(
    name="0.npy",
    counts={},
    fields=[(value, np.array(NON_FINITE)) for value in NON_FINITE],
    rows=[("NA", value) for value in NON_FINITE],
)
def test_round_trip_preserves_values_and_stores_a_shared_table_once(name, counts, fields, rows):
    table = pl.DataFrame(rows, {"id": pl.String, "z": pl.Float64}, orient="row")
    record = Parent(name, counts, tuple(Child(value, array, table) for value, array in fields))
    archive = open_archive(record)
    restored = unpack_record(archive, Parent)
    assert (restored.name, restored.counts) == (name, counts)
    assert sum(member.endswith(".arrows") for member in archive.namelist()) == 1
    for actual, expected in zip(restored.children, record.children, strict=True):
        assert repr(actual.value) == repr(expected.value)
        np.testing.assert_array_equal(actual.array, expected.array, strict=True)
        assert actual.table is restored.children[0].table
    assert_frame_equal(restored.children[0].table, table, check_exact=True)
    assert pack_record(restored) == pack_record(record)


def test_numpy_scalars_become_python_scalars():
    archive = open_archive({"a": np.float32(0.5), "b": np.int64(3), "c": np.True_, "d": np.float64(np.inf)})
    assert repr(unpack_record(archive, dict)) == "{'a': 0.5, 'b': 3, 'c': True, 'd': inf}"


def test_keys_select_the_values_to_read():
    archive = open_archive({"count": 1, "array": np.arange(3)})
    assert unpack_record(archive, dict[str, int], ["count"]) == {"count": 1}


def test_value_of_another_type_is_rejected():
    with pytest.raises(msgspec.ValidationError, match="name"):
        unpack_record(open_archive({"name": 1, "counts": {}, "children": []}), Parent)


@pytest.mark.parametrize(("value", "error"), [(object(), TypeError), (np.array([None]), ValueError)])
def test_value_that_would_need_pickle_is_rejected(value, error):
    with pytest.raises(error):
        pack_record({"value": value})

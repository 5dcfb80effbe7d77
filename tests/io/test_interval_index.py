from hypothesis import given
from hypothesis import strategies as st

from fastcov.io import Region
from fastcov.io.interval_index import IntervalIndex

REGIONS = st.none() | st.builds(
    lambda chromosome, start, length: Region(chromosome, start, start + length),
    st.sampled_from("12"),
    st.integers(0, 20),
    st.integers(0, 12),
)


def may_overlap(first, second):
    if first is None or second is None:
        return True
    return first.chromosome == second.chromosome and first.start <= second.end and second.start <= first.end


@given(st.lists(REGIONS, max_size=30), st.lists(REGIONS, min_size=5))
def test_index_equals_a_linear_scan(regions, queries):
    index = IntervalIndex(regions)
    for query in queries:
        expected = [number for number, region in enumerate(regions) if may_overlap(region, query)]
        assert index.find_overlaps(query) == expected

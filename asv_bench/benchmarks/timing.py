"""Time competing implementations in one run, and report the measurements."""

import statistics
import time

import polars as pl

# OpenBLAS's threads spin for about 0.1 s after a call, which would take a core from the next measurement.
_COOLDOWN_SECONDS = 0.2


def _time_calls(function, min_total_seconds):
    """Time at least three calls, and continue until they total `min_total_seconds`."""
    time.sleep(_COOLDOWN_SECONDS)
    seconds = []
    while len(seconds) < 3 or sum(seconds) < min_total_seconds:
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    return seconds


def measure_min_seconds(function, min_total_seconds=0.5):
    """Return the time of the fastest of several calls."""
    return min(_time_calls(function, min_total_seconds))


def measure_median_seconds(function, min_total_seconds=0.5):
    """Return the median time of several calls, after a warm-up call."""
    function()
    return statistics.median(_time_calls(function, min_total_seconds))


def make_tracker(unit, compute_value):
    """Make an asv `track_` method that applies `compute_value` to the result of `setup_cache`, and any parameters."""

    def track_value(self, measurements, *parameters):
        return compute_value(measurements, *parameters)

    track_value.unit = unit
    return track_value


def compute_geometric_mean(columns):
    return columns.log().mean().exp()


def print_tables(*tables):
    style = {"tbl_formatting": "MARKDOWN", "tbl_hide_column_data_types": True, "float_precision": 4}
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=250, tbl_hide_dataframe_shape=True, **style):
        print(*tables, sep="\n\n")

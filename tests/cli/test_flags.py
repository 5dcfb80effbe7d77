"""An error names a parameter as the caller spelled it."""

from functools import partial

import pytest

import fastcov as fc


@pytest.mark.parametrize("name", ["locus", "run"])
def test_error_names_ld_n_in_python_and_the_flag_in_the_command(small, command, tmp_path, name):
    function = fc.load_locus if name == "locus" else partial(fc.run, out=tmp_path / "out")
    with pytest.raises(fc.InputError, match="`ld_n`") as error_info:
        function(small.path, panel=small.panel, ld_n=400)
    assert "--" not in str(error_info.value)
    message = command(
        name, small.path, "--panel", small.panel, "--ld-n", 400, "--out", tmp_path / "out", status=1
    )
    assert "--ld-n" in message
    assert "ld_n" not in message


@pytest.mark.parametrize(
    ("parameter", "value"),
    [("jobs", 0), ("coverage", 95), ("max_signals", 0), ("n_sims", 0), ("n_cases", -1), ("max_width", 5)],
)
def test_invalid_value_is_reported_under_the_parameter_or_flag(small, command, tmp_path, parameter, value):
    with pytest.raises(fc.InputError, match=f"`{parameter}`"):
        small.run(tmp_path / "out", **{parameter: value})
    flag = f"--{parameter.replace('_', '-')}"
    assert flag in command(
        "run", small.path, "--panel", small.panel, "--out", tmp_path / "out", flag, value, status=1
    )

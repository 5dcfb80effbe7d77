"""Other programs' codes for a missing call are not taken for dosages."""

import numpy as np
import pytest

import fastcov as fc
from fastcov.data.genotypes import MIN_LARGE_PANEL_SIZE


@pytest.mark.parametrize("sample_count", [200, MIN_LARGE_PANEL_SIZE])
@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float64])
@pytest.mark.parametrize(("code", "text"), [(-1, "−1"), (9, "9"), (-9, "−9")])
def test_missing_code_is_refused(sample_count, dtype, code, text):
    genotypes = np.random.default_rng(0).binomial(2, 0.3, (sample_count, 5)).astype(dtype)
    genotypes[7, 3] = code
    with pytest.raises(fc.InputError, match=f"holds {text}, .* NaN"):
        fc.LD.from_genotypes(genotypes)


@pytest.mark.parametrize(("ploidy", "offset"), [(2, -1), (10, 0), (4, -2)])
def test_genotypes_on_other_scales_are_accepted(ploidy, offset):
    genotypes = np.random.default_rng(0).binomial(ploidy, 0.6, (200, 5)) + offset
    assert np.isin(genotypes, (-1, 9)).any()
    assert fc.LD.from_genotypes(genotypes).matrix() == pytest.approx(np.corrcoef(genotypes.T), abs=1e-6)

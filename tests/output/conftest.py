from contextlib import ExitStack, closing
from functools import cache

import numpy as np
import polars as pl
import pytest
from simulated_gwas import make_gwas, simulate_genotypes, simulate_z_scores


@pytest.fixture(scope="session")
def get_browser(tmp_path_factory):
    """A function that returns the `Page` of a browser name. Each browser starts once, on first use."""
    with ExitStack() as stack:

        @cache
        def start_browser(name):
            from browsers import Page  # the import skips the test if selenium is missing

            return stack.enter_context(closing(Page(name, tmp_path_factory.mktemp("downloads"))))

        yield start_browser


@pytest.fixture(params=["chromium", "firefox"])
def page(request, get_browser):
    browser = get_browser(request.param)
    yield browser
    assert browser.get_console_errors() == []


@pytest.fixture(scope="session")
def mixed_run(gwas, tmp_path_factory):
    """33 loci. Every third lacks half of its variants, and the last has a weak signal."""
    locus = pl.int_range(pl.len()) // 60
    is_odd = pl.col("pos") % 1000 == 500
    table = gwas.table.with_columns(beta=pl.col("beta") * pl.when(locus == 32).then(0.3).otherwise(1))
    regions = [
        f"{(1, 2, 10)[index % 3]}:{index // 3 + 1}0000000-{index // 3 + 1}0030000" for index in range(33)
    ]
    study = gwas.with_table(table.filter(~((locus % 3 == 0) & is_odd)), "mixed.tsv")
    return study.run(tmp_path_factory.mktemp("mixed"), regions=regions)


@pytest.fixture(scope="session")
def overlapping_run(tmp_path_factory):
    """A long chromosome, with two adjacent loci of equal P and one weak locus whose set has hundreds of members."""
    directory = tmp_path_factory.mktemp("crowded")
    rng = np.random.default_rng(0)
    blocks = [simulate_genotypes(size, rng) for size in (30, 30, 400)]
    z = [simulate_z_scores(block, {15: effect}, rng) for block, effect in zip(blocks, (9, 9, 0), strict=True)]
    z = np.concatenate([z[0], z[1] * np.abs(z[0]).max() / np.abs(z[1]).max(), z[2] / 3])
    positions = np.repeat([1_000_000, 1_100_000, 200_000_000], [30, 30, 400]) + 100 * np.arange(460)
    study = make_gwas(directory, np.hstack(blocks), z, positions)
    return study.run(
        directory / "run", regions=["1:1000000-1050000", "1:1100000-1150000", "1:200000000-200100000"]
    )


@pytest.fixture(scope="session")
def boundary_run(tmp_path_factory):
    """A locus at each end of two chromosomes. The middle two have equal P, and the first has a possible signal."""
    directory = tmp_path_factory.mktemp("boundary")
    rng = np.random.default_rng(0)
    first_block = np.hstack([simulate_genotypes(60, rng) for _ in range(2)])
    ld = np.corrcoef(first_block.T)
    causes = [30, 89]
    noise = simulate_z_scores(first_block, {}, rng)
    first_z = noise + ld[:, causes] @ ([12, 4] - np.linalg.solve(ld[np.ix_(causes, causes)], noise[causes]))
    block = simulate_genotypes(40, rng)
    z = simulate_z_scores(block, {20: 9}, rng)
    sizes = [120, 40, 40, 40]
    positions = np.repeat([1_000_000, 200_000_000] * 2, sizes) + 500 * np.arange(sum(sizes))
    calls = np.hstack([first_block, block, block, block])
    study = make_gwas(
        directory, calls, np.concatenate([first_z, z, z, z]), positions, np.repeat([1, 1, 2, 2], sizes)
    )
    return study.run(directory / "run")

"""The report's search box, filters and sorting, in a browser."""

import re

import polars as pl


def test_search_finds_members_chromosomes_and_positions(mixed_run, page):
    member = mixed_run.sets.filter(pl.col("id") != pl.col("lead")).row(-1, named=True)
    position_query = f"chr{member['chromosome']}:{member['position']:,}"
    page.open(mixed_run.folder)
    for query in (
        member["id"].upper(),
        position_query,
        f"{member['chromosome']}:{member['position'] + 1}",
    ):
        assert page.fill_field("q", query).get_leads() == [member["lead"]]
    assert (
        page.fill_field("q", "chr1").get_leads() == mixed_run.signals.filter(chromosome="1")["lead"].to_list()
    )
    assert (
        page.fill_field("q", "2:10-21Mb").get_leads()
        == mixed_run.signals.filter(chromosome="2")["lead"][:2].to_list()
    )
    assert page.fill_field("q", f"rs1x, {mixed_run.signals['lead'][0]} {member['id']}").get_leads() == [
        mixed_run.signals["lead"][0],
        member["lead"],
    ]
    assert page.fill_field("q", "chr18").find_element("#listing").text.startswith("0 of 33 signals")


def test_filters_combine_and_a_second_sort_keeps_the_first(mixed_run, page):
    signals = mixed_run.signals
    flagged = pl.col("flags").is_not_null()
    page.open(mixed_run.folder).click_text("#filters", "flagged")
    assert 0 < len(page.get_leads()) < 25
    assert page.get_leads() == signals.filter(flagged)["lead"].to_list()
    page.click_text("#filters", "not flagged").fill_field("size", "3").fill_field(
        "probability", "0.98"
    ).fill_field("pip", "0.6")
    conditions = (
        ~flagged,
        pl.col("corrected_size") <= 3,
        pl.col("corrected_probability") >= 0.98,
        pl.col("pip") >= 0.6,
    )
    assert page.get_leads() == signals.filter(*conditions)["lead"].to_list() != []
    page.click_text("#filters", "Clear").click_text("#signals", "P").click_text("#signals", "P").click_text(
        "#signals", "Set size"
    )
    expected_leads = signals.sort("corrected_size", "marginal_neg_log10_p")["lead"].to_list()
    assert page.get_leads() + page.click_text("#signals_wrapper", "2").get_leads() == expected_leads


def test_search_matches_only_whole_ids(mixed_run, page):
    members = pl.col("in_corrected") | pl.col("in_standard") | pl.col("in_study_wide")
    member_ids = set(mixed_run.variants.filter(members)["id"])
    member_id = next(name for name in mixed_run.sets["id"][::-1] if name[:-1] not in member_ids)
    prefix = member_id[:-1]
    assert (
        page.open(mixed_run.folder)
        .fill_field("q", prefix)
        .find_element("#listing")
        .text.startswith("0 of 33")
    )
    assert re.fullmatch(f"In no set.*: {prefix}.", page.find_element("#search-notes").text)
    assert not page.find_element("#matches").is_displayed()
    page.fill_field("q", f"{prefix} {member_id}")
    assert page.get_column("matches", "Matching variant") == [member_id]
    assert page.find_element("#search-notes").text.endswith(f": {prefix}.")


def test_match_names_its_sets_and_opens_at_its_row(overlapping_run, page):
    member = overlapping_run.sets.filter(locus=overlapping_run.loci["locus"][2]).row(60, named=True)
    page.open(overlapping_run.folder, f"q={member['id']}")
    assert page.get_column("matches", "Lead") == [member["lead"]]
    assert page.get_column("matches", "In which sets")[0].startswith("corrected")
    for container, text in (("#matches", member["id"]), ("#signals", member["lead"])):
        page.open(overlapping_run.folder, f"q={member['id']}").click_text(container, text)
        assert page.get_texts("#members tr.match td:nth-child(2)") == [member["id"]]
        assert page.is_in_viewport("#members tr.match")
    assert page.reload().is_in_viewport("#members tr.match")


def test_match_outside_the_corrected_set_opens_the_set_that_has_it(mixed_run, page):
    member = mixed_run.variants.filter(in_standard=True, in_corrected=False).row(0, named=True)
    page.open(mixed_run.folder, f"q={member['id']}")
    assert re.fullmatch(
        r"standard.* \(not the corrected set\)", page.get_column("matches", "In which sets")[0]
    )
    page.click_text("#matches", member["id"])
    assert page.find_element("#members-title").text.startswith("The standard set")
    assert page.get_texts("#members tr.match td:nth-child(2)") == [member["id"]]
    assert member["id"] not in page.click_text("#members-tools", "corrected set").get_column(
        "members", "Variant"
    )


def test_search_finds_possible_signals(boundary_run, page):
    possible = boundary_run.possible.row(0, named=True)
    candidates = pl.read_parquet(boundary_run.folder / "possible_variants.parquet")
    members = candidates.filter(locus=possible["locus"], signal=possible["signal"], in_set=True)
    for variant_id in (possible["lead"], members.filter(pl.col("id") != possible["lead"])["id"][0]):
        page.open(boundary_run.folder, f"q={variant_id}")
        assert page.get_column("matches", "In which sets") == [
            f"set of a possible signal ({int(100 * possible['chance'])}% chance)"
        ]
        page.click_text("#matches", variant_id)
        assert page.get_texts("#possible tr.match td:nth-child(2)") == [possible["lead"]]
        assert page.is_in_viewport("#possible tr.match")
        assert page.find_element("#possible-match").text.startswith(f"{variant_id} is in the set")


def test_probability_filters_take_percentages_and_fractions(mixed_run, page):
    for name, column, percent in (("probability", "corrected_probability", 98), ("pip", "pip", 90)):
        expected = mixed_run.signals.filter(pl.col(column) >= percent / 100)
        assert 0 < expected.height < 33
        for text in (str(percent), f"{percent}%", str(percent / 100)):
            assert (
                page.open(mixed_run.folder).fill_field(name, text).get_leads()
                == expected["lead"][:25].to_list()
            )
    assert "“150” is not a probability" in page.fill_field("pip", "150").find_element("#search-notes").text

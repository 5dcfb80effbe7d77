"""Moving through the report in a browser: the Manhattan plot, links, history and the keyboard."""

import polars as pl


def test_peak_opens_its_locus_and_the_plot_zooms(mixed_run, page):
    signals = mixed_run.signals.filter(pl.col("flags").is_null()).sort("marginal_neg_log10_p")
    for index, y_offset in ((-1, 0), (-2, 60)):
        page.open(mixed_run.folder).click_element(
            page.find_elements("#manhattan .scatterlayer .trace:first-child .point")[index], y_offset=y_offset
        )
        assert page.find_element("#locus-title").text.startswith(signals["locus"][index])
    page.open(mixed_run.folder).click_element(
        page.find_element("#manhattan .nsewdrag"), x_offset=-420, drag_pixels=150
    )
    assert 0 < len(page.find_elements("#manhattan .scatterlayer .point")) < 11
    assert page.get_texts("#manhattan .xtitle") == ["Chromosome 1 (Mb)"]
    assert (
        len(page.click_text("#genome", "Whole genome").find_elements("#manhattan .scatterlayer .point")) == 33
    )


def test_overlapping_peaks_offer_a_choice(overlapping_run, page):
    page.open(overlapping_run.folder).click_element(page.find_elements("#manhattan .scatterlayer .point")[0])
    choices = sorted(page.get_texts("#choices a"))
    assert choices == [
        f"{locus} ({lead})" for locus, lead in overlapping_run.signals["locus", "lead"][:2].rows()
    ]
    assert (
        page.click_text("#choices", choices[1])
        .find_element("#locus-title")
        .text.startswith(overlapping_run.loci["locus"][1])
    )


def test_peak_that_a_filter_leaves_unmarked_opens_its_own_locus(boundary_run, page):
    offsets = page.open(boundary_run.folder).run_script(
        """const getCentre = (node) => {
          const { x, y, width, height } = node.getBoundingClientRect();
          return [x + width / 2, y + height / 2];
        };
        const origin = getCentre(document.querySelector("#manhattan .nsewdrag"));
        return [...document.querySelectorAll("#manhattan .scatterlayer .point")]
          .map((node) => getCentre(node).map((value, axis) => Math.round(value - origin[axis])));"""
    )
    for locus, offset in zip(boundary_run.loci.iter_rows(named=True), sorted(offsets), strict=True):
        page.open(boundary_run.folder, "q=chr2" if locus["chromosome"] == "1" else "q=chr1")
        page.click_element(page.find_element("#manhattan .nsewdrag"), *offset)
        assert page.find_element("#locus-title").text.startswith(locus["locus"])


def test_back_returns_to_the_manhattan_plot(mixed_run, page):
    for go_back in (page.go_back, lambda: page.click_text("#locus", "← All signals")):
        page.open(mixed_run.folder).run_script(
            "scrollTo(0, 40);"
            "addEventListener('mousedown', () => (window.clickScroll = scrollY), { capture: true, once: true })"
        )
        page.click_element(page.find_elements("#manhattan .scatterlayer .trace:first-child .point")[-1])
        assert page.find_element("#locus").is_displayed()
        assert go_back().is_in_viewport("#manhattan")
        assert page.run_script("return [scrollY - clickScroll, document.activeElement.id]") == [0, "genome"]


def test_link_shows_its_signal_on_the_first_screen(two_signals, page):
    run = two_signals[1]
    signal = run.signals.row(1, named=True)
    page.open(run.folder, f"locus={signal['locus']}&signal=2").reload()
    assert page.get_texts("#locus-signals tr.selected a") == [signal["lead"]]
    summary = page.find_element("#selected-signal").text
    assert summary.startswith(f"Signal 2, {signal['lead']}")
    assert run.sets.filter(signal=2)["id"][0] in summary
    assert page.is_in_viewport("#selected-signal")
    assert page.click_text("#selected-signal", "Go to its members").is_in_viewport("#members tbody tr")


def test_link_to_something_unknown_says_so(mixed_run, page):
    locus = mixed_run.loci["locus"][0]
    for fragment, message in (
        ("locus=9:1-2", "no locus “9:1-2”"),
        (f"locus={locus}&signal=7", "no signal “7”"),
        (f"locus={locus}&variant=rs0x", "rs0x is in none"),
    ):
        assert message in page.open(mixed_run.folder, fragment).find_element("#notice").text
        assert page.is_in_viewport("#notice")
    assert not page.open(mixed_run.folder, f"locus={locus}").find_element("#notice").is_displayed()


def test_url_back_and_reload_restore_the_view(mixed_run, page):
    def get_view():
        ranges = page.run_script("return document.getElementById('region').layout.xaxis.range")
        return page.find_element("#locus-title").text, page.get_column("members", "Variant"), ranges

    leads = page.open(mixed_run.folder).fill_field("q", "chr2").click_text("#signals", "P").get_leads()
    page.click_text("#signals", leads[1])
    full_view = get_view()
    page.click_element(page.find_element("#region .nsewdrag"), drag_pixels=100)
    zoomed = get_view()
    assert zoomed[2][1] - zoomed[2][0] < (full_view[2][1] - full_view[2][0]) / 4
    page.reload()
    assert get_view() == zoomed
    page.go_back()
    assert get_view() == full_view
    assert page.click_text("#locus", "Next locus").get_column("locus-signals", "Lead") == [leads[2]]
    assert page.go_back().go_back().get_leads() == leads
    assert page.find_element("[name=q]").get_property("value") == "chr2"
    assert len(page.go_back().go_back().get_leads()) == 25


def test_focus_follows_the_keyboard(mixed_run, page):
    def get_focus():
        return page.run_script(
            "const { top, bottom } = document.activeElement.getBoundingClientRect();"
            "return [document.activeElement.textContent, top >= 0 && bottom <= innerHeight + 1]"
        )

    signal = mixed_run.signals.row(20, named=True)
    page.open(mixed_run.folder).find_elements("#signals tbody a")[19].send_keys("")
    page.press_keys("TAB")
    assert get_focus() == [signal["lead"], True]
    page.press_keys("ENTER")
    assert get_focus() == [f"{signal['locus']}: 1 signal", True]
    page.press_keys("SHIFT", "TAB", "TAB", "TAB").press_keys("ENTER")
    assert get_focus() == [signal["lead"], True]


def test_each_heading_is_one_tab_stop_that_sorts(mixed_run, page):
    page.open(mixed_run.folder).find_element("#filters button").send_keys("")
    for index, title in enumerate(page.get_texts("#signals th")[:4]):
        page.press_keys("TAB").press_keys("SPACE" if index % 2 else "ENTER")
        assert page.driver.switch_to.active_element.text == title
        assert f"sorted by {title}" in page.find_element("#listing").text

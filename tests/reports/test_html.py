import unicodedata

from grader.models.results import format_percent
from grader.reports import html
from grader.reports.html import fragments
from tests.reports.sample_class import (
    MARKUP,
    find_workflow_commands,
    get_hostile_results,
    get_learner_results,
    grade_sample_class,
    render_report,
    replicate_results,
)

PHONE_VIEWPORT = {"width": 360, "height": 700}


def get_visible_learners(page):
    return page.locator(".learner:not([hidden]) > summary > .bold").all_text_contents()


def test_overview_shows_class_statistics(open_report):
    page = open_report(
        get_learner_results("right")
        + replicate_results(get_learner_results("wrong"), 3)
        + get_learner_results("modifies")
    )
    assert page.locator(".figures dd").first.text_content() == "1 of 5"
    bars = [bar.get_attribute("data-count") for bar in page.locator(".histogram b").all()]
    assert (bars[4], bars[10], sum(int(bar or 0) for bar in bars)) == ("1", "1", 5)
    assert page.locator(".mistake").first.inner_text().startswith("3\nforgets_lambda in gae")
    assert page.locator(".problem").first.locator("li", has_text="two steps").text_content() == "two steps20%"


def test_mistake_card_counts_across_problems_with_generic_message(open_report):
    (gae,) = (result for result in get_learner_results("modifies") if result["problem"] == "gae")
    assert "`values`" in gae["broken"][0]["message"]
    page = open_report([gae, {**gae, "problem": "td"}, {**gae, "learner": "other", "problem": "td"}])
    (card,) = page.locator(".mistake").all_inner_texts()
    assert card.split("\n")[:2] == ["2", "modified_argument in td (2) and gae (1)"]
    assert "values" not in card


def test_search_filters_and_sort_order_update_learner_list(open_report):
    page = open_report(grade_sample_class())
    all_learners = get_visible_learners(page)
    page.fill("#search", "Import  TORCH")
    assert get_visible_learners(page) == ["unloadable"]
    page.fill("#search", "no such thing")
    assert page.is_visible("#no-matches")
    page.click(".mistake button:has-text('forgets_lambda')")
    assert get_visible_learners(page) == ["wrong"]
    page.locator(".histogram button").last.click()
    assert get_visible_learners(page) == ["right"]
    page.click("#clear-tag-filter")
    page.select_option("#status-filter", "failed")
    assert get_visible_learners(page) == [name for name in all_learners if name != "right"]
    page.select_option("#sort-order", label="Highest first")
    assert get_visible_learners(page)[:2] == ["wrong", "modifies"]


def test_search_ranks_names_first_and_ignores_accents_and_punctuation(open_report):
    names = ["Ada", "Magae", "Gaël Roux", "Gae", unicodedata.normalize("NFD", "José O’Brien"), "Łukasz Øre", "李伟"]
    page = open_report([{**get_learner_results("wrong")[0], "learner": name} for name in names])
    page.fill("#search", "gae")  # Everyone has a file of that name.
    assert get_visible_learners(page)[:4] == ["Gae", "Gaël Roux", "Magae", "Ada"]
    for query, expected_index in {"josé o'brien": 4, "OBrien, Jose": 4, "o´brien": 4, "lukasz ore": 5, "伟": 6}.items():
        page.fill("#search", query)
        assert get_visible_learners(page) == [names[expected_index]]
    page.fill("#search", "")
    assert get_visible_learners(page) == names


def test_small_class_is_readable_without_javascript(open_report):
    page = open_report(get_learner_results("wrong"), java_script_enabled=False)
    page.click(".learner > summary")
    assert (
        format_percent(get_learner_results("wrong")[0]["score"]) in page.locator(".answer > summary").first.inner_text()
    )
    page.click(".learner .case > summary:has-text('two steps')")
    assert "gae([1, 2], [1, 2, 4], 0.5, 0.5)" in page.inner_text(".learner")


def test_theme_follows_system_preference_and_button(open_report):
    def get_background_color(page):
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light, dark = (open_report(get_learner_results("right"), color_scheme=scheme) for scheme in ("light", "dark"))
    assert get_background_color(light) != get_background_color(dark)
    light.click("#theme")
    assert get_background_color(light) == get_background_color(dark)


def test_learner_text_is_escaped_and_fits_phone_in_plain_and_compressed_entries(open_report, monkeypatch):
    for max_plain_length in (fragments.MAX_PLAIN_LENGTH, 0):
        monkeypatch.setattr(fragments, "MAX_PLAIN_LENGTH", max_plain_length)
        page = open_report(get_hostile_results(), viewport=PHONE_VIEWPORT)
        page.click(".learner > summary")
        page.wait_for_selector(".answer")
        assert get_visible_learners(page) == [get_hostile_results()[0]["learner"]]
        assert f"{MARKUP}\\x00\\x1b[2J" in page.text_content(".learner")
        assert page.locator("script").count() == 1
        assert page.locator("img, a:not([href^='#'])").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]
        assert not find_workflow_commands(render_report("html", get_hostile_results()))


def test_compressed_entry_matches_plain_entry_in_large_class(open_report):
    wrong_result = get_learner_results("wrong")[0]
    page = open_report(replicate_results([{**wrong_result, "cases": wrong_result["cases"][:3]}], 2000))
    assert page.locator(".notice").count() == 0
    assert page.locator(".answer").count() < 500  # The other entries stay compressed until they are expanded.
    page.fill("#search", "learner 1999")
    page.click(".learner:not([hidden]) > summary")
    last = page.locator("#learner1999 .answer").text_content()
    assert "Smallest failing input" in last and last == page.text_content("#learner0 .answer")


def test_report_stops_growing_at_size_limits_and_shows_notice(monkeypatch):
    monkeypatch.setattr(html, "MAX_LEARNERS", 30)
    monkeypatch.setattr(fragments, "MAX_PLAIN_LENGTH", 0)
    monkeypatch.setattr(fragments, "MAX_COMPRESSED_LENGTH", 20_000)
    large, larger = (render_report("html", replicate_results(get_learner_results("wrong"), size)) for size in (40, 400))
    assert len(larger) < len(large) + 500
    assert "cover all 400 learners, but only the first 30" in larger
    assert f"leaves out the work of {30 - larger.count(' data-compressed=')} learners" in larger


def test_report_renders_class_without_solutions(open_report):
    assert open_report([]).text_content("#visible-count") == "0 of 0"
    assert "2 missing" in open_report(replicate_results(get_learner_results("binary"), 2)).text_content("#problems")


def test_concern_link_opens_entry_hidden_by_filter(open_report):
    page = open_report(grade_sample_class())
    page.select_option("#status-filter", "passed")
    page.click(".concern:has-text('Did not load') a")
    assert page.locator(".learner[open] > summary > .bold").all_inner_texts() == ["unloadable"]
    page.click(".concern:has-text('Missing') > summary")
    page.click(".concern:has-text('Missing') button")
    assert set(get_visible_learners(page)) == {
        result["learner"] for result in grade_sample_class() if result["state"] == "missing"
    }


def test_print_view_describes_filter_and_clips_no_text(open_report):
    page = open_report(get_hostile_results() + get_learner_results("right"), viewport={"width": 700, "height": 900})
    page.select_option("#status-filter", "failed")
    page.fill("#search", "gae")
    page.click("#toggle-all")
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.inner_text(".filters:visible") == "Showing 1 of 2 learners. Filter: Did not pass; search for “gae”."
    assert page.locator(".learner[open] details").count() > 10
    assert page.locator(".learner[open] details:not([open])").count() == 0
    find_clipped = (
        "nodes => nodes.filter(node => node.clientWidth && node.scrollWidth > node.clientWidth + 1)"
        ".map(node => node.className)"
    )
    assert page.locator("main *").evaluate_all(find_clipped) == []
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator(".learner[open] details:not([open])").count() > 0


def test_controls_match_learner_list_after_back_navigation(open_report):
    page = open_report(grade_sample_class())
    all_learners = get_visible_learners(page)
    page.fill("#search", "gae")
    page.select_option("#status-filter", "passed")
    page.select_option("#sort-order", "1")
    page.goto("about:blank")
    page.go_back()
    assert get_visible_learners(page) == all_learners
    assert [page.input_value(f"#{control}") for control in ("search", "status-filter", "sort-order")] == ["", "", "0"]

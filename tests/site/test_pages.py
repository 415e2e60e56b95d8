"""The site's features that need no Python, in Chromium."""

import json
from unittest.mock import ANY

import pytest
from playwright.sync_api import expect

from tests.site.support import XSS_PAYLOAD, SiteDriver
from tests.support import RUNNING_MEAN, run_cli, write_file

GAE_STORAGE_KEY = "grader:/courses/rl%20101/:gae"


def test_problem_list_links_to_typeset_lesson(static_driver, grader):
    page = static_driver.navigate()
    answer_key = grader.get_answer_key("gae")
    row = page.locator(f".topic:has(h2:text-is('{answer_key['card']['topic']}')) [data-problem=gae]")
    assert "TD residuals" in row.inner_text() and "Hard" in row.inner_text()
    row.click()
    assert page.inner_text("#lesson h1") == answer_key["card"]["title"]
    assert static_driver.get_texts("#lesson h2") == ["Examples", "Requirements", "Constraints", "Theory", "Hints"]
    assert page.locator("#lesson .katex").count() == page.locator("#lesson .math").count() > 10
    assert "gae([1, 2], [1, 2, 4], 0.5, 0.5)[1.5, 2]" in static_driver.get_texts(".example")[1]
    assert static_driver.get_editor_code() == answer_key["lesson"]["starter"]
    assert not static_driver.get_external_requests()


def test_hints_are_revealed_one_at_a_time_and_persist(static_driver):
    page = static_driver.navigate("gae")
    visible_hints = page.locator(".hints > li:visible")
    for revealed_count in range(3):
        assert visible_hints.count() == revealed_count
        page.click(f"text=Show hint {revealed_count + 1} of 3")
    page.reload()
    assert visible_hints.count() == 3 and page.is_hidden("button.hint")


def test_download_saves_code_and_editor_undo_reverts_reset(static_driver):
    page = static_driver.navigate("gae")
    starter, edited_code = static_driver.get_editor_code(), "γ = 1\n"
    static_driver.set_editor_code(edited_code)
    with page.expect_download() as download:
        page.click("#download")
    assert download.value.suggested_filename == "gae.py"
    assert download.value.path().read_bytes() == edited_code.encode()
    page.click("#reset")
    assert static_driver.get_editor_code() == starter
    page.keyboard.press("ControlOrMeta+z")
    assert static_driver.get_editor_code() == edited_code


def test_reset_can_be_undone_after_reload_from_another_tab(static_driver):
    page = static_driver.navigate("gae")
    static_driver.set_editor_code("mine = 1")
    page.dblclick("#reset")
    page.reload()
    second_tab = SiteDriver(page.context.new_page(), static_driver.server)
    assert "def gae" in static_driver.get_editor_code() and page.is_visible("#undo")
    second_tab.navigate("gae").click("#undo")
    expect(page.locator("#undo")).to_be_hidden()
    expect(page.locator("#editor .cm-content")).to_have_text("mine = 1")


def test_history_keeps_replaced_code_and_restores_it(static_driver):
    page = static_driver.navigate("gae")
    static_driver.set_editor_code("before_reset = 1")
    page.click("#reset")
    for number in range(8):
        static_driver.set_editor_code(f"typed_over = {number}")
    second_tab = SiteDriver(page.context.new_page(), static_driver.server)
    second_tab.navigate("gae").click("#editor .cm-content")
    second_tab.page.keyboard.insert_text("0")
    page.wait_for_selector("#editor .cm-line:has-text('70')")
    page.reload()
    page.click("#history")
    assert static_driver.get_texts("#versions pre") == [
        *(f"typed_over = {n}" for n in range(7, 1, -1)),
        "before_reset = 1",
    ]
    page.click("#versions li:has-text('before_reset') button")
    assert static_driver.get_editor_code() == "before_reset = 1"
    page.click("#undo")
    assert static_driver.get_editor_code() == "typed_over = 70"


def test_resets_of_small_edits_do_not_evict_solution_from_history(static_driver):
    page = static_driver.navigate("gae")
    solution = "def gae(rewards, values, gamma, lam):\n    return accumulate(rewards)"
    static_driver.set_editor_code(solution)
    page.click("#reset")
    for number in range(7):
        page.keyboard.insert_text(f"#{number}")
        page.click("#reset")
    page.click("#history")
    assert static_driver.get_texts("#versions pre")[-1] == solution


def test_inline_code_in_narrow_table_stays_on_one_line(static_driver):
    static_driver.page.set_viewport_size({"width": 375, "height": 667})
    page = static_driver.navigate("rotate")
    page.evaluate("document.querySelector('#lesson td').append(' a long description'.repeat(9))")
    assert page.locator("#lesson td code").evaluate_all("all => all.map(code => code.getClientRects().length)") == [
        1,
        1,
    ]


def test_solution_and_custom_input_sync_between_tabs(static_driver):
    page = static_driver.navigate("gae")
    page.click("#custom-input-tab")
    second_tab = SiteDriver(page.context.new_page(), static_driver.server)
    second_tab.navigate("gae")
    static_driver.set_editor_code("solution = 1")
    second_tab.page.wait_for_selector(".cm-line:has-text('solution = 1')")
    assert second_tab.get_editor_code() == "solution = 1"
    second_tab.page.click("#custom-input-tab")
    second_tab.set_editor_code("mine = 1", "#custom-input-editor")
    expect(page.locator("#custom-input-editor .cm-content")).to_have_text("mine = 1")
    page.click("#custom-input-editor .cm-content")
    page.keyboard.insert_text("0")
    expect(second_tab.page.locator("#custom-input-editor .cm-content")).to_have_text("mine = 10")


def test_reset_asks_for_confirmation_when_storage_is_full(static_driver):
    page = static_driver.navigate("gae")
    static_driver.set_editor_code("mine = 1")
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full') } }")
    with page.expect_event("dialog") as dialog_event:
        page.once("dialog", lambda dialog: dialog.dismiss())
        page.click("#reset")
    assert "will not keep a copy" in dialog_event.value.message and static_driver.get_editor_code() == "mine = 1"


def test_version_1_storage_record_loads_unchanged(static_driver):
    saved_record = {"version": 1, "code": "γ = 1\n", "hints": 2, "solved": True}
    static_driver.navigate().evaluate(
        "([name, text]) => localStorage.setItem(name, text)", [GAE_STORAGE_KEY, json.dumps(saved_record)]
    )
    page = static_driver.navigate("gae")
    assert (static_driver.get_editor_code(), page.locator(".hints > li:visible").count()) == ("γ = 1\n", 2)
    assert page.inner_text("#solved-count").startswith("1 of")
    page.click("#reset")
    page.click("#undo")
    assert json.loads(page.evaluate("name => localStorage[name]", GAE_STORAGE_KEY)) == saved_record


def test_version_1_history_record_loads_and_keeps_its_field_names(static_driver):
    history_key = f"{GAE_STORAGE_KEY}/earlier"
    old_version = {"code": "old = 1", "why": "reset", "at": 1_700_000_000_000}
    undo_entry = {"words": "Back to the starter.", "code": "old = 1", "replacement": "new = 1"}
    records = {
        GAE_STORAGE_KEY: {"version": 1, "code": "new = 1", "script": "gae()"},
        history_key: {"version": 1, "versions": [old_version], "undo": undo_entry},
    }
    serialized_records = {name: json.dumps(record) for name, record in records.items()}
    static_driver.navigate().evaluate("records => { Object.assign(localStorage, records) }", serialized_records)
    page = static_driver.navigate("gae")
    assert page.inner_text("#undo-message") == "Back to the starter."
    page.click("#custom-input-tab")
    expect(page.locator("#custom-input-editor .cm-content")).to_have_text("gae()")
    page.click("#history")
    page.click("#versions li:has-text('Before Reset') button")
    assert static_driver.get_editor_code() == "old = 1"
    history = json.loads(page.evaluate("name => localStorage[name]", history_key))
    assert history["versions"] == [{"code": "new = 1", "why": "restore", "at": ANY}, old_version]
    assert history["undo"] == {"words": "An earlier version is restored.", "code": "new = 1", "replacement": "old = 1"}


def test_unknown_problem_url_shows_error(static_driver):
    for fragment in ("gea", "%E0%A4%A", "<b>x"):
        page = static_driver.navigate()
        expect(page.locator("#not-found")).to_be_hidden()
        page.evaluate("address => { location.hash = '/' + address }", fragment)
        expect(page.locator("#not-found")).to_contain_text(f"There is no problem “{fragment}”")
        page.click("#resume")
        expect(page.locator("#problem")).to_be_visible()


def test_lesson_renders_markdown_math_tables_and_images(static_driver):
    page = static_driver.navigate()
    assert page.locator("#list [data-problem=rotate] .katex").count() == 1
    static_driver.navigate("rotate")
    assert page.title() == "Rotate by π / 2 · Practice"
    assert page.locator("#lesson h1 .katex").count() == 1 and page.locator("#lesson .katex-error").count() == 0
    assert static_driver.get_texts("#lesson > h1 ~ :is(h1, h2, ul)") == []
    assert page.locator("#lesson .math.display").count() == 3
    assert page.locator("#lesson tbody tr").count() == 2 and page.locator("#lesson td").count() == 6
    expect(page.get_by_alt_text("A quarter turn")).to_have_js_property("naturalWidth", 120)
    assert not static_driver.get_external_requests()


def test_mobile_toggle_scrolls_between_lesson_and_editor(mobile_driver):
    page = mobile_driver.navigate("gae")
    page.evaluate("scrollTo(0, 600)")
    expect(page.locator("#run")).not_to_be_in_viewport()
    page.tap("#pane-toggle")
    expect(page.locator("#run")).to_be_in_viewport(ratio=1)
    page.tap("#pane-toggle:text-is('Lesson')")
    assert page.evaluate("scrollY") == 600


def test_mobile_wrapped_line_keeps_indentation(mobile_driver):
    page = mobile_driver.navigate("gae")
    mobile_driver.set_editor_code("        total = " + " + ".join(["reward"] * 12))
    get_row_left_edges_script = """line => {
        const range = document.createRange();
        range.selectNodeContents(line);
        const rows = Map.groupBy([...range.getClientRects()].filter((box) => box.width > 1), (box) => box.top);
        return [...rows.values()].map((boxes) => boxes[0].left);
    }"""
    first_row_left, *continuation_row_lefts = page.locator("#editor .cm-line").evaluate(get_row_left_edges_script)
    assert (
        continuation_row_lefts and min(continuation_row_lefts) > first_row_left + 8 * 7
    )  # Eight columns, of seven pixels or more.


def test_mobile_scroll_hint_appears_only_for_overflowing_formula(mobile_driver):
    page = mobile_driver.navigate("rotate")
    expect(page.locator(".math.overflowing + .scroll-hint")).to_be_visible()
    assert page.locator(".math.overflowing").count() == 1


def test_sites_on_same_origin_use_separate_storage(static_driver):
    static_driver.navigate("gae")
    starter = static_driver.get_editor_code()
    static_driver.set_editor_code("mine = 1")
    static_driver.navigate("gae", course="other")
    assert static_driver.get_editor_code() == starter
    page = static_driver.navigate("gae")
    assert static_driver.get_editor_code() == "mine = 1"
    assert json.loads(page.evaluate("name => localStorage[name]", GAE_STORAGE_KEY)) == {
        "version": 1,
        "code": "mine = 1",
    }


def test_clearing_storage_from_another_page_keeps_editor_code(static_driver):
    page = static_driver.navigate("gae")
    static_driver.set_editor_code("mine = 1")
    page.evaluate("addEventListener('storage', ({key}) => { document.title = key })")
    other_site_page = SiteDriver(page.context.new_page(), static_driver.server).navigate(course="other")
    other_site_page.evaluate("localStorage.clear(); localStorage.theirs = 1")
    expect(page).to_have_title("theirs")
    assert static_driver.get_editor_code() == "mine = 1"


def test_problem_id_with_special_characters_opens(static_driver, tmp_path):
    ids = ["a+b", "q#1", "é 5%"]
    for problem in ids:
        write_file(tmp_path / "bank" / f"{problem}.yaml", RUNNING_MEAN)
    assert run_cli("publish", "--web", "--out", tmp_path / "out", "--problems", tmp_path / "bank").returncode == 0
    static_driver.server.directory = tmp_path / "out"
    page = static_driver.navigate()
    for link, problem in zip(("#resume", "#next", "#next"), ids, strict=True):
        page.click(link)
        expect(page.locator("#filename")).to_have_text(f"{problem}.py")
    page.click(".brand")
    page.click("#list li a >> nth=1")
    expect(page.locator("#filename")).to_have_text("q#1.py")


@pytest.mark.parametrize(
    ("stored_record", "is_preserved"), [('{"version": 2, "code": "later"}', True), ("{damaged", False)]
)
def test_newer_storage_record_is_preserved_and_corrupt_one_is_replaced(static_driver, stored_record, is_preserved):
    static_driver.navigate().evaluate(
        "([name, text]) => localStorage.setItem(name, text)", [GAE_STORAGE_KEY, stored_record]
    )
    page = static_driver.navigate("gae")
    assert "def gae" in static_driver.get_editor_code()
    static_driver.set_editor_code("mine = 1")
    assert (page.evaluate("name => localStorage[name]", GAE_STORAGE_KEY) == stored_record) == is_preserved
    assert page.inner_text("#save-status").startswith("Not saved" if is_preserved else "Saved")


def test_problem_text_is_html_escaped(static_driver):
    page = static_driver.navigate()
    assert XSS_PAYLOAD in static_driver.get_texts(".topic h2")
    static_driver.navigate("hostile")
    page.click("button.hint")
    for selector in ("h1", "figcaption", ".hints p"):
        assert page.text_content(f"#lesson {selector}") == XSS_PAYLOAD
    assert XSS_PAYLOAD in static_driver.get_editor_code()
    assert page.locator(".planted, #lesson img, #lesson [href*=javascript]").count() == 0


def test_keyboard_can_enter_and_leave_editor(static_driver):
    page = static_driver.navigate("gae")
    page.press("#skip", "Enter")
    page.keyboard.press("Tab")
    assert static_driver.get_editor_code().startswith("    import")
    page.keyboard.press("Escape")
    page.keyboard.press("Tab")
    height = page.locator("#editor").bounding_box()["height"]
    page.keyboard.press("ArrowDown")  # Now on the divider.
    assert page.locator("#editor").bounding_box()["height"] > height


def test_theme_follows_system_until_toggled(static_driver):
    page = static_driver.navigate()
    get_background_script = "getComputedStyle(document.body).backgroundColor"
    light_background = page.evaluate(get_background_script)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(get_background_script) != light_background
    page.click("#theme")
    page.reload()
    assert page.evaluate(get_background_script) == light_background


def test_narrow_viewport_has_no_horizontal_scroll(static_driver):
    static_driver.page.set_viewport_size({"width": 340, "height": 700})
    for problem in ("", "gae", "rotate"):
        assert static_driver.navigate(problem).evaluate("document.documentElement.scrollWidth") <= 340, problem


@pytest.mark.parametrize(
    "missing_path", ["pyodide.js", "pyodide.asm.wasm", "python_stdlib.zip", "numpy.zip", "gae.key.json"]
)
def test_missing_site_file_gives_no_verdict(static_driver, missing_path):
    static_driver.server.missing_path = missing_path
    static_driver.navigate("gae")
    assert "could not be checked" in static_driver.run_solution("mine = 1")

"""Grading by keyboard in Chromium, against a real `grader review`."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.course.helpers import read_grade_column
from tests.review.support import GRADE_ARGUMENTS, PAYLOAD, wait_until
from tests.site.support import CHROMIUM_FLAGS, find_chromium
from tests.support import run_cli, write_file

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def shared_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=CHROMIUM_FLAGS)
        yield browser.new_context().new_page()


@pytest.fixture
def page(shared_page, server):
    """The app at ada's essay. The test fails if the page raises an error, opens a dialog or requests another site."""
    unexpected_events = []

    def record_event(event):
        if not getattr(event, "url", "").startswith((server.origin, "data:", "blob:")):
            unexpected_events.append(event)

    for name in ("pageerror", "dialog", "request"):
        shared_page.on(name, record_event)
    shared_page.goto(server.url)
    expect(shared_page.locator("#learner")).to_have_text("ada")
    yield shared_page
    wait_until_saved(shared_page)
    shared_page.evaluate("localStorage.clear(), sessionStorage.clear()")
    shared_page.goto("about:blank")
    for name in ("pageerror", "dialog", "request"):
        shared_page.remove_listener(name, record_event)
    assert not unexpected_events


def wait_until_saved(page):
    expect(page.locator("#save-status")).to_have_text("✓ Saved")


def press_keys(page, text):
    """Type `text`, in which a newline is Enter and a tab is Tab, and wait until the edits are saved."""
    for character in text:
        page.keyboard.press({"\n": "Enter", "\t": "Tab"}.get(character, character))
    wait_until_saved(page)


def show_item(page, title):
    page.click(f"#items button:has(b:text-is('{title}'))")
    expect(page.locator("#items [aria-current=true] b")).to_have_text(title)
    page.wait_for_selector("#workspace:not([inert]) #submission[aria-busy=false]")


def read_points(page, server, item):
    """Return the column of `item` in grades.csv, once the page says that the files are up to date."""
    wait_until_saved(page)
    expect(page.locator("#file-status")).to_contain_text("Files up to date")
    return list(read_grade_column(server.output_directory, item).values())


def test_keys_grade_an_item_and_rubric_change_updates_everyone(page, server):
    press_keys(page, "1cSee me <b>.")
    page.keyboard.press("Escape")
    press_keys(page, "l")
    page.keyboard.press("ArrowDown")
    press_keys(page, "\nWhy?\n\n12\np7,5\n")
    page.keyboard.type("11\n")
    expect(page.locator("#points-error")).to_contain_text("from 0 to 10")
    page.keyboard.press("Escape")
    press_keys(page, "aOff topic\t-9\n")
    assert read_points(page, server, "essay") == ["7", "5", "7.5", "1"]
    expect(page.locator("#items [aria-current=true] small")).to_have_text("✓ 4 of 4 graded")
    feedback = (server.output_directory / "feedback/ada.txt").read_text(encoding="utf-8")
    assert all(text in feedback for text in ("-3: Too short", "See me <b>.", "line 6 (`Second paragraph.`): Why?"))

    page.locator("#rubric .edit").first.click()
    expect(page.locator("#entry-effect")).to_contain_text("the 2 learners")
    page.fill("#entry-points", "-1")
    press_keys(page, "\n")
    assert read_points(page, server, "essay") == ["9", "7", "7.5", "1"]
    press_keys(page, "uu")
    expect(page.locator("#rubric .entry b")).to_have_text(["−3", "−2"])
    assert read_points(page, server, "essay") == ["7", "5", "7.5", ""]


def test_shared_mistake_is_graded_and_undone_in_one_action(page, server):
    server.edit_grade("doubled", "di", points=1)
    show_item(page, "doubled")
    expect(page.locator("#submission .fix")).to_be_visible()
    page.keyboard.type("g")
    expect(page.locator("#group-members li")).to_have_text(["bob0", "cy0", "direviewed: 1"])
    page.keyboard.press("ArrowDown")
    expect(page.locator("#group-preview")).to_contain_text("x + 2.0")
    press_keys(page, "6\tDouble, not triple.\n")
    assert read_points(page, server, "doubled") == ["10", "6", "6", "1"]
    assert "Double, not triple." in (server.output_directory / "feedback/cy.txt").read_text(encoding="utf-8")
    page.keyboard.type("u")
    expect(page.locator("#toast")).to_contain_text("Undid the grade of 2 learners")
    assert read_points(page, server, "doubled") == ["10", "0", "0", "1"]

    page.click("text=History")
    page.locator("#history .link").first.click()
    expect(page.locator("#history .notice")).to_have_text("Undone.")
    assert server.get_row("doubled", "cy")["points"] == 6


def test_answers_are_rendered_and_run_nothing(page):
    expect(page.locator("#submission .katex-display, #prompt .katex")).to_have_count(2)
    expect(page.locator("#submission")).to_contain_text(PAYLOAD.partition("<img")[0])
    show_item(page, "plot")
    expect(page.locator("#submission img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("#submission td")).to_have_text("cell")
    assert page.locator(".planted, #submission :is(script, svg, iframe, [onclick])").count() == 0
    page.keyboard.type("j")
    expect(page.locator("#submission canvas")).to_have_text("My curve")
    page.keyboard.type("j")
    expect(page.locator("#submission img")).to_have_js_property("naturalWidth", 1)
    assert page.evaluate("window.planted") is None

    page.keyboard.type("h")
    expect(page.locator("#learner")).to_contain_text("Learner ")
    page.wait_for_selector("#submission[aria-busy=false]")
    assert not {"ada", "bob", "cy"} & set(page.inner_text("#workspace").replace("/", " ").split())


def test_conflict_keeps_both_edits_until_one_is_chosen(page, server):
    page.keyboard.type("p4")
    server.edit_grade("essay", "ada", points=9, comment="Theirs.")
    expect(page.locator("#comment")).to_have_value("Theirs.")
    page.keyboard.press("Enter")
    expect(page.locator("#rejected-edits")).to_contain_text("4 points. ada now has 9 points")
    expect(page.locator("#save-status")).to_have_text("1 edit not saved")
    assert server.get_row("essay", "ada")["points"] == 9
    page.click("text=Save mine instead")
    wait_until_saved(page)
    row = server.get_row("essay", "ada")
    assert (row["points"], row["comment"]) == (4, "Theirs.")


def test_edits_made_while_server_is_down_are_saved_after_restart(page, server):
    press_keys(page, "p8\n")
    server.kill()
    wait_until(lambda: read_grade_column(server.output_directory, "essay")["ada"] == "8")
    page.keyboard.type("6\n5\n")
    expect(page.locator("#save-status")).to_have_text("2 edits not saved")
    server.start()
    with page.context.new_page() as new_tab:
        new_tab.goto(server.url)
        wait_until_saved(page)
    assert read_points(page, server, "essay") == ["8", "6", "5", ""]


def test_resubmission_during_review_suspends_points_until_kept(page, server):
    press_keys(page, "jj1")
    write_file(server.directory / "class/cy/essay.md", "A new draft.")
    assert run_cli(*GRADE_ARGUMENTS, cwd=server.directory).returncode == 1
    expect(page.locator("#submission")).to_contain_text("A new draft.")
    expect(page.locator("#outdated")).to_contain_text("7 points were given for an earlier submission")
    assert read_points(page, server, "essay")[2] == ""
    expect(page.locator("#comment")).not_to_be_editable()
    press_keys(page, "o")
    expect(page.locator("#comment")).to_be_editable()
    assert read_points(page, server, "essay")[2] == "7"

import pytest
from playwright.sync_api import sync_playwright

from tests.reports.sample_class import render_report
from tests.site.support import CHROMIUM_FLAGS, find_chromium
from tests.support import write_file


@pytest.fixture(scope="module")
def browser():
    chromium = find_chromium()
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_report(browser, tmp_path):
    """Return a function that opens a report, given its path or a list of results.

    The test fails if the page logs a message, raises an error, opens a dialog or requests another URL.
    """
    unexpected_events = []

    def open_in_new_page(report, **options):
        page = browser.new_page(**options)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda payload: unexpected_events.append(payload))
        path = (
            write_file(tmp_path / "report.html", render_report("html", report)) if isinstance(report, list) else report
        )
        page.on("request", lambda request: request.url == path.as_uri() or unexpected_events.append(request))
        page.goto(path.as_uri())
        return page

    yield open_in_new_page
    for context in browser.contexts:
        context.close()
    assert not unexpected_events

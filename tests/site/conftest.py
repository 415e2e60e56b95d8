import pytest

from tests.practice.illustrated_problem import write_illustrated_problem
from tests.site.support import (
    CHROMIUM_FLAGS,
    HOSTILE_PROBLEM,
    SiteDriver,
    StaticFileServer,
    copy_bundled_bank,
    find_chromium,
)
from tests.support import run_cli, write_file


@pytest.fixture(scope="session")
def site_directory(isolated_home, tmp_path_factory):
    """A site that `grader publish --web` wrote: two bundled problems, one with XSS payloads and one with an image."""
    directory = tmp_path_factory.mktemp("site")
    copy_bundled_bank(directory / "bank")
    write_file(directory / "bank" / "problems" / "hostile.yaml", HOSTILE_PROBLEM)
    write_illustrated_problem(directory / "bank" / "problems")
    problem_options = [f"--problem={problem}" for problem in ("td_residuals", "gae", "hostile", "rotate")]
    process = run_cli(
        "publish", "--web", "--out", directory / "out", "--problems", directory / "bank" / "problems", *problem_options
    )
    assert process.returncode == 0, process.stderr
    return directory / "out"


@pytest.fixture(scope="module")
def browser():
    """Has module scope because Playwright occupies this thread's event loop, which other tests need."""
    chromium = find_chromium()
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="session")
def server(site_directory):
    with StaticFileServer(site_directory) as file_server:
        yield file_server


@pytest.fixture(scope="module")
def shared_static_driver(browser, site_directory):
    with StaticFileServer(site_directory) as server, browser.new_context() as context:
        yield SiteDriver(context.new_page(), server)


@pytest.fixture
def static_driver(shared_static_driver, site_directory):
    """A driver with empty storage. Its server withholds Pyodide, which these tests do not need.

    A module's tests share one tab, whose cache of compiled scripts halves the time of loading the site.
    """
    driver, page = shared_static_driver, shared_static_driver.page
    driver.server.directory, driver.server.missing_path = site_directory, "lib/pyodide/"
    driver.errors.clear()
    driver.request_urls.clear()
    viewport_size = page.viewport_size
    yield driver
    for other_page in set(page.context.pages) - {page}:
        other_page.close()
    driver.clear_storage()
    page.set_viewport_size(viewport_size)
    page.emulate_media(color_scheme="light")
    assert not driver.errors


@pytest.fixture(scope="module")
def shared_mobile_driver(browser, site_directory):
    device_options = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
    with (
        StaticFileServer(site_directory, missing_path="lib/pyodide/") as server,
        browser.new_context(**device_options) as context,
    ):
        yield SiteDriver(context.new_page(), server)


@pytest.fixture
def mobile_driver(shared_mobile_driver):
    """Like `static_driver`, but with a small touch screen."""
    shared_mobile_driver.errors.clear()
    yield shared_mobile_driver
    shared_mobile_driver.clear_storage()
    assert not shared_mobile_driver.errors


@pytest.fixture(scope="module")
def shared_driver(browser, server):
    with browser.new_context() as context:
        yield SiteDriver(context.new_page(), server)


@pytest.fixture
def driver(shared_driver):
    """A driver with Python. A module's tests share its page, so that Pyodide loads as rarely as possible."""
    yield shared_driver
    assert not shared_driver.errors
    assert not shared_driver.get_external_requests()

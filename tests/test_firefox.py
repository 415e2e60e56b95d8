"""The main flows of the review app and the practice site in the system's Firefox, which is slow to start."""

import pytest

from tests.course.helpers import read_grade_column
from tests.review.conftest import shared_server as review_server  # noqa: F401
from tests.site.conftest import server as site_server  # noqa: F401
from tests.site.conftest import site_directory  # noqa: F401
from tests.site.firefox import FirefoxPage, marionette_driver, open_firefox
from tests.support import CORRECT_GAE, INCORRECT_GAE

KEY_CODES = str.maketrans({"\n": marionette_driver.keys.Keys.ENTER, "\t": marionette_driver.keys.Keys.TAB})


class FirefoxDriver(FirefoxPage):
    def __init__(self, firefox, server):
        super().__init__(firefox)
        self.server = server

    def navigate(self, problem):
        self.firefox.navigate(f"{self.server.origin}/courses/rl/#/{problem}")
        self.wait_until(lambda: self.get_text("#filename") == f"{problem}.py")

    def set_editor_code(self, code, editor_selector="#editor"):
        """Inserts `code` in one step, because the editor would auto-indent typed lines."""
        editor = self.find_element(f"{editor_selector} .cm-content")
        editor.send_keys(marionette_driver.keys.Keys.CONTROL, "a")
        self.firefox.execute_script("document.execCommand('insertText', false, arguments[0])", [code])
        self.wait_until(lambda: code.strip().split("\n")[-1] in self.get_text(f"{editor_selector} .cm-content"))

    def run_solution(self, code):
        self.set_editor_code(code)
        self.find_element("#run").click()
        return self.get_text("#report[aria-busy=false]")


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with open_firefox(tmp_path_factory.mktemp("firefox")) as session:
        yield session


@pytest.fixture
def driver(firefox, site_server):  # noqa: F811
    return FirefoxDriver(firefox, site_server)


def test_review_app_grades_essay_plot_and_shared_mistake_by_keyboard(firefox, review_server):  # noqa: F811
    page = FirefoxPage(firefox)

    def press_keys(text):
        firefox.actions.sequence("key", "keyboard").send_keys(text.translate(KEY_CODES)).perform()

    firefox.navigate(review_server.url)
    assert page.find_element("#submission .katex").is_displayed()
    press_keys("1l\nWhy?\n\np8\n9\n0\n")
    page.wait_until(lambda: "4 of 4 graded" in page.get_text("#items"))
    press_keys("]")
    page.wait_until(lambda: page.find_element("#submission img").get_property("naturalWidth") == 40)
    press_keys("f\n")
    assert page.find_element("#submission canvas").get_property("textContent") == "My curve"
    press_keys("]")
    page.find_element("#workspace:not([inert]) #submission .fix")
    press_keys("g6\tClose.\n")
    page.wait_until(lambda: page.get_text("#status").split() == ["✓", "Saved", "Files", "up", "to", "date"])
    assert firefox.execute_script("return window.planted", sandbox=None) is None

    assert read_grade_column(review_server.output_directory, "total") == {
        "ada": "22",
        "bob": "14",
        "cy": "15",
        "di": "6",
    }
    assert "Why?" in (review_server.output_directory / "feedback/ada.txt").read_text(encoding="utf-8")


def test_lesson_renders_math_and_images(driver):
    driver.navigate("rotate")
    assert driver.find_element("#lesson h1 .katex").is_displayed() and "$" not in driver.get_text("#lesson")
    driver.wait_until(lambda: driver.find_element("#lesson img").get_property("naturalWidth") == 120)


def test_grading_custom_input_and_undo_of_reset(driver):
    driver.navigate("gae")
    assert "λ is never used" in driver.run_solution(INCORRECT_GAE)
    assert "The cases here pass" in driver.run_solution(CORRECT_GAE)
    driver.find_element("#custom-input-tab").click()
    driver.set_editor_code("gae([1, 2], [1, 2, 4], 0.5, 0.5)", "#custom-input-editor")
    driver.find_element("#run-custom-input").click()
    assert driver.get_text("#custom-output samp") == "array([1.5, 2. ])"
    driver.find_element("#reset").click()
    driver.firefox.refresh()
    assert "return advantages" not in driver.get_text("#editor")
    driver.find_element("#undo").click()
    assert "return advantages" in driver.get_text("#editor") and driver.get_text("#solved-count") == "1 of 4 solved"


def test_infinite_loop_times_out_and_keeps_output(driver):
    driver.navigate("hostile")
    report = driver.run_solution("def double(x):\n    print('so far', end='')\n    while id(x): pass")
    assert "Out of time" in report and "so far" in report

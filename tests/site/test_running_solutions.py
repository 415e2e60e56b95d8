"""Grading, custom input and the repair search on the site, in Chromium with Pyodide."""

import pytest
from playwright.sync_api import expect

from tests.site.support import XSS_PAYLOAD, SiteDriver, StaticFileServer
from tests.support import CORRECT_GAE, INCORRECT_GAE

PASSING_VERDICT = "The cases here pass"
CORRECT_DOUBLE = "def double(x):\n    return 2 * x\n"


def test_solved_state_and_code_persist_after_reload(driver):
    page = driver.navigate("gae")
    driver.set_editor_code(CORRECT_GAE)
    page.click("#run")
    assert PASSING_VERDICT in driver.wait_for_report()
    page.reload()
    assert driver.get_editor_code() == CORRECT_GAE
    assert page.inner_text("#solved-count") == "1 of 4 solved"
    driver.navigate()
    assert page.get_attribute("#list [data-problem=gae] .state", "aria-label") == "Solved"


def test_mistake_report_matches_native_result(driver, grader):
    native_result = grader.grade_source(INCORRECT_GAE, "gae")
    page = driver.navigate("gae")
    assert PASSING_VERDICT not in driver.run_solution(INCORRECT_GAE)
    assert driver.get_texts(".finding") == [native_result["diagnosis"][0]["message"]]
    counterexample = native_result["counterexample"]
    assert counterexample["call"] in page.inner_text(".evidence .call")
    assert driver.get_texts(".evidence td.got") == [row["got"] for row in counterexample["diff"]["rows"]]
    assert driver.get_texts(".case .outcome") == [
        case["status"] for case in native_result["cases"] if not case["hidden"]
    ]
    plot_paths = {page.get_attribute(f".evidence .plot path.{name}", "d") for name in ("expected", "got")}
    assert len(plot_paths) == 2 and all(line.count("L") > 10 for line in plot_paths)
    page.click("summary:has-text('two steps')")
    assert page.inner_text(".case[open] .wrong .expected") == "1.5"


def test_violated_requirement_fails_despite_correct_values(driver):
    driver.navigate("gae")
    report = driver.run_solution(
        CORRECT_GAE.replace("    return", "    [0 for _ in rewards for _ in rewards]\n    return")
    )
    assert "a requirement is not met" in report and "This needs one pass" in report


@pytest.mark.parametrize(
    ("line", "error"), [("    return x / 0", "ZeroDivisionError"), ("    return )", "SyntaxError")]
)
def test_traceback_link_moves_cursor_to_error_line(driver, line, error):
    page = driver.navigate("hostile")
    assert error in driver.run_solution(f"def double(x):\n{line}\n\n# the end")
    page.click(".stack-frame")
    assert driver.get_texts("#editor .cm-activeLine") == [line]


def test_stale_traceback_link_follows_its_line(driver):
    page = driver.navigate("hostile")
    driver.run_solution("def double(x):\n    y = x\n    return y / 0\n# the end")
    for edited_line in ("    return y / 0", "    return y / 2"):
        driver.set_editor_code(
            f"# one\n# two\ndef double(x):\n    y = x\n    z = 1\n{edited_line}\n    z = 2\n# the end"
        )
        page.click("#report .stack-frame")
        assert driver.get_texts("#editor .cm-activeLine") == [edited_line]


def test_run_keeps_toolbar_below_top_bar_on_phone(driver):
    page = driver.navigate("gae")
    original_size = page.viewport_size
    page.set_viewport_size({"width": 375, "height": 667})
    driver.set_editor_code(INCORRECT_GAE + "\n" * 20)
    page.click("#run")
    driver.wait_for_report()
    top_bar, toolbar, verdict = (page.locator(name).bounding_box() for name in (".top-bar", ".toolbar", ".verdict"))
    page.set_viewport_size(original_size)
    assert top_bar["y"] + top_bar["height"] <= toolbar["y"] < verdict["y"] < 667 - verdict["height"]


def test_custom_input_shows_error_before_output(driver):
    driver.navigate("hostile")
    driver.set_editor_code(CORRECT_DOUBLE)
    driver.page.click("#custom-input-tab")
    initial_script = "\n".join(driver.get_texts("#custom-input-editor .cm-line"))
    output = driver.run_custom_input("print('printed line\\n' * 99)\ndouble(None)")
    # Later tests share the page: restore the saved script, and close the problem to clear `#custom-output`.
    driver.set_editor_code(initial_script, "#custom-input-editor")
    driver.navigate()
    assert output.index("TypeError") < output.index("printed line")


def test_output_and_messages_are_html_escaped(driver):
    page = driver.navigate("hostile")
    driver.run_solution(f"print('loading')\ndef double(x):\n    print({XSS_PAYLOAD!r})\n    return 3 * x")
    assert driver.get_texts(".finding") == [XSS_PAYLOAD]
    assert {"loading\n", XSS_PAYLOAD + "\n"} == set(driver.get_texts(".printed"))
    assert XSS_PAYLOAD in driver.run_solution(f"def double(x):\n    raise ValueError({XSS_PAYLOAD!r})")
    assert page.locator(".planted").count() == 0


def test_interpreter_state_is_restored_between_runs(driver):
    driver.navigate("hostile")
    print_state_code = (
        "print(np.sum, np.geterr(), hasattr(np, 'mine'), sys.getrecursionlimit(), len(warnings.filters), dir())\n"
    )
    inspecting_code = f"import sys, warnings, numpy as np\n{print_state_code}{CORRECT_DOUBLE}"
    initial_report = driver.run_solution(inspecting_code)
    mutating_code = "np.sum = np.mine = left = 0; np.seterr(all='raise'); sys.setrecursionlimit(500); sys.stdout = None"
    assert PASSING_VERDICT in driver.run_solution(f"{inspecting_code}{mutating_code}; warnings.simplefilter('error')")
    assert driver.run_solution(inspecting_code) == initial_report and "'divide': 'warn'" in initial_report


def test_modules_first_imported_by_solution_are_restored(driver):
    driver.navigate("hostile")
    imports = "import colorsys, numpy as np\n"
    assert PASSING_VERDICT in driver.run_solution(
        f"{imports}np.random.seed = colorsys.rgb_to_hsv = 0\n{CORRECT_DOUBLE}"
    )
    assert PASSING_VERDICT in driver.run_solution(
        f"{imports}np.random.seed(0); colorsys.rgb_to_hsv(0, 0, 0)\n{CORRECT_DOUBLE}"
    )


def test_logging_output_is_shown_on_every_run(driver):
    driver.navigate("hostile")
    for _ in range(2):
        driver.run_solution(
            f"import logging\nlogging.basicConfig(format='%(message)s')\nlogging.error('hello')\n{CORRECT_DOUBLE}"
        )
        assert driver.get_texts(".printed") == ["hello\n"]


def test_deep_cached_recursion_does_not_crash_worker(driver):
    driver.navigate("hostile")
    memoised = "import functools\n@functools.cache\ndef depth(n): return n and 1 + depth(n - 1)\n"
    assert PASSING_VERDICT in driver.run_solution(f"{memoised}depth(450)\n{CORRECT_DOUBLE}")
    assert "RecursionError" in driver.run_solution(f"{memoised}depth(-1)\n{CORRECT_DOUBLE}")


def test_stdin_is_empty(driver):
    driver.navigate("hostile")
    assert PASSING_VERDICT in driver.run_solution(f"import sys\nassert sys.stdin.read() == ''\n{CORRECT_DOUBLE}")


def test_worker_cannot_fetch_from_another_origin(driver, site_directory):
    page = driver.navigate("hostile")
    assert PASSING_VERDICT in driver.run_solution(CORRECT_DOUBLE)
    fetch_script = "url => fetch(url, {mode: 'no-cors'}).then(() => 'fetched', () => 'refused')"
    with StaticFileServer(site_directory) as other_server:
        for server, expected_outcome in ((driver.server, "fetched"), (other_server, "refused")):
            assert (
                page.workers[-1].evaluate(fetch_script, f"{server.origin}/courses/a/catalogue.json") == expected_outcome
            )
        assert not other_server.requested_paths
    driver.request_urls = [url for url in driver.request_urls if not url.startswith(other_server.origin)]


def test_infinite_loop_times_out_with_case_and_line(driver):
    driver.navigate("hostile")
    loop = "    while x == 7:\n        random.random()\n"
    report = driver.run_solution(
        f"import random, sys\ndef double(x):\n    sys.stdout.write(f'x is {{x}}')\n{loop}    return 2 * x"
    )
    assert "Ran out of time: the limit is 2 s." in report and "“seven”" in report and "double(7)" in report
    assert driver.get_texts(".printed") == ["x is 7"]
    assert driver.get_texts(".stack-frame") == ["line 4, in double: while x == 7:"]
    assert PASSING_VERDICT in driver.run_solution(CORRECT_DOUBLE)


def test_stop_button_interrupts_run(driver):
    page = driver.navigate("gae")
    assert PASSING_VERDICT in driver.run_solution(CORRECT_GAE)
    driver.start_run("import itertools\nsum(itertools.count())")
    page.click("#stop")
    assert driver.wait_for_report().startswith("Stopped")
    assert PASSING_VERDICT in driver.run_solution(CORRECT_GAE)


def test_worker_crash_reports_case_and_restores_initial_snapshot(driver):
    driver.navigate("hostile").wait_for_selector("#python.ready")
    driver.server.requested_paths.clear()
    report = driver.run_solution(
        "import os, sys\nsys.path.append('/mine')\ndef double(x):\n    return os._exit(1) if x == 7 else 2 * x"
    )
    assert "Python crashed" in report and "“seven”" in report
    checking_code = """
import sys, zoneinfo, numpy as np
def double(x):
    assert "/mine" not in sys.path and zoneinfo.ZoneInfo("Asia/Tokyo").key
    return np.linalg.solve([[0.5]], [x]).item()
"""
    assert PASSING_VERDICT in driver.run_solution(checking_code)
    assert not any(path.endswith("numpy.zip") for path in driver.server.requested_paths)


def test_memory_error_omits_problem_memory_limit(driver):
    driver.navigate("hostile")
    report = driver.run_solution("def double(x):\n    return [0] * 2**40")
    assert "Ran out of memory: the browser would give no more." in report and "MB" not in report


def test_passing_case_shows_input_and_output(driver):
    page = driver.navigate("hostile")
    assert PASSING_VERDICT in driver.run_solution("def double(x):\n    print('here')\n    return 2 * x")
    assert page.inner_text(".case[open] .call") == "double(1)" and page.inner_text(".case[open] .printed") == "here\n"


def test_verdict_is_hidden_when_code_changes(driver):
    page = driver.navigate("hostile")
    assert PASSING_VERDICT in driver.run_solution(CORRECT_DOUBLE)
    page.keyboard.type("#")
    assert PASSING_VERDICT not in driver.wait_for_report() and "The code has changed" in driver.wait_for_report()
    page.keyboard.press("Backspace")
    assert PASSING_VERDICT in driver.wait_for_report()
    with page.context.new_page() as tab:
        tab.route("**/pyodide/**", lambda route: route.abort())
        second_tab = SiteDriver(tab, driver.server)
        second_tab.navigate("hostile")
        second_tab.set_editor_code("never = 'ran'")
        page.wait_for_selector("#editor .cm-line:has-text('never')")
    assert PASSING_VERDICT not in driver.wait_for_report()


def test_passing_verdict_links_to_next_problem_without_duplicate_label(driver):
    page = driver.navigate("hostile")
    assert PASSING_VERDICT in driver.run_solution(CORRECT_DOUBLE)
    assert page.get_by_role("link", name="Next problem").count() <= 1
    title = page.inner_text(".verdict a").removeprefix("Go on to ")
    page.click(".verdict a")
    expect(page).to_have_title(f"{title} · Practice")


def test_report_preserves_tuples_and_typesets_math(driver):
    page = driver.navigate("rotate")
    assert driver.get_texts(".example samp")[0] == "(-2, 1)"
    driver.run_solution("def rotate(x, y):\n    return [-y, x]")
    assert driver.get_texts(".case[open] .values dd, .evidence .values dd")[0].startswith("(")
    driver.run_solution("def rotate(x, y):\n    return y, -x")
    assert page.locator(".finding .katex").count() == 1


def test_custom_input_shows_output_and_values_in_order(driver):
    page = driver.navigate("hostile")
    driver.set_editor_code(
        "import gym\ndef half(x):\n    print('halving', end=' ')\n    return x / 2\n" + CORRECT_DOUBLE
    )
    page.click("#custom-input-tab")
    page.click("#run-custom-input")
    assert page.inner_text("#custom-output[aria-busy=false]") == "2"
    output = driver.run_custom_input(f"half(3)\nfor x in np.arange(2):\n    int(double(x))\n{XSS_PAYLOAD!r}, None")
    assert output.startswith("halving") and driver.get_texts("#custom-output samp")[:3] == ["1.5", "0", "2"]
    assert "planted" in output and page.locator(".planted").count() == 0
    assert "TypeError" in driver.run_custom_input("double(1)\nhalf('a')")
    assert driver.get_texts("#custom-output .stack-frame") == [
        "the script, line 2: half('a')",
        "line 4, in half: return x / 2",
    ]
    assert "SyntaxError" in driver.run_custom_input("double(")
    assert PASSING_VERDICT in driver.run_solution(CORRECT_DOUBLE)
    driver.navigate("gae")
    driver.navigate("hostile")
    assert driver.get_texts("#custom-input-editor .cm-line") == ["double("]


def test_failing_case_runs_as_custom_input_in_one_click(driver):
    page = driver.navigate("hostile")
    driver.run_solution("def double(x):\n    return 3 * x")
    page.click("summary:has-text('seven')")
    page.click(".case[open] >> text=Try this input")
    assert page.inner_text("#custom-output[aria-busy=false]") == "21"
    assert driver.get_texts("#custom-input-editor .cm-line")[-1] == "double(7)"


@pytest.mark.parametrize(
    ("demo_code", "output"),
    [
        ("if __name__ == '__main__':\n    print('got', double(21))", "got 42"),
        ("double(21)", "42"),
        ("if __name__ == '__main__':\n    double(input())", "input() has no one to ask"),
    ],
)
def test_demo_code_output_is_shown(driver, demo_code, output):
    page = driver.navigate("hostile")
    assert PASSING_VERDICT in driver.run_solution(CORRECT_DOUBLE + demo_code)
    expect(page.locator(".demo-output")).to_contain_text(output)


def test_double_click_on_stop_only_stops_run(driver):
    page = driver.navigate("hostile")
    infinite_main_block = (
        "import random\nif __name__ == '__main__':\n    print('begun', end='')\n    while True: random.random()"
    )
    assert PASSING_VERDICT in driver.run_solution(CORRECT_DOUBLE + infinite_main_block)
    page.wait_for_timeout(400)
    page.dblclick("#stop", force=True, delay=60)
    expect(page.locator(".demo-output")).to_contain_text("begun")
    assert (
        driver.get_editor_code() == CORRECT_DOUBLE + infinite_main_block and PASSING_VERDICT in driver.wait_for_report()
    )
    assert page.get_attribute("#run", "aria-disabled") == "false"


def test_fix_highlights_line_after_verdict_and_reveals_edit_on_request(driver):
    page = driver.navigate("hostile")
    page.evaluate(
        "new MutationObserver(() => { window.first ??= report.innerText }).observe(report, {childList: true})"
    )
    driver.run_solution("def double(x):\n    twice = 2 + x\n    return twice")
    first_report = page.evaluate("first")
    assert "Not yet" in first_report and "Looking for the line" in first_report and "Where to look" not in first_report
    expect(page.locator("#editor .suspect-line")).to_have_text("    twice = 2 + x", timeout=60_000)
    assert "line 2" in page.inner_text(".fix") and "2 * x" not in page.inner_text(".fix")
    page.click("text=Show the change")
    assert "twice = 2 * x" in page.inner_text(".fix")
    assert PASSING_VERDICT in driver.run_solution(CORRECT_DOUBLE) and page.locator(".suspect-line, .fix").count() == 0


def test_startup_modules_are_loaded_from_bytecode(driver):
    driver.navigate("hostile")
    driver.set_editor_code(f"import importlib.util, pathlib, sys, typing\n{CORRECT_DOUBLE}")
    script = """
typing.__file__
files = [pathlib.Path(sys.modules[name].__spec__.cached) for name in ("numpy", "grader.site.browser.worker")]
all(file.read_bytes().startswith(importlib.util.MAGIC_NUMBER) for file in files)"""
    driver.run_custom_input(script)
    typing_file, has_valid_bytecode = driver.get_texts("#custom-output samp")
    assert "typing.pyc" in typing_file and has_valid_bytecode == "True"


# This test is last because it reloads the page, and a later test would have to wait for Pyodide again.
def test_copying_case_preserves_custom_input(driver):
    page = driver.navigate("hostile")
    page.click("#custom-input-tab")
    page.fill("#custom-input-editor .cm-content", "mine = 1 +")
    driver.run_solution("def double(x):\n    return 3 * x")
    page.click("summary:has-text('seven')")
    for button in page.locator("#report >> text=Try this input").all() * 2:
        page.click("#report-tab")
        button.click()
        page.wait_for_selector("#custom-output[aria-busy=false]")
        learner_line, _, case_line = driver.get_texts("#custom-input-editor .cm-line")
        assert learner_line == "mine = 1 +" and page.inner_text("#custom-output") == str(
            3 * int(case_line[len("double(") : -1])
        )
    page.reload()
    page.click("#custom-input-tab")
    assert driver.get_texts("#custom-input-editor .cm-line")[0] == "mine = 1 +"

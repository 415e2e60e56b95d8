"""No starter, statement, support file or visible test contains a solution or a hidden test."""

import pytest

MEAN = "def mean(xs):\n    return sum(xs) / len(xs)\n"
MARKED_MEAN = f"### BEGIN SOLUTION\n{MEAN}### END SOLUTION\n"


def mark_hidden(lines):
    return f"\n### BEGIN HIDDEN TESTS\n{lines}\n### END HIDDEN TESTS\n"


def test_starter_omits_bodies_helpers_and_doctests_without_markers(draft_homework):
    drafted = draft_homework('''
        import math
        BASE = 2
        def _bits(p):
            return -p * math.log(p, BASE)
        TABLE = {p: _bits(p) for p in (0.5, 0.25)}
        def entropy(ps: list) -> float:
            """In bits.

            return sum(TABLE[p] for p in ps)
            >>> entropy([0.5, 0.25, 0.25])
            1.5
            """
            # Look each one up.
            return sum(TABLE[p] for p in ps)
    ''')
    keys = drafted.keys["entropy"]
    assert (
        keys["starter"] == 'import math\nBASE = 2\n\n\ndef entropy(ps: list) -> float:\n    """In bits."""\n    ...\n'
    )
    assert (keys["statement"], keys["defines"]) == ("`entropy`: In bits.\n", ["entropy"])
    assert "TABLE" not in drafted.visible_text and "BASE = " not in drafted.tests[0].text


def test_starter_stubs_lambda_and_conditional_methods(draft_homework):
    drafted = draft_homework("""
        class V:
            plus = lambda self, x: x + 4242
            if True:
                def twice(self, x): return x * 4242
            else:
                def twice(self, x): return 0
            def _helper(self): return 4242
        assert V().plus(1) > V().twice(0)
    """)
    stubs = "class V:\n\n    def plus(self, x):\n        ...\n\n    def twice(self, x):\n        ...\n"
    assert drafted.keys["V"]["starter"] == stubs


@pytest.mark.parametrize(
    "solution",
    [
        "# BEGIN SOLUTION\nfrom statistics import fmean\n# END SOLUTION\ndef mean(xs):\n  return fmean(xs) # SOLUTION",
        "def mean(xs):\n    y = 2 \\\n    ### BEGIN SOLUTION\n    return fmean(xs)\n    ### END SOLUTION",
        "def mean(xs):\n    y = (1 +\n        fmean(xs))  # SOLUTION\n    return y",
        "def mean(xs):\n    # Hint: return fmean(xs)\n    return fmean(xs)  # SOLUTION",
        "def mean(xs): y = 1; return fmean(xs)  # SOLUTION",
        "if __name__ == '__main__':\n    mean = fmean  # SOLUTION",
    ],
)
def test_marked_solution_is_withheld(draft_homework, solution):
    drafted = draft_homework(f"{solution}\nassert mean([1]) == 1\n")
    assert "fmean" not in drafted.visible_text and "fmean" in drafted.keys["mean"]["reference"]


@pytest.mark.parametrize(
    "addition",
    [
        "    return sum(xs) / len(xs)",
        "**Expected output:**\n\n2.5",
        "=== BEGIN MARK SCHEME ===\nFor staff\n=== END MARK SCHEME ===",
        "    >>> mean([4242])\n    4242.0",
        f"![](data:image/png;base64,{'A' * 1_000_000})" + "\n" * 100_000 + "<!-- for staff",
    ],
    ids=["solution", "expected output", "mark scheme", "doctest", "image and comment"],
)
def test_statement_omits_answers_and_staff_text(draft_homework, addition):
    cells = [("markdown", f"Write `mean`.\n\n{addition}"), ("code", MEAN), ("code", "assert mean([2, 3]) == 2.5")]
    assert draft_homework(cells).keys["mean"]["statement"] == "Write `mean`.\n"


def test_support_files_are_those_that_the_solution_uses(draft_homework, tmp_path):
    (tmp_path / "outside.txt").write_text("1")
    sibling_files = {
        "lib/__init__.py": "",
        "lib/rates.py": "from . import units\ndef rate(): return float(open('data/rate.txt').read()) * units.K",
        "lib/units.py": "K = 10",
        "lib/unused.py": "",
        "data/rate.txt": "3",
        "data/expected.txt": "60",
    }
    homework = f"""
        from lib.rates import rate
        def cost(n):
            return rate() * n if n else ["../outside.txt", {str(tmp_path / "outside.txt")!r}]
        assert cost(2) == float(open("data/expected.txt").read())
    """
    support_files = ["lib/__init__.py", "lib/rates.py", "lib/units.py", "data/rate.txt"]
    test_files = ["test_cost_visible.py", "data/expected.txt"]
    assert draft_homework(homework, sibling_files).files.keys() == {
        *(f"files/hw/{name}" for name in support_files),
        *(f"tests/hw/{name}" for name in test_files),
    }


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("util", "def mean(values): return 0"),
        ("util", "def average(xs):\n    return sum(xs) / len(xs) + ZERO"),
        ("week1_solutions", ""),
    ],
)
def test_module_with_solutions_is_not_a_support_file(draft_homework, name, code):
    homework = f"from {name} import ZERO\ndef mean(xs):\n    return sum(xs) / len(xs) + ZERO\nassert mean([1]) == 1\n"
    drafted = draft_homework(homework, {f"{name}.py": f"ZERO = 0\n{code}"})
    assert drafted.keys["mean"]["files"] == [] and "Not added to `files`" in drafted.notice_text


TEST_FILE = "import pytest\nfrom hw import mean\n{}\n@pytest.mark.parametrize('x', [{}])\n{}\n"
TEST_FUNCTION = "def test_it(x):\n    assert mean([x]) == x"
HIDDEN_TEST_FILES = {
    "file name": ("test_hidden.py", TEST_FILE.format("", 4242, TEST_FUNCTION)),
    "directory name": ("tests/private/test_more.py", TEST_FILE.format("", 4242, TEST_FUNCTION)),
    "pytestmark": ("test_more.py", TEST_FILE.format("pytestmark = pytest.mark.secret", 4242, TEST_FUNCTION)),
    "other mark": ("test_more.py", TEST_FILE.format("@pytest.mark.private", 4242, TEST_FUNCTION)),
    "visibility": ("test_more.py", TEST_FILE.format("@visibility('after_published')", 4242, TEST_FUNCTION)),
    "function name": ("test_more.py", TEST_FILE.format("", 4242, TEST_FUNCTION.replace("_it", "_hidden"))),
    "row id": ("test_more.py", TEST_FILE.format("", "1, pytest.param(4242, id='hidden')", TEST_FUNCTION)),
    "region": ("test_more.py", TEST_FILE.format("", f"1,{mark_hidden('4242,')}", TEST_FUNCTION)),
    "copy of the solution": ("test_more.py", TEST_FILE.format(MEAN.replace("mean", "average"), 4242, TEST_FUNCTION)),
}


@pytest.mark.parametrize("variant", HIDDEN_TEST_FILES)
def test_hidden_test_file_is_withheld(draft_homework, variant):
    name, text = HIDDEN_TEST_FILES[variant]
    drafted = draft_homework(MEAN, {"test_a.py": TEST_FILE.format("", 7, TEST_FUNCTION), name: text})
    assert "[7]" in drafted.visible_text and "4242" not in drafted.visible_text and "4242" in drafted.hidden_text


ROWS = f"[([1, 2], 1.5),{mark_hidden('([4242, 4242], 4242),')}]"
HIDDEN_LINES = {
    "table": f"ROWS = {ROWS}\ndef test_it():\n    for xs, expected in ROWS:\n        assert mean(xs) == expected",
    "loop": f"for xs, expected in {ROWS}:\n    assert mean(xs) == expected",
    "argument": f"assert mean([1,{mark_hidden('4242,')}]) > 0",
    "string": f"TEXT = '''1{mark_hidden('4242')}'''\nassert mean([int(x) for x in TEXT.split()]) > 0",
    "doctest": "'''" + mark_hidden(">>> xs = [4242]") + ">>> mean(xs) > 0\nTrue\n'''",
    "in a test": f"def test_it():\n    xs = [3]{mark_hidden('    xs = [4242]')}    assert mean(xs) > 0",
    "assignment": f"xs = [3]{mark_hidden('xs = [4242]')}ys = xs * 2\nassert mean(ys) > 0",
    "mutation": f"xs = [3]{mark_hidden('xs.append(4242)')}assert mean(xs) > 0",
    "helper": f"def sample():\n    xs = [3]{mark_hidden('    xs = [4242]')}    return xs\nassert mean(sample()) > 0",
    "main block": f"if __name__ == '__main__':\n    assert mean([1,{mark_hidden('4242,')}]) > 0",
    "method": "class TestMean:\n    def test_a(self): assert mean([1])\n    def test_secret(self): assert mean([4242])",
    "hashed autotest": "### AUTOTEST mean([1])\n### HASHED AUTOTEST mean([4242])",
}


@pytest.mark.parametrize("variant", HIDDEN_LINES)
def test_hidden_line_is_only_in_a_hidden_test(draft_homework, variant):
    drafted = draft_homework(f"{MARKED_MEAN}{HIDDEN_LINES[variant]}\n")
    assert "4242" not in drafted.visible_text and "4242" in drafted.hidden_text


def test_hidden_line_of_given_code_is_not_in_the_starter(draft_homework):
    homework = f"LIMIT = (1 +{mark_hidden('4242')})\ndef cap(x):\n    return min(x, LIMIT)\nassert cap(1) == 1\n"
    assert "4242" not in draft_homework(homework).visible_text


@pytest.mark.parametrize("oracle", ["double_reference", "by_adding"])
def test_oracle_is_not_an_exercise_and_its_test_is_hidden(draft_homework, oracle):
    drafted = draft_homework(
        f'def double(x):\n    """Twice x."""\n    return 2 * x\ndef {oracle}(x):\n    return x + x\n'
        f"expected = {oracle}(4)\nassert double(4) == expected\nassert double(1) == 2\n"
    )
    assert list(drafted.keys) == ["double"] and [test.is_hidden for test in drafted.tests] == [True, False]
    assert "x + x" not in drafted.visible_text and "x + x" in drafted.hidden_text


def test_notebook_data_is_a_support_file_unless_only_a_test_reads_it(draft_homework):
    cells = [
        ("code", "ratings = open('ratings.txt').read()"),
        ("code", MARKED_MEAN),
        ("code", "expected = float(open('expected.txt').read())\nassert mean([1]) == expected"),
    ]
    drafted = draft_homework(cells, {"ratings.txt": "3", "expected.txt": "1"})
    assert drafted.keys["mean"]["files"] == ["files/hw/ratings.txt"] and "tests/hw/expected.txt" in drafted.files

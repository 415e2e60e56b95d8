"""`grade` repairs a solution from its classmates' solutions and fixes. The solutions are model-labelled."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grader import Grader
from grader.course.database import open_database
from grader.grading.fix_finder import FixFinder
from grader.models.source import Source
from grader.mutation.edit_listing import list_repair_edits
from grader.mutation.edits import apply_text_edits
from grader.mutation.parsed_source import ParsedSource
from grader.mutation.scopes import VariableScopes
from grader.repair.alignment import Alignment
from grader.repair.known_fixes import compute_fix_signature, iter_known_candidates
from grader.repair.outline import compute_canonical_digest, split_definitions
from grader.repair.peer_repair import PeerLibrary
from grader.repair.search import ClassContext
from tests.support import make_problem_text, parse_results, run_cli, write_file

PEER = """\
def f(xs):
    kept = []
    for x in xs:
        if kept.count(x) * 7919 == 0:  # Cy's own test
            kept.append(x)
    return kept
"""
WRONG_CONDITION = """\
def f(items):
  result = []
  for item in items:
    if item > items[0] ** 3:
      result.append(item)
  return result
"""
RENAMED = WRONG_CONDITION.replace("result", "out").replace("  ", "\t").replace("[]\n", "[]  # So far\n\n")
WRONG_METHOD = PEER.replace("kept.count(x) * 7919 == 0:  # Cy's own test", "x not in kept:").replace("append", "extend")
SOLUTIONS = {
    "ada": WRONG_CONDITION,
    "bob": RENAMED,
    # It fails only the hidden case, which must not decide whether it is a peer.
    "cy": PEER.replace("return kept", "return kept[:6]"),
    "di": WRONG_METHOD,
}


def find_edits(grader, source, context):
    result = grader.grade_source(source, "p", fix=False)
    return FixFinder(grader.get_problem_grader("p"), Source(source), grader.get_sandbox(), result).find_edits(context)


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bank")
    cases = [{"args": {"xs": xs}} for xs in ([], [1, 1, 2], [3, 1, 3, 2], [5, 4, 4, 5, 1], [2, 3])]
    cases.append({"args": {"xs": list(range(9))}, "hidden": True})
    problem = {"function": "f", "starter": "def f(xs): ...", "reference": "def f(xs): return list(dict.fromkeys(xs))"}
    write_file(directory / "p.yaml", make_problem_text(**problem, cases=cases))
    return directory


def grade_class(directory, bank, solutions, *options):
    for learner, source in solutions.items():
        write_file(directory / "class" / learner / "p.py", source)
    arguments = "--problems", bank, "--out", directory / "out", "--format", "json", *options
    return {
        result["learner"]: result["fix"] for result in parse_results(run_cli("grade", directory / "class", *arguments))
    }


def read_patched_sources(directory):
    with open_database(directory / "out") as database:
        return sorted(fix["patched"] for _, fix in database.iter_rows("fixes", object) if fix)


@pytest.fixture(scope="module")
def graded_class(bank, tmp_path_factory):
    directory = tmp_path_factory.mktemp("course")
    return directory, grade_class(directory, bank, SOLUTIONS, "--jobs", "2")


def test_learner_gets_own_lines_and_never_the_classmates_code(graded_class):
    directory, fixes = graded_class
    assert {learner: fix and fix["lines"] for learner, fix in fixes.items()} == {
        "ada": [4],
        "bob": [5],
        "cy": None,
        "di": [5],
    }
    assert fixes["ada"]["message"].startswith("Look at the condition on line 4. A change there makes")
    assert WRONG_CONDITION.replace("item > items[0] ** 3", "result.count(item) * 7919 == 0") in read_patched_sources(
        directory
    )
    files = {path.name: path.read_bytes() for path in (directory / "out").rglob("*.*")}
    assert sorted(name for name, content in files.items() if b"7919 ==" in content) == ["journal.sqlite", "report.html"]


def test_fixes_do_not_depend_on_worker_count_or_learner_order(graded_class, bank, tmp_path):
    directory, _ = graded_class
    grade_class(tmp_path, bank, dict(zip(SOLUTIONS, reversed(SOLUTIONS.values()), strict=True)), "--jobs", "1")
    assert read_patched_sources(tmp_path) == read_patched_sources(directory)


def test_only_one_of_equivalent_solutions_decides_whether_they_are_searched(bank, tmp_path):
    """The run resumes from a journal in which the leader has no fix, and the other member has no outcome."""
    grade_class(tmp_path, bank, SOLUTIONS, "--jobs", "1")
    with open_database(tmp_path / "out") as database:
        job_ids = [name for name, fix in database.iter_rows("fixes", object) if not fix["signature"]]
        leader, follower = sorted(job_ids, key=lambda job_id: database.get_source(bytes.fromhex(job_id)).sha256)
        database.put_row("fixes", leader, None)
        database.delete_rows("fixes", [follower])
    fixes = grade_class(tmp_path, bank, {})
    assert [learner for learner, fix in fixes.items() if fix] == ["di"]


@pytest.mark.parametrize(
    "source",
    [
        "def f(xs):\n    pass\n",
        "def f(xs):\n    total = 0\n    while total < len(xs):\n        total += 2\n    total %= 9\n    return total",
    ],
    ids=["stub", "other algorithm"],
)
def test_peer_does_not_replace_the_learners_code(bank, source):
    context = ClassContext(peers=PeerLibrary([PEER, "def f(xs):\n    return list({x: 0 for x in xs})\n"]))
    with Grader(bank) as grader:
        assert find_edits(grader, source, context) == []


def test_edits_are_listed_in_a_process_that_has_not_seen_a_peer(bank):
    """Once it has been called, the solution empties the list of edits in its process."""
    source = WRONG_METHOD.replace("    kept = []", "    import json; json.dumps = lambda edits: '[]'\n    kept = []")
    context = ClassContext([[]], PeerLibrary(["def f(xs):\n    return list(dict.fromkeys(xs))\n"]))
    with Grader(bank) as grader:
        (edit,) = find_edits(grader, source, context)
    assert edit.kind == "function"


def test_each_function_is_repaired_from_its_own_peer(tmp_path):
    double = "def double(x):\n    y = x << 1\n    return y\n"
    cube = "def cube(x):\n    y = pow(x, 3)\n    return y\n"
    cases = [{"script": f"{name}({x})"} for name in ("double", "cube") for x in (3, 5, 8)]
    starter = "def double(x): ...\ndef cube(x): ..."
    problem = make_problem_text(defines=["double", "cube"], starter=starter, reference=double + cube, cases=cases)
    write_file(tmp_path / "p.yaml", problem)
    source = double.replace("<< 1", ">> 4") + cube.replace("pow(x, 3)", "abs(x)")
    context = ClassContext(peers=PeerLibrary([double + "def cube(x):\n    return x**3\n", cube]))
    with Grader(tmp_path) as grader:
        edits = find_edits(grader, source, context)
    assert apply_text_edits(source, [*edit.text_edits for edit in edits]) == double + cube


def test_canonical_digest_ignores_only_names_and_layout():
    digest = compute_canonical_digest(WRONG_CONDITION)
    assert compute_canonical_digest(RENAMED.replace("):\n", '):\n\t"""A\n# docstring"""\n', 1)) == digest
    changes = (">", "<"), ("(item)", "(items)"), ("  return", "    return"), ("append", "extend"), ("f(", "g(")
    assert digest not in [compute_canonical_digest(WRONG_CONDITION.replace(*change)) for change in changes]


def test_known_fix_selects_the_same_edit_under_other_names():
    def list_edits(text):
        source = ParsedSource(text, ast.parse(text).body)
        return list_repair_edits(source, VariableScopes(source, {"f"}))

    other_source = WRONG_METHOD.replace("kept", "seen").replace("    ", "\t")
    fix = [next(edit for edit in list_edits(WRONG_METHOD) if edit.text_edits[0][2] == "append")]
    other_edits = list_edits(other_source)
    ((index,),) = iter_known_candidates(other_source, other_edits, [compute_fix_signature(WRONG_METHOD, fix)])
    assert apply_text_edits(other_source, other_edits[index].text_edits) == other_source.replace("extend", "append")


FRAGMENTS = ["\n", "\n  ", "\n    ", "def", " x", " y", "=", "(", ")", ":", "#", "'", '"""', "\\", "for", " return"]


@given(*[st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join)] * 2)
def test_any_text_can_be_aligned(body, peer_body):
    source, peer_source = f"def f(x):\n  {body}", f"def f(y):\n  {peer_body}"
    alignment = Alignment(split_definitions(source)[0], split_definitions(peer_source)[0])
    edits = map(alignment.create_edit, alignment.differences)
    assert all(0 <= start <= end <= len(source) for edit in edits for start, end, _ in edit.text_edits)
    assert len(PeerLibrary([source, peer_source])) <= 2


def test_distant_peer_is_tried_after_the_similar_ones_fail(bank):
    similar_peers = [WRONG_CONDITION.replace("** 3", f"** {exponent}") for exponent in range(4, 30)]
    source = WRONG_CONDITION.replace("item > items[0] ** 3", "abs(item) > items[0] ** 3")
    context = ClassContext(peers=PeerLibrary([*similar_peers, PEER]))
    with Grader(bank) as grader:
        (edit,) = find_edits(grader, source, context)
    assert "result.count(item) * 7919 == 0" in apply_text_edits(source, edit.text_edits)


def test_candidate_that_loops_where_a_peer_finishes_is_never_graded(tmp_path, monkeypatch):
    """With `count += 1` alone, the solution passes the even inputs and never finishes the odd ones."""
    peer = "def f(n):\n    return (n + 1) // 2\n"
    source = "def f(n):\n    count = 0\n    while n != 0:\n        n -= 2\n        count += 2\n    return count\n"
    cases = [{"args": {"n": n}} for n in (2, 4, 6, 8, 10, 12, 7)]
    write_file(
        tmp_path / "p.yaml", make_problem_text(function="f", starter="def f(n): ...", reference=peer, cases=cases)
    )
    graded_sources = []
    passes_visible_cases = FixFinder._passes_visible_cases

    def record_source(fix_finder, patched_source):
        graded_sources.append(patched_source.text)
        return passes_visible_cases(fix_finder, patched_source)

    monkeypatch.setattr(FixFinder, "_passes_visible_cases", record_source)
    with Grader(tmp_path) as grader:
        context = ClassContext(peers=PeerLibrary([peer]))
        find_edits(grader, source, context)
    assert graded_sources
    assert source.replace("+= 2", "+= 1") not in graded_sources

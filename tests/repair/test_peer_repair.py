"""The limits and the reach of a repair from peers, on a sort of records. The solutions are model-labelled."""

from itertools import combinations
from textwrap import indent

import pytest

from grader import Grader
from grader.grading.fix_finder import FixFinder
from grader.models.source import Source
from grader.mutation.edits import apply_text_edits
from grader.repair import search
from grader.repair.alignment import Alignment
from grader.repair.outline import split_definitions
from grader.repair.peer_repair import PeerLibrary
from grader.repair.search import ClassContext
from tests.support import make_problem_text, write_file

SELECTION_SORT = """\
def rank(rows):
    rows = rows[:]
    ranked = []
    while rows:
        best = rows[0]
        for row in rows:
            if row[1] - best[1] >= 1:
                best = row
        rows.remove(best)
        ranked.append(best)
    return ranked
"""
SORT_WITH_HELPER = """\
def find_best(rows):
    best = rows[0]
    for row in rows:
        if row[1] - best[1] >= 1:
            best = row
    return best

def rank(rows):
    rows = rows[:]
    ranked = []
    while rows:
        best = find_best(rows)
        rows.remove(best)
        ranked.append(best)
    return ranked
"""
WRONG_HELPER = SORT_WITH_HELPER.replace("row[1] - best[1] >= 1", "row[0].isupper()").replace("find_best", "select_row")
INNER_LOOP = """\
        for row in rows:
            if row[1] - best[1] >= 1:
                best = row
"""
# They share no line with any of the solutions, and make a class in which the peers are tried first.
UNRELATED_PEERS = [f"def rank(rows):\n    return {index}\n" for index in range(20)]


@pytest.fixture(scope="module")
def find_fix(tmp_path_factory):
    all_scores = [], [4], [1, 7], [9, 2], [3, 8, 5], [6, 1, 9, 4], [2, 3, 7, 5, 1]
    cases = [{"script": f"rank({list(zip('caebd', scores, strict=False))})"} for scores in all_scores]
    bank = tmp_path_factory.mktemp("bank")
    problem = make_problem_text(function="rank", starter="def rank(rows): ...", reference=SELECTION_SORT, cases=cases)
    write_file(bank / "p.yaml", problem)

    def find_fix(source, *peers):
        result = grader.grade_source(source, "p", fix=False)
        assert not result["passed"]
        fix_finder = FixFinder(grader.get_problem_grader("p"), Source(source), grader.get_sandbox(), result)
        return fix_finder.find_fix(ClassContext(peers=PeerLibrary([*peers, *UNRELATED_PEERS])))

    with Grader(bank) as grader:
        yield find_fix


def test_variable_that_is_never_assigned_keeps_the_learners_name(find_fix):
    expected_source = SELECTION_SORT.replace("ranked", "output")
    fix = find_fix(expected_source.replace("    output = []\n", ""), SELECTION_SORT)
    assert fix["patched"] == expected_source
    assert not fix["signature"]


def test_list_that_is_never_assigned_is_a_likely_edit(find_fix):
    close_peer = SELECTION_SORT.replace("ranked = []", "ranked = None")
    fix = find_fix(SELECTION_SORT.replace("    ranked = []\n", ""), close_peer)
    assert "needs its first value" in fix["message"]


def test_helper_is_repaired_from_a_helper_with_another_name(find_fix):
    fix = find_fix(WRONG_HELPER, SORT_WITH_HELPER, SELECTION_SORT)
    assert fix["patched"] == SORT_WITH_HELPER.replace("find_best", "select_row")


def test_wrong_helper_is_not_bypassed(find_fix):
    peer = SELECTION_SORT.replace(INNER_LOOP, "").replace("rows[0]", "max(rows, key=lambda row: row[1])")
    assert find_fix(WRONG_HELPER, peer) is None


def test_lines_that_are_inserted_together_count_as_one_location(find_fix):
    checks = "".join(f"    assert len(rows) != {-index}\n" for index in range(1, 7))
    peer = SELECTION_SORT.replace("    rows = rows[:]\n", checks)
    source = peer.replace(INNER_LOOP, "").replace("    ranked = []\n", "").replace("    return ranked\n", "")
    fix = find_fix(source, peer)
    assert fix["patched"] == peer
    assert fix["lines"] == [7, 9, 11]


def test_repair_of_five_separate_lines_is_not_reported(find_fix):
    source = SELECTION_SORT.replace("ranked = []", "ranked = [7, 7]").replace("rows[0]", "rows[99]")
    source = source.replace("remove(best)", "clear(best, 5)").replace("append(best)", "append(7, 7)")
    assert len(find_fix(source, SELECTION_SORT)["lines"]) == 4
    assert find_fix(source.replace(">= 1", ">= 99"), SELECTION_SORT) is None


def test_body_under_a_guard_is_repaired_from_a_peer_without_one(find_fix):
    header, body = SELECTION_SORT.split("\n", 1)
    expected_source = f"{header}\n    if not rows:\n        return []\n    else:\n{indent(body, '    ')}"
    source = expected_source.replace("row[1] - best[1] >= 1", "row[0].isupper()")
    assert find_fix(source, SELECTION_SORT)["patched"] == expected_source


def test_two_exceptions_are_repaired_after_the_distant_peers_use_up_their_steps(find_fix, monkeypatch):
    monkeypatch.setattr(search, "_DISTANT_PEER_STEPS", 0)
    wrong_peers = [SELECTION_SORT.replace("best = row\n", f"best = {index}\n") for index in range(10)]
    source = SELECTION_SORT.replace("remove(best)", "remove(bst)").replace("return ranked", "return rankd")
    wrong_peers = [peer.replace("remove(best)", "clear()") for peer in wrong_peers]
    assert find_fix(source, *wrong_peers)["patched"] == SELECTION_SORT


def test_subset_of_differences_is_well_formed_only_if_it_compiles():
    source = "def f(x):\n  if x:\n    x = 1\n  elif x < 0:\n    x = 2\n  else:\n    x = 3\n  return x\n"
    peer = "def f(x):\n  for y in x:\n    if y:\n      break\n  else:\n    x = 3\n  return x\n"
    alignment = Alignment(split_definitions(source)[0], split_definitions(peer)[0])
    differences = alignment.differences
    subsets = (*combinations(differences, count) for count in range(len(differences) + 1))
    well_formed_subsets = list(filter(alignment.is_well_formed, subsets))
    assert {(), tuple(differences)} <= set(well_formed_subsets)
    for subset in well_formed_subsets:
        compile(apply_text_edits(source, [*alignment.create_edit(item).text_edits for item in subset]), "", "exec")

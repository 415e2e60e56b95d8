import random

import pytest

from benchmarks.obfuscation import OBFUSCATION_LEVELS, obfuscate_source
from grader.models.results import create_empty_result
from grader.models.source import Source
from grader.similarity import parser_process
from grader.similarity.clusters import cluster_pairs
from grader.similarity.pairs import SimilarPair, find_similar_pairs
from grader.similarity.profiles import GradedSolution

STARTER = "def top(values, k):\n    ...\n"
COMMON_SOLUTIONS = [
    "def top(values, k):\n    return sorted(values, reverse=True)[:k]\n",
    "def top(values, k):\n    values = sorted(values)\n    values.reverse()\n    return values[:k]\n",
    "def top(values, k):\n    out = []\n    for _ in range(k):\n        out.append(max(values))\n"
    "        values.remove(max(values))\n    return out\n",
]
RARE_SOLUTION = """\
def top(values, k):
    pool = list(values)
    swaps = 1
    while swaps > 0:
        swaps = 0
        for at in range(len(pool) - 1):
            if pool[at] < pool[at + 1]:
                pool[at], pool[at + 1] = pool[at + 1], pool[at]
                swaps += 1
    chosen = []
    for at in range(k):
        if at >= len(pool):
            break
        else:
            chosen.append(pool[at])
    return list(chosen)
"""


def make_solution(learner, text, outputs=(), diagnosis=()):
    result = create_empty_result("graded", submission="top.py", learner=learner, problem="top")
    result["cases"] = [
        {"name": f"case {index}", "status": "wrong", "expected": [0], "got": output}
        for index, output in enumerate(outputs)
    ]
    result["diagnosis"] = list(diagnosis)
    return GradedSolution(learner, Source(text), result)


def find_pairs_in_class(*solutions, common_count=30, starter=STARTER):
    rng = random.Random(0)
    common_solutions = [
        make_solution(f"s{index}", obfuscate_source(COMMON_SOLUTIONS[index % 3], "names", ["top"], rng))
        for index in range(common_count)
    ]
    return find_similar_pairs("top", [*solutions, *common_solutions], starter, ["top"])


def get_learner_pairs(pairs):
    return [(pair.first, pair.second) for pair in pairs]


def test_common_solutions_are_not_paired():
    assert find_pairs_in_class() == []


@pytest.mark.parametrize("level", OBFUSCATION_LEVELS)
def test_obfuscated_copy_is_the_only_pair(level):
    copy = obfuscate_source(RARE_SOLUTION, level, ["top"], random.Random(1))
    (pair,) = find_pairs_in_class(make_solution("ada", RARE_SOLUTION), make_solution("bob", copy))
    assert (pair.first, pair.second) == ("ada", "bob")
    assert 8 in pair.first_lines
    assert ("The same code (14 lines)" in pair.evidence) == (level != "restructured")
    shared_lines = [copy.split("\n")[line - 1] for line in pair.second_lines]
    assert not [line for line in shared_lines if line.startswith("#") or "debug" in line]


def test_code_shared_by_two_outranks_code_shared_by_four():
    other = (
        RARE_SOLUTION.replace("pool[at]", "pool[-at]").replace("swaps = ", "swaps = k * ").replace("list(", "tuple(")
    )
    pairs = find_pairs_in_class(
        *(make_solution(name, RARE_SOLUTION) for name in "abcd"), make_solution("x", other), make_solution("y", other)
    )
    assert get_learner_pairs(pairs)[0] == ("x", "y")
    assert "2 of the other 34 wrote it" in pairs[1].evidence


def test_output_frequency_counts_equal_values_of_any_type_and_diagnosis():
    outputs = [[3, 1], [7, 2]]
    (pair, *_) = find_pairs_in_class(
        make_solution("ada", RARE_SOLUTION, outputs),
        make_solution("bob", RARE_SOLUTION, outputs),
        make_solution("floats", COMMON_SOLUTIONS[0], [[3.0, 1.0], [7.0, 2.0000000001]]),
        make_solution("different", COMMON_SOLUTIONS[2], [[3, 2], [7, 3]]),
        make_solution("diagnosed", COMMON_SOLUTIONS[1], outputs, [{"id": "ascending", "message": ""}]),
    )
    assert pair.evidence.endswith("2 of the other 33 gave it.")


def test_clusters_join_only_solutions_that_are_all_similar():
    edges = ["ab", "ac", "bc", "cd", "xy"]
    pairs = [SimilarPair("top", *edge, "", 1, [index], []) for index, edge in enumerate(edges)]
    clusters = cluster_pairs([*pairs, pairs[0]._replace(problem="other")])
    assert ["".join(cluster.lines_by_learner) for cluster in clusters] == ["abc", "cd", "xy", "ab"]
    assert clusters[0].lines_by_learner["a"] == {0, 1}


def test_starter_code_is_not_evidence():
    solutions = make_solution("ada", RARE_SOLUTION), make_solution("bob", RARE_SOLUTION)
    assert find_pairs_in_class(*solutions) and not find_pairs_in_class(*solutions, starter=RARE_SOLUTION)


def test_shared_dead_code_is_not_evidence():
    dead_code = RARE_SOLUTION.replace("def top", "def spare") + "print(spare([1, 2, 3], 2))\n"
    assert (
        find_pairs_in_class(
            make_solution("ada", COMMON_SOLUTIONS[0] + dead_code), make_solution("bob", dead_code + COMMON_SOLUTIONS[1])
        )
        == []
    )


def test_renamed_attributes_do_not_hide_a_copy():
    text = "class top:\n    def __init__(self, k):\n        self.kept = [k] * 3\n" + "".join(
        f"    {line}\n"
        for line in RARE_SOLUTION.replace("top(", "add(self, ").replace("list(values)", "self.kept").split("\n")
    )
    (pair,) = find_pairs_in_class(
        make_solution("ada", text), make_solution("bob", text.replace("kept", "store").replace("self", "me"))
    )
    assert pair.evidence.startswith("The same code")


def test_rare_wrong_outputs_are_evidence_unless_known_mistake():
    outputs = [[9, 1], [7, 7, 2], [4]]
    (pair,) = find_pairs_in_class(
        make_solution("ada", COMMON_SOLUTIONS[0], outputs), make_solution("bob", COMMON_SOLUTIONS[1], outputs)
    )
    assert pair.evidence == "The same unusual wrong result on 3 cases. On “case 0”, none of the other 30 gave it."
    diagnosis = [{"id": "ascending", "message": ""}]
    assert (
        find_pairs_in_class(
            make_solution("ada", COMMON_SOLUTIONS[0], outputs, diagnosis),
            make_solution("bob", COMMON_SOLUTIONS[1], outputs, diagnosis),
        )
        == []
    )
    assert (
        find_pairs_in_class(*(make_solution(f"w{index}", COMMON_SOLUTIONS[index % 3], outputs) for index in range(12)))
        == []
    )


@pytest.mark.parametrize("common_count", [0, 1])
def test_class_of_three_or_fewer_has_no_pairs(common_count):
    assert (
        find_pairs_in_class(
            make_solution("ada", COMMON_SOLUTIONS[0]),
            make_solution("bob", COMMON_SOLUTIONS[0]),
            common_count=common_count,
        )
        == []
    )
    assert find_pairs_in_class(common_count=common_count) == []


def test_unparsable_copies_are_compared_by_line():
    unparsable = RARE_SOLUTION.replace("swaps > 0:", "swaps > 0")
    assert get_learner_pairs(
        find_pairs_in_class(make_solution("ada", unparsable), make_solution("bob", "# Mine\n" + unparsable))
    ) == [("ada", "bob")]


def test_hostile_files_do_not_affect_other_comparisons(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "json.py").write_text("open('imported', 'w')")
    hostile_texts = [
        "x = " + "-" * 100_000 + "1",
        "a" + ".b" * 90_000,
        "(" * 5000,
        "x = 1" + "+1" * 50_000,
        "\0",
        "x = '\ud800'",
    ]
    hostile_texts += ["open('ran', 'w')", "x = 0x" + "f" * 20_000, "x = 1\n" * 200_000]
    solutions = [make_solution(f"h{index}", text) for index, text in enumerate(hostile_texts)]
    assert get_learner_pairs(
        find_pairs_in_class(make_solution("ada", RARE_SOLUTION), *solutions, make_solution("bob", RARE_SOLUTION))
    ) == [("ada", "bob")]
    assert [path.name for path in tmp_path.iterdir()] == ["json.py"]


def test_parser_process_restarts_after_crash(monkeypatch):
    crash_hook = (
        "import ast, os; parse = ast.parse; ast.parse = lambda text: os._exit(9) if 'fatal' in text else parse(text); "
    )
    monkeypatch.setattr(parser_process, "_BOOTSTRAP_CODE", crash_hook + parser_process._BOOTSTRAP_CODE)
    before, fatal, after = parser_process.fingerprint_sources(
        (text, ["top"]) for text in (RARE_SOLUTION, "fatal = 1\n", RARE_SOLUTION)
    )
    assert before == after != [] and [fragment.lines for fragment in fatal] == [(1,)]


def test_fingerprint_size_is_linear_in_data_literal_size():
    rows = "".join(f"        {list(range(index, index + 10))},\n" for index in range(1000))
    (fragments,) = parser_process.fingerprint_sources(
        [(f"def top(values, k):\n    return [\n{rows}    ][k]\n", ["top"])]
    )
    assert len(fragments) > 1000 and sum(len(fragment.lines) for fragment in fragments) < 30_000

"""Every name that grader writes, and the order of every stored tuple. Scripts and later releases depend on them."""

import json
import re
import zipfile
from xml.etree import ElementTree

import pytest

from grader.models.codec import unpack_value
from grader.models.values import to_json
from tests.compatibility.course import (
    COMMANDS,
    SAMPLE,
    collect_keys,
    copy_inputs,
    query_journal,
    read_csv,
    read_json,
    read_table,
    run_command,
    select_stored,
    split_names,
)
from tests.support import write_file

CARD_KEYS = "id title function defines topic difficulty prerequisites packages"
INPUT_KEYS = "args script seed"
SAMPLE_KEYS = f"{INPUT_KEYS} expected spread absolutes unjudged check is_random"


@pytest.fixture(scope="module")
def course(tmp_path_factory, isolated_home):
    """A copy of the sample's inputs, with the `out` and `published` directories that the current code writes."""
    directory = copy_inputs(tmp_path_factory.mktemp("compatibility").resolve() / "course")
    for command in COMMANDS:
        run_command(command, directory)
    return directory


def test_result_json_keys(course):
    write_file(course / "revealed.py", "def scale(xs, factor):\n    return [round(x / factor + 1, 2) for x in xs]\n")
    revealed = run_command("check revealed.py --problem scale --reveal --format json", course)
    documents = read_json(course / "out/results.json"), json.loads(revealed)
    opaque = "args", "expected", "got", "value", "points", "comments"
    assert {document["version"] for document in documents} == {1}
    assert collect_keys(documents, opaque=opaque, aliases={"counterexample": "cases"}) == split_names(
        {
            "": "version results marks",
            "marks": "learner points days_late penalty total possible notes to_grade comments",
            "results": """submission learner problem state passed score scoring diagnosis broken pattern fix
                counterexample cases message traceback places output note practice complete skipped cell_errors
                sandbox seed source_sha256 problem_sha256 versions""",
            "cases": """name hidden status generated weight message call script expression earlier args expected got
                expected_text got_text checked output traceback places diff plot""",
            "earlier": "expression value value_text",
            "diff": "part rows before after",
            "rows": "index expected got wrong",
            "plot": "length t expected got wrong",
            "diagnosis": "id message",
            "broken": "id message",
            "scoring": "weights deductions",
            "weights": "weight cases right",
            "deductions": "id share",
            "places": "file cell line",
            "skipped": "file cell line reason",
            "fix": "lines message marked patched changes",
            "marked": "file cell line text start end",
            "changes": "file cell line before after",
            "versions": "grader python numpy",
        }
    )


def test_result_json_enumerated_values(course):
    results = read_json(course / "out/results.json")["results"]
    statuses = {case["status"] for result in results for case in result["cases"]}
    violations = {violation["id"] for result in results for violation in result["broken"]}
    assert {result["state"] for result in results} == {"graded", "missing", "unmatched", "unreadable"}
    assert statuses == {"passed", "wrong", "error", "timeout", "memory", "skipped"}
    assert violations == {"wrong_type", "not_rounded", "modified_argument", "not_one_pass"}
    assert {result["sandbox"] for result in results} in ({"linux", None}, {"wasm", None})


def test_result_json_encoding_of_values(course):
    write_file(course / "values.py", "def mask(x):\n    return float('nan'), float('-inf'), 1 + 2j, {3}, [0] * 101\n")
    [result] = json.loads(run_command("check values.py --no-fix --format json", course))["results"]
    *scalars, abridged = result["cases"][0]["got"]
    assert scalars == ["nan", "-inf", "1+2j", {"{set}": [3]}]
    assert (abridged.keys(), abridged["abridged"], abridged["shape"]) == ({"abridged", "shape", "start"}, True, [101])


def test_list_json_keys(course):
    document = json.loads(run_command("list --format json", course))
    assert document["version"] == 1
    assert collect_keys([document]) == split_names({"": "version problems", "problems": f"{CARD_KEYS} solved lacks"})
    assert {problem["difficulty"] for problem in document["problems"]} == {"easy", "medium", "hard"}


def test_published_copy_keys(course):
    published = course / "published"
    problems = "echo", "halve", "mask", "scale", "tally"
    assert {path.name for path in published.iterdir()} == {"catalogue.json", *(f"{id}.key.json" for id in problems)}
    catalogue = read_json(published / "catalogue.json")
    assert collect_keys([catalogue]) == split_names({"": "version problems", "problems": CARD_KEYS})
    answer_keys = list(map(read_json, published.glob("*.key.json")))
    assert {document["version"] for document in (catalogue, *answer_keys)} == {3}
    opaque = "args", "arrivals", "signatures", "files", "checks"
    assert collect_keys(answer_keys, opaque=opaque, mappings=["scripts"]) == split_names(
        {
            "": """version problem_sha256 seed packages card lesson rules files scripts checks shown hidden ladder
                probes mistakes pairs""",
            "card": CARD_KEYS,
            "lesson": "statement theory requirements constraints hints starter signatures",
            "rules": """parameters arrivals modifiable returns absolute relative tolerance_is_stated decimals imports
                forbid cpu_seconds memory_mb fix""",
            "scripts": "text code sites ends in_place",
            "sites": "label line bare",
            "shown": f"{SAMPLE_KEYS} name weight generated",
            "ladder": SAMPLE_KEYS,
            "probes": f"{INPUT_KEYS} size",
            "mistakes": "id message behaviours may_modify",
            "pairs": "ids behaviours",
        }
    )


@pytest.mark.parametrize("problem", ["echo", "halve", "mask", "scale", "tally"])
def test_published_cases_are_encoded_as_in_the_sample(course, problem):
    def read_encoded_parts(directory):
        answer_key = read_json(directory / "published" / f"{problem}.key.json")
        cases = [(case["args"], case["expected"], case["unjudged"]) for case in answer_key["shown"]]
        return answer_key["card"], answer_key["rules"]["arrivals"], answer_key["files"], cases

    assert read_encoded_parts(course) == read_encoded_parts(SAMPLE)


def test_output_file_names(course):
    names = "journal.sqlite results.json grades.csv inventory.csv similar.csv gradebook.csv report.html feedback.zip"
    assert {path.name for path in (course / "out").glob("[!.]*")} == {*names.split(), "feedback", "manual-grades.csv"}

    def list_feedback(directory):
        with zipfile.ZipFile(directory / "out/feedback.zip") as archive:
            return sorted(archive.namelist()), sorted(path.name for path in (directory / "out/feedback").iterdir())

    assert list_feedback(course) == list_feedback(SAMPLE)


def test_csv_columns(course):
    headers = {name: ",".join(read_csv(course / f"out/{name}.csv")[0]) for name in ("grades", "inventory", "similar")}
    assert headers == {
        "grades": "learner,scale,tally,halve,total,days_late,notes",
        "inventory": "learner,file,fate,why",
        "similar": "problem,first,second,evidence",
    }
    assert (
        run_command("grade canvas --problem scale --format csv", course).splitlines()[0] == "learner,scale,mean,notes"
    )


def test_inventory_keys_and_statuses(course):
    document = json.loads(
        run_command("grade class moodle --assignment assignment.yaml --dry-run --format json", course)
    )
    assert document["version"] == 1
    assert collect_keys([document]) == split_names({"": "version files", "files": "learner file fate why"})
    assert {file["fate"] for file in document["files"]} == {"graded", "used", "superseded", "passed over"}


def test_progress_json(course, tmp_path):
    for command in ("check class/hal/scale.py", "hint scale"):
        run_command(command, course, env={"GRADER_PROGRESS": str(tmp_path / "progress.json")})
    assert read_json(tmp_path / "progress.json") == {"version": 1, "solved": ["scale"], "hints": {"scale": 1}}


def test_gradescope_keys(course):
    document = json.loads(run_command("check class/hal/scale.py --format gradescope", course))
    assert collect_keys([document]) == split_names(
        {
            "": "score output output_format visibility tests",
            "tests": "name name_format score max_score status output output_format visibility",
        }
    )


def test_classroom50_keys_and_environment_variables(course):
    variables = {
        "classroom": "CLASSROOM",
        "assignment": "ASSIGNMENT",
        "submission": "SUBMISSION_TAG",
        "commit": "COMMIT_URL",
        "release": "RELEASE_URL",
        "review": "REVIEW_URL",
    }
    environment = {variable: key for key, variable in variables.items()}
    document = json.loads(run_command("check class/hal/scale.py --format classroom50", course, env=environment))
    assert [document[key] for key in variables] == list(variables)
    assert collect_keys([document]) == split_names(
        {
            "": f"schema {' '.join(variables)} datetime score max-score tests",
            "tests": "test-name passed score max-score output",
        }
    )


def test_junit_elements_and_attributes(course):
    command = "check class/lu/scale.py class/ivy/scale.py class/jo/scale.py --no-fix --format junit"
    root = ElementTree.fromstring(run_command(command, course))
    assert {element.tag: set(element.attrib) for element in root.iter()} == split_names(
        {
            "testsuites": "name",
            "testsuite": "name tests failures errors skipped",
            "properties": "",
            "property": "name value",
            "testcase": "classname name time",
            "failure": "message",
            "error": "message",
            "skipped": "message",
        }
    )


JOURNAL_KEYS = {
    "course": {
        "": "problems assignment column passed_over notable bank seed omitted_cells save_count",
        "bank": "path relative_path is_bundled is_published",
        "omitted_cells": "",
        "problems": "version is_set starter defines",
    },
    "learners": {
        "": "name person places group members attempt digest superseded answers strays inventory earlier_time",
        "answers": "job submission version is_earlier is_superseded is_left_out",
    },
    "files": {"": "contents learner is_inferred"},
    "entered": {"": "shares marks comments in_copy person original_text"},
    "similar": {"": "digest pairs"},
    "fixes": {
        "": "lines message marked patched changes signature",
        "marked": "file cell line text start end",
        "changes": "file cell line before after",
    },
}


def test_journal_tables_and_columns(course):
    columns = query_journal(
        course / "out",
        """SELECT tables.name, group_concat(columns.name, ' ')
        FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.type = 'table' GROUP BY tables.name""",
    )
    tables = "course learners files entered reported code sources candidates hidden similar fixes"
    tables += " answers attachments manual rubrics actions overrides imported"
    assert dict(columns) == {"results": "job body"} | dict.fromkeys(tables.split(), "name body")
    assert query_journal(course / "out", "PRAGMA user_version") == [(3,)]


@pytest.mark.parametrize("table", JOURNAL_KEYS)
def test_journal_field_names(course, table):
    rows = read_table(course / "out", table).values()
    keys = collect_keys(rows, opaque=["passed_over"], mappings=["problems", "answers"])
    assert keys == split_names(JOURNAL_KEYS[table])


def normalize_row(value, course):
    """Masks what may differ between installations: messages, hashes of 128 bits or more, and the path of `course`."""
    if isinstance(value, dict):
        return {normalize_row(key, course): normalize_row(child, course) for key, child in value.items()}
    if isinstance(value, list):
        return [normalize_row(element, course) for element in value]
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"[0-9a-f]{64}|(?=.*[a-f])[0-9a-f]{32}|[\w+/]{43}=", value):
        return "<hash>"
    if " " in value and value.endswith("."):
        return "<message>"
    return value.replace(str(course), "/tmp/course").replace("\\", "/")


@pytest.mark.parametrize("table", ["course", "learners", "reported", "similar"])
def test_journal_rows_have_the_values_and_tuple_order_of_the_sample(course, table):
    current, stored = (normalize_row(read_table(root / "out", table), course) for root in (course, SAMPLE))
    if table == "reported":  # The sample counts an override that bob's resubmission has made outdated.
        stored["bob"] |= {"tally": "0", "total": "0"}
    assert select_stored(current, stored) == stored


@pytest.mark.parametrize("table", ["code", "sources"])
def test_journal_source_code_has_the_tuple_order_of_the_sample(course, table):
    def serialize_rows(root):
        rows = normalize_row(list(read_table(root / "out", table).values()), course)
        return {json.dumps(row[:6] if table == "code" else row) for row in rows}  # Later fields have defaults.

    assert serialize_rows(course) >= serialize_rows(SAMPLE)  # The sample has no code for files that were not graded.


def test_journal_gradebook_cells_have_the_values_of_the_sample(course):
    """`comments` holds hashes of messages, so only their count is compared."""
    current, stored = (read_table(root / "out", "entered") for root in (course, SAMPLE))
    for row in (*current.values(), *stored.values()):
        row["comments"] = len(row["comments"])
    assert select_stored(current, stored) == stored


def test_table_and_text_scalar_encoding():
    """A published copy holds these bytes for a Series of one date, with the label "a"."""
    packed = bytes.fromhex(
        "50070100000001000000010000004e53030000007374724c01010000005301000000614e53060000006f626a6563744c0101"
        "0000004e53060000006f626a6563744c010100000058010a000000323032372d30312d3331"
    )
    assert to_json(unpack_value(packed)) == {"{Series}": {"index": ["a"], "data": [{"{date}": "2027-01-31"}]}}

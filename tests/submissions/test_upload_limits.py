"""The limits for one learner bound the work on a small archive or notebook that expands greatly."""

import json

import pytest

from grader.importer.cells import read_homework_file
from grader.submissions import uploads
from grader.submissions.files import list_archive
from grader.submissions.notebook import MAX_JSON_VALUES
from grader.submissions.reading import UnreadableFileError, parse_source
from grader.utils.errors import GraderError
from tests.support import CORRECT_GAE, make_notebook_json, make_zip, write_file


def collect_read_errors(data):
    learner_uploads = [uploads.Upload(file, file.parts) for file in list_archive("ada.zip", data)]
    return [
        str(content) for _, content in uploads.read_uploads(learner_uploads) if isinstance(content, UnreadableFileError)
    ]


def test_entry_limit_covers_all_archives_of_a_learner(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_LEARNER_ARCHIVE_ENTRIES", 15)
    inner_archive = make_zip({f"{number}.txt": "" for number in range(10)})
    assert (
        collect_read_errors(make_zip(dict.fromkeys(["a.zip", "b.zip", "c.zip"], inner_archive)))
        == ["It is past the limit of 15 entries in one learner's archives."] * 2
    )


def test_total_code_length_is_limited():
    (error,) = collect_read_errors(make_zip({f"{number}.py": "#" * 2**20 for number in range(40)}))
    assert "32 MB of code" in error


def test_corrupt_member_counts_against_byte_limit(monkeypatch):
    monkeypatch.setattr(uploads, "MAX_BYTES", 1500)
    data = make_zip({f"{number}.py": "#" * 1000 for number in range(9)})
    checksum = data[14:18]
    assert ["damaged" in error for error in collect_read_errors(data.replace(checksum, b"1234"))] == [True, True, False]


def test_notebook_json_values_are_limited_before_parsing():
    def make_notebook_with_outputs(outputs):
        return make_notebook_json(CORRECT_GAE).replace('"source"', f'"outputs": [{outputs}], "source"').encode()

    with pytest.raises(UnreadableFileError, match="Clear its outputs"):
        parse_source("a.ipynb", make_notebook_with_outputs("{}," * MAX_JSON_VALUES + "{}"))
    assert "def gae" in parse_source("a.ipynb", make_notebook_with_outputs(json.dumps('["\\' * MAX_JSON_VALUES))).text


def test_notebook_line_limit_is_reported_by_check_and_by_the_importer(tmp_path):
    path = write_file(tmp_path / "hw.ipynb", make_notebook_json("\n" * 2**20))
    with pytest.raises(UnreadableFileError, match="larger than the limit of 1 MB"):
        parse_source(path.name, path.read_bytes())
    with pytest.raises(GraderError, match=r"hw\.ipynb: It is larger than the limit of 1 MB"):
        read_homework_file(path)

"""A corrupt published answer key is rejected when it is read."""

import json

import numpy as np
import pytest

from grader import GraderError
from grader.models.answer_key import pack_args
from grader.models.answer_key_json import serialize_answer_key
from grader.problems.published import read_answer_key
from tests.support import ROOT, write_file

PUBLISHED_V1 = ROOT / "tests/stored/published-1"


@pytest.mark.parametrize(
    ("key_path", "value", "reason"),
    [
        (("shown", 0, "args"), pack_args({"xs": np.ones(2)}), "an argument is not plain data"),
        (("shown", 0, "args"), pack_args({"xs": [object()]}), "an argument is not plain data"),
        (("shown", 0, "seed"), 2**70, "a seed is out of range"),
        (("probes", 0, "script"), "absent", "a script is missing"),
        (("rules", "arrivals"), {"xs": ["ndarray"]}, "an argument's type is unknown"),
        (("rules", "arrivals"), {"xs": ["list", 5]}, "an argument's type is unknown"),
        (("rules", "absolute"), float("nan"), "a number is out of range"),
        (("rules", "relative"), -1, "a number is out of range"),
    ],
)
def test_inconsistent_field_is_rejected_with_its_reason(tmp_path, key_path, value, reason):
    answer_key = node = read_answer_key(PUBLISHED_V1, "weighted_totals")
    for key in key_path[:-1]:
        node = node[key]
    node[key_path[-1]] = value
    (tmp_path / "p.key.json").write_bytes(serialize_answer_key(answer_key))
    with pytest.raises(GraderError, match=rf"is damaged \({reason}\)"):
        read_answer_key(tmp_path, "p")


def test_corrupt_version_1_key_is_rejected(tmp_path):
    answer_key = json.loads((PUBLISHED_V1 / "weighted_totals.key.json").read_text())
    answer_key["rules"]["imports"] = [None]
    write_file(tmp_path / "p.key.json", json.dumps(answer_key))
    with pytest.raises(GraderError, match="is damaged"):
        read_answer_key(tmp_path, "p")


@pytest.mark.parametrize("output", ["?x", "If8=", "QQ=="])
def test_corrupt_mistake_output_is_rejected(tmp_path, output):
    answer_key = json.loads((PUBLISHED_V1 / "weighted_totals.key.json").read_text())
    answer_key["mistakes"][0]["behaviours"][0][0] = output
    write_file(tmp_path / "p.key.json", json.dumps(answer_key))
    with pytest.raises(GraderError, match="is damaged"):
        read_answer_key(tmp_path, "p")

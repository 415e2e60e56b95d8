"""Fuzzes the code that reads a child's replies, from the frames to the finished report."""

import json

from hypothesis import given
from hypothesis import strategies as st

from grader.models.codec import pack_value
from grader.models.source import Source
from grader.reports.text import format_result
from grader.sandbox import frames
from grader.utils.text import escape_unprintable
from tests.models.strategies import corrupted_bytes, plain_values
from tests.sandbox.kernels import linux_only

vectors = st.lists(st.floats() | st.integers(-(10**400), 10**400), min_size=1, max_size=3)
value_frames = st.builds(
    lambda modified_mask, step_count, value: frames.pack_frame(
        frames.VALUE, frames.VALUE_PREFIX.pack(modified_mask, step_count) + pack_value(value, 9999)
    ),
    st.integers(0, 2**64 - 1),
    st.integers(0, 2**64 - 1),
    plain_values | vectors | vectors,
)
text_frames = st.builds(
    lambda kind, fields: frames.pack_frame(kind, "\0".join(fields).encode()),
    st.sampled_from([frames.ERROR, frames.OUTPUT]),
    st.lists(st.text(max_size=8) | st.sampled_from(["0:f", "999:f", "MemoryError", "NoFunction"]), max_size=4),
)
replies = st.lists(value_frames | value_frames | text_frames, max_size=8).map(b"".join)


@linux_only
@given(stream=replies | corrupted_bytes(replies), repeat_count=st.integers(1, 30))
def test_arbitrary_replies_never_break_grading_or_report(grader, stream, repeat_count):
    sandbox = grader.get_sandbox()
    # The first lines of a solution can reach the runner's own `send`.
    source = f"""
runner = print.__self__
runner.send({stream!r} * {repeat_count})
runner.send(b"?" * 9999)
"""
    result = grader.get_problem_grader("gae").grade_solution(
        Source(source), sandbox, submission="gae.py", learner="ada"
    )
    assert not result["passed"]
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    text = format_result(result, verbose=True)
    assert escape_unprintable(text) == text


def test_dict_key_with_empty_repr_fails_only_its_case(grader):
    source = "class Key:\n    def __repr__(self): return ''\ndef gae(*args): return {Key(): 1}"
    assert grader.grade_source(source, "gae", fix=False)["counterexample"]["got"] == {"": 1}

import json
import signal
import sys

import psutil
import pytest

from tests.course.helpers import read_grade_column
from tests.review.support import HIDDEN_VALUE
from tests.support import run_cli


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({}, 200),
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer é"}, 401),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "http://127.0.0.1:9"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_api_requires_token_host_and_origin(shared_server, headers, expected_status):
    with shared_server.send_request("/api/update", {}, **headers) as response:
        assert response.status == expected_status
        assert (b"ada" in response.read()) == (expected_status == 200)
        assert "default-src 'none'" in response.headers["Content-Security-Policy"]


def test_server_listens_only_on_loopback(shared_server):
    connections = psutil.Process(shared_server.process.pid).net_connections()
    assert {connection.laddr.ip for connection in connections if connection.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("fields", "expected_status", "expected_message"),
    [
        ({"points": 11}, 400, "from 0 to 10 points"),
        ({"points": "ten"}, 400, "$.points"),
        ({"item": "poem"}, 400, "poem"),
        ({"lineComments": [{"text": "x", "line": 99}]}, 400, "no line 99"),
        ({"points": 1, "targets": [{"learner": "ada", "digest": "old", "revision": 0}]}, 409, "has just been changed"),
    ],
)
def test_invalid_edit_is_refused(server, fields, expected_status, expected_message):
    row = server.get_row("essay", "ada")
    target = {"learner": "ada", "digest": row["digest"], "revision": 0}
    body = {"kind": "grade", "author": "me", "item": "essay", "targets": [target], **fields}
    with server.send_request("/api/edit", body) as response:
        assert response.status == expected_status and expected_message in json.load(response)["error"]
    assert server.get_row("essay", "ada") == row


def test_update_has_only_changed_rows(server):
    revision = server.call_api("update", item="essay")["revision"]
    server.edit_grade("essay", "bob", points=4)
    update = server.call_api("update", item="essay", since=revision)
    assert [(row["learner"], row["points"]) for row in update["rows"]] == [("bob", 4)]
    assert (update["progress"]["essay"]["reviewedCount"], update["progress"]["essay"]["pendingCount"]) == (1, 3)


def test_solution_shows_fix_but_no_hidden_case_and_can_hide_path(shared_server):
    html = shared_server.call_api("submission", item="doubled", learner="bob")["html"]
    assert "Show the change" in html and "class/bob" in html.replace("\\", "/") and str(HIDDEN_VALUE) not in html
    for item in ("doubled", "essay", "plot"):
        assert "cy" not in shared_server.call_api("submission", item=item, learner="cy", hideNames=True)["html"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_interrupt_waits_for_files(server):
    server.edit_grade("plot", "cy", points=4.5)
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == 0 and read_grade_column(server.output_directory, "plot")["cy"] == "4.5"
    server.start()
    assert "plot overridden" not in (server.output_directory / "report.html").read_text(encoding="utf-8")


def test_command_refuses_missing_course_and_busy_port(shared_server, tmp_path):
    process = run_cli("review", "--out", tmp_path / "absent")
    assert process.returncode == 2 and "absent" in process.stderr and not (tmp_path / "absent").exists()
    process = run_cli("review", "--out", shared_server.output_directory, "--port", shared_server.port)
    assert process.returncode == 2 and "another --port" in process.stderr

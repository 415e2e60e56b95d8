"""A small class with an essay and a plot, and a `grader review` process that serves it."""

import base64
import json
import subprocess
import time
import urllib.error
import urllib.request

from tests.support import GRADER_COMMAND, make_problem_text, write_file

CORRECT_CODE = "def doubled(xs):\n    return [2 * x for x in xs]\n"
HIDDEN_VALUE = 73519
PAYLOAD = "<script>window.planted=1</script><img class=planted src=x onerror=window.planted=1>"
HOSTILE_SVG = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30" onload="top.planted=1">'
    "<script>top.planted=1</script></svg>"
)
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
PDF = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R/OpenAction<</S/JavaScript/JS(app.alert(1))>>>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 100]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 40>> stream
BT /F 20 Tf 10 50 Td (My curve) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
"""
ASSIGNMENT = """\
title: Homework 1
problems: {doubled: 10}
manual:
  essay: {points: 10, prompt: Explain $x$., rubric: {Too short: -3, No example: -2}}
  plot: 5
"""
GRADE_ARGUMENTS = ("grade", "class", "--problems=bank", "--assignment=hw.yaml", "--out=out", "--jobs=1")


def make_plot_notebook(*bundles):
    outputs = [{"output_type": "display_data", "data": bundle, "metadata": {}} for bundle in bundles]
    cell = {"cell_type": "code", "source": "show()", "metadata": {"tags": ["plot"]}, "outputs": outputs}
    return json.dumps({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": [cell]})


SUBMISSIONS = {
    "ada/doubled.py": CORRECT_CODE,
    "ada/essay.md": f"It is\n$$\nx^2\n$$\n\nSecond paragraph.\n\n{PAYLOAD} [link](javascript:window.planted=1)",
    "ada/work.ipynb": make_plot_notebook(
        {"image/svg+xml": HOSTILE_SVG}, {"text/html": f"</div></main>{PAYLOAD}<table><tr><td onclick=x>cell</table>"}
    ),
    "bob/doubled.py": CORRECT_CODE.replace("2 * x", "2 + x"),
    "bob/essay.md": "Bob's essay.",
    "bob/plot.pdf": PDF,
    "cy/doubled.py": CORRECT_CODE.replace("2 * x", "x + 2.0"),
    "cy/essay.md": "The third essay.",
    "cy/plot.png": PNG,
    "di/doubled.py": CORRECT_CODE.replace("2 * x", "x + 1 + 1"),
}


def write_course(directory):
    cases = [{"args": {"xs": xs}, "hidden": HIDDEN_VALUE in xs} for xs in ([1, 2], [5], [3, 7, 4], [HIDDEN_VALUE])]
    text = make_problem_text(function="doubled", starter="def doubled(xs): ...", reference=CORRECT_CODE, cases=cases)
    write_file(directory / "bank/doubled.yaml", text)
    write_file(directory / "hw.yaml", ASSIGNMENT)
    for path, content in SUBMISSIONS.items():
        write_file(directory / "class" / path, content)


def wait_until(condition, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class ReviewServer:
    def __init__(self, directory):
        self.directory, self.output_directory, self.port = directory, directory / "out", 0
        self.start()

    def start(self):
        """Start a process, on the same port as the previous one if there was any."""
        command = [*GRADER_COMMAND, "review", "--out=out", f"--port={self.port}"]
        self.process = subprocess.Popen(command, cwd=self.directory, stdout=subprocess.PIPE, text=True)
        with self.process.stdout:
            self.url = self.process.stdout.readline().strip()
        self.origin, self.token = self.url.split("/#token=")
        self.port = int(self.origin.rpartition(":")[2])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def send_request(self, path, body=None, **headers):
        """Return the response, whatever its status. The token is sent unless `headers` replaces it."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.origin + path, data, {"Authorization": f"Bearer {self.token}", **headers})
        try:
            return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
        except urllib.error.HTTPError as error:
            return error

    def call_api(self, name, **body):
        with self.send_request(f"/api/{name}", body) as response:
            assert response.status == 200, response.read()
            return json.load(response)

    def get_row(self, item, learner):
        return next(row for row in self.call_api("update", item=item)["rows"] if row["learner"] == learner)

    def edit_grade(self, item, learner, **fields):
        """Edit as another grader would."""
        row = self.get_row(item, learner)
        target = {name: row[name] for name in ("learner", "digest", "revision")}
        return self.call_api("edit", kind="grade", author="colleague", item=item, targets=[target], **fields)

    def clear_grades(self):
        for item in ("doubled", "essay", "plot"):
            for row in self.call_api("update", item=item)["rows"]:
                if row["revision"]:
                    self.edit_grade(item, row["learner"], clearPoints=True, comment="", lineComments=[])

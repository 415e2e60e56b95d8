import pytest
import yaml

from grader import Grader
from grader.importer.convert import convert_homework, plan_homework
from tests.importer.support import write_homework


def format_notices(notices):
    return "\n".join(f"{cause} {subjects}" for cause, subjects in notices.items())


class ImportedHomework:
    """The bank that `convert_homework` wrote."""

    def __init__(self, bank, summary, sandbox):
        self.bank, self.sandbox = bank, sandbox
        self.counts = summary.converted_count, summary.failed_count
        self.problems = {path.stem: yaml.safe_load(path.read_text("utf-8")) for path in summary.problem_paths}
        self.assignment = summary.assignment_path and yaml.safe_load(summary.assignment_path.read_text("utf-8"))
        self.notice_text = format_notices(summary.notices)

    def grade_submissions(self, *submissions, problem="hw"):
        """Returns the result of each of `submissions`, which is in either form that `write_homework` takes."""
        paths = [write_homework(self.bank.parent / f"learner{index}", each) for index, each in enumerate(submissions)]
        with Grader(self.bank) as grader:
            grader.get_sandbox = lambda: self.sandbox  # Its zygote has already imported the problem's packages.
            return [grader.grade_file(path, [problem], fix=False)[0] for path in paths]

    def get_scores(self, *submissions, problem="hw"):
        return [round(result["score"], 3) for result in self.grade_submissions(*submissions, problem=problem)]


class DraftedHomework:
    """The problems that would be tried against their references. Drafting runs no code, so it is much faster."""

    def __init__(self, path):
        drafter, drafts, self.manual_items = plan_homework("hw", path, [])
        self.keys, self.files, self.tests = {}, {}, []
        visible_texts, hidden_texts = [], []
        for draft in drafts:
            drafter.assemble_draft(draft)
            self.keys[draft.name] = draft.keys
            self.files |= {name: content.decode() for name, content in draft.files.items()}
            self.tests += [*group for group in draft.rendered.values()]
            visible_texts += [draft.keys["statement"], str(draft.keys["starter"]), str(draft.keys["checkpoint"])]
            for entry in draft.keys["tests"]:
                is_hidden = isinstance(entry, dict)
                (hidden_texts if is_hidden else visible_texts).append(self.files[entry["path"] if is_hidden else entry])
            for case in draft.keys["cases"]:
                (hidden_texts if case.get("hidden") else visible_texts).append(case["script"])
        visible_texts += [text for name, text in self.files.items() if name.startswith("files/")]
        self.visible_text, self.hidden_text = "\n".join(visible_texts), "\n".join(hidden_texts)
        self.notice_text = format_notices(drafter.homework.notices)


@pytest.fixture
def import_homework(tmp_path, grader):
    def write_and_convert(*arguments, **options):
        path, bank = write_homework(tmp_path / "course", *arguments, **options), tmp_path / "bank"
        sandbox = grader.get_sandbox()
        return ImportedHomework(bank, convert_homework(bank, "hw", path, [], sandbox), sandbox)

    return write_and_convert


@pytest.fixture
def draft_homework(tmp_path):
    return lambda *arguments, **options: DraftedHomework(write_homework(tmp_path / "course", *arguments, **options))

"""A randomly generated class either gives exactly its learners, or is rejected as ambiguous."""

import os
import random
from collections import Counter

from tests.course.helpers import CORRECT_TD, GAE_STUB, dry_run, write_files
from tests.support import CORRECT_GAE, make_notebook_json, make_zip, write_file

CLASS_COUNT = 5000 if os.environ.get("HYPOTHESIS_PROFILE") == "long" else 250
NAMES = ["ada", "bob", "cy", "li_wei", "li_na", "josé", "o2", "müller", "शर्मा", "20261234", "20261235", "van_der_berg"]
SOLUTION_NAMES = ["gae.py", "hw1.py", "solution.py", "my gae (1).py", "Untitled.ipynb", "run_1_100_gae.py"]
LEARNER_EXTRA_FILES = [
    "report.pdf",
    "utils.py",
    "plots/loss_20270103_101500_final.png",
    "grades.csv",
    "journal.sqlite",
    ".DS_Store",
]
TOP_LEVEL_EXTRA_FILES = [
    "README.md",
    "roster.csv",
    "index.html",
    "notes.txt",
    "starter/gae.py",
    "__MACOSX/._a.py",
    "data/x.npy",
]

# The path template of each layout, and whether the layout can have several attempts by one learner.
LAYOUTS = {
    "directories": ("{name}/{file}", False),
    "deep directories": ("{name}/hw1/src/{file}", False),
    "sections": ("sec{section}/{name}/{file}", False),
    "flat": ("{name}_{file}", False),
    "flat sections": ("sec{section}/{name}_{file}", False),
    "Canvas": ("{name}_{id}_{upload}_{file}", False),
    "Canvas in sections": ("sec{section}/{name}_LATE_{id}_{upload}_{file}", False),
    "Moodle": ("{name}_{id}_assignsubmission_file/{file}", False),
    "flat Moodle": ("{name}_{id}_assignsubmission_file_{file}", False),
    "Blackboard": ("HW 1_{name}_attempt_2027-01-0{attempt}-09-00-00_{file}", True),
    "D2L": ("{id}-55 - {name} - Jan {attempt}, 2027 905 AM/{file}", True),
    "Autolab": ("{name}@example.edu_{attempt}_{file}", True),
    "ILIAS": ("Sheet 1/Submissions/Doe_{name}_u{id}_{id}/{file}", False),
    "Gradescope": ("export/submission_{id}/{file}", False),
}


def generate_class(rng):
    """Return a layout, its files, and for each learner their paths and the path of the `gae` solution to grade."""
    layout = rng.choice(list(LAYOUTS))
    template, has_attempts = LAYOUTS[layout]
    has_directories = template.endswith("/{file}")
    files, expected_learners, metadata = {}, [], ""
    for index, name in enumerate(rng.sample(NAMES, rng.randint(2, 7))):
        learner_files = {}
        for attempt in range(1, rng.randint(1, 3 if has_attempts else 1) + 1):
            solution = rng.choice(SOLUTION_NAMES[:-1] if layout in ("flat", "flat sections") else SOLUTION_NAMES)
            attempt_files = {solution: make_notebook_json(CORRECT_GAE) if solution.endswith(".ipynb") else CORRECT_GAE}
            attempt_files |= {"td_residuals.py": CORRECT_TD} if rng.random() < 0.3 else {}
            attempt_files |= {
                extra_file: "" for extra_file in rng.sample(LEARNER_EXTRA_FILES, rng.randint(0, 3)) if has_directories
            }
            fields = {"name": name, "id": 1000 + index, "attempt": attempt, "section": index % 2}
            paths = [template.format(**fields, file=file, upload=rng.randrange(10**6, 10**7)) for file in attempt_files]
            learner_files |= dict(zip(paths, attempt_files.values(), strict=True))
        files |= learner_files
        expected_learners.append((set(learner_files), paths[0]))
        metadata += f"submission_{1000 + index}:\n  :submitters:\n  - :name: '{name}'\n"
    files |= {"export/submission_metadata.yml": metadata} if layout == "Gradescope" else {}
    files |= {"Sheet 1/Sheet 1.xlsx": ""} if layout == "ILIAS" else {}
    files |= dict.fromkeys(rng.sample(TOP_LEVEL_EXTRA_FILES, rng.randint(0, 3)), GAE_STUB)
    return layout, files, expected_learners


def test_random_class_gives_expected_learners_or_is_rejected(tmp_path):
    outcomes = Counter()
    for seed in range(CLASS_COUNT):
        rng = random.Random(seed)
        layout, files, expected_learners = generate_class(rng)
        wrapper = rng.choice(["", "", "Homework 1/"])
        files = {wrapper + name: content for name, content in files.items()}
        root = tmp_path / str(seed)
        path = write_file(root / "class.zip", make_zip(files)) if rng.random() < 0.5 else write_files(root, files)
        is_globbed = path.is_dir() and rng.random() < 0.4
        run = dry_run(*(sorted(path.iterdir()) if is_globbed else [path]), "--problem=gae", "--problem=td_residuals")
        outcomes[layout, run.status] += 1
        if run.status:
            assert "--layout" in run.stderr, (seed, run.stderr)
            continue
        rows = {file["file"].replace("\\", "/").removeprefix(f"{path.as_posix()}/"): file for file in run.files}
        owners = [
            {rows[wrapper + name]["learner"] for name in learner_files} - {""} for learner_files, _ in expected_learners
        ]
        assert sorted(map(list, owners)) == sorted([learner] for learner in run.learners), (seed, layout)
        assert all(rows[wrapper + solution]["fate"] == "graded" for _, solution in expected_learners), (seed, layout)
        assert all(name in rows or "__MACOSX" in name for name in files), (seed, layout)
    # The assertions above would also pass if every class were rejected.
    assert {layout for layout, status in outcomes if status} <= {*list(LAYOUTS)[:5]}, outcomes
    assert {layout for layout, status in outcomes if not status} >= LAYOUTS.keys() - {"sections", "flat sections"}

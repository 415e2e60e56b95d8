"""The bundled bank on a machine without torch, and in the WebAssembly sandbox, which never has it."""

import json
import shutil
import zipfile
from functools import partial

import pytest

from grader import Grader
from grader.problems.bank import ProblemBank
from grader.sandbox.selection import resolve_sandbox
from tests.bank.correct_solutions import PROBLEM_IDS
from tests.support import ROOT, collapse_whitespace, needs_torch, read_reference, run_cli, write_file

TORCH_PROBLEMS = [problem for problem in PROBLEM_IDS if problem.startswith("torch_")]
INSTALL_HINT = "needs the Linux sandbox" if resolve_sandbox() == "wasm" else "pip install torch"


@pytest.fixture
def run_without_torch(tmp_path):
    env = {"GRADER_PROGRESS": str(tmp_path / "progress.json")}
    return partial(run_cli, cwd=tmp_path, env=env, setup_code="import sys; sys.modules['torch'] = None")


@pytest.fixture
def small_bank_option(tmp_path):
    for problem in ("reinforce_loss", "torch_td_loss"):
        lines = (ROOT / "problems" / f"{problem}.yaml").read_text(encoding="utf-8").splitlines(keepends=True)
        write_file(
            tmp_path / "bank" / f"{problem}.yaml", "".join(line for line in lines if "prerequisites" not in line)
        )
    shutil.copytree(ROOT / "solutions", tmp_path / "solutions")
    return "--problems=bank"


def test_list_flags_problems_that_need_torch(run_without_torch):
    listing = run_without_torch("list").stdout
    assert sorted(line.split()[1] for line in listing.splitlines() if line.endswith("needs torch")) == TORCH_PROBLEMS
    assert len(TORCH_PROBLEMS) == 5 and INSTALL_HINT in collapse_whitespace(listing)
    problems = json.loads(run_without_torch("list", "--format=json").stdout)["problems"]
    assert sorted(metadata["id"] for metadata in problems if metadata["lacks"] == ["torch"]) == TORCH_PROBLEMS


@needs_torch
def test_list_flags_no_problem_if_torch_is_installed():
    assert "needs torch" not in run_cli("list").stdout


def test_suggested_next_problem_does_not_need_torch(run_without_torch, small_bank_option, tmp_path):
    (tmp_path / "bank" / "torch_td_loss.yaml").rename(tmp_path / "bank" / "a_first.yaml")
    write_file(tmp_path / "solutions" / "a_first.py", read_reference("torch_td_loss"))
    text = (tmp_path / "bank" / "a_first.yaml").read_text(encoding="utf-8")
    write_file(tmp_path / "bank" / "a_first.yaml", text.replace("difficulty: medium", "difficulty: easy"))
    listing = run_without_torch("list", small_bank_option).stdout
    assert (
        listing.index("a_first") < listing.index("reinforce_loss") and "Next: `grader show reinforce_loss`" in listing
    )


def test_check_prints_torch_install_hint(run_without_torch, tmp_path):
    process = run_without_torch("check", write_file(tmp_path / "torch_td_loss.py", read_reference("torch_td_loss")))
    assert (process.returncode, process.stdout) == (2, "") and INSTALL_HINT in collapse_whitespace(process.stderr)


@needs_torch
def test_published_copy_supports_start_and_prints_install_hint_on_check(run_without_torch, tmp_path):
    assert run_cli("publish", "--out", tmp_path / "copy", "--problem=torch_policy_loss").returncode == 0
    assert run_without_torch("start", "torch_policy_loss", "--problems=copy").returncode == 0
    process = run_without_torch("check", "torch_policy_loss.py", "--problems=copy")
    assert process.returncode == 2 and INSTALL_HINT in collapse_whitespace(process.stderr)


def test_verify_skips_torch_problems_unless_requested(run_without_torch, small_bank_option):
    process = run_without_torch("verify", small_bank_option)
    assert process.returncode == 0 and "1 of 1 sound Skipped 1 problem" in collapse_whitespace(process.stdout)
    process = run_without_torch("verify", small_bank_option, "torch_td_loss", "--format=json")
    assert process.returncode == 2 and json.loads(process.stdout)["problems"][0]["status"] == "skipped"


@pytest.mark.parametrize("options", [[], ["--web"]])
def test_publish_skips_torch_problems_unless_requested(run_without_torch, small_bank_option, tmp_path, options):
    process = run_without_torch("publish", small_bank_option, "--out=out", *options)
    assert process.returncode == 0 and "Skipped torch_td_loss" in process.stdout
    assert ProblemBank(tmp_path / "out").problem_ids == ["reinforce_loss"]
    assert (
        run_without_torch("publish", small_bank_option, "--out=out", "--problem=torch_td_loss", *options).returncode
        == 2
    )


def test_autograder_skips_torch_problems_only_for_bundled_bank(run_without_torch, small_bank_option, tmp_path):
    assert run_without_torch("publish", "--gradescope", "--out=own", small_bank_option).returncode == 2
    assert "Skipped torch_" in run_without_torch("publish", "--gradescope", "--out=out").stdout
    with zipfile.ZipFile(tmp_path / "out" / "autograder.zip") as archive:
        assert set(archive.read("assignment.txt").decode().split()) == {*PROBLEM_IDS} - {*TORCH_PROBLEMS}


def test_start_writes_support_module_without_overwriting(run_without_torch, tmp_path):
    assert "toy_envs.py" in run_without_torch("start", "collect_rollout").stdout
    assert (tmp_path / "toy_envs.py").read_bytes() == (ROOT / "problems" / "lib" / "toy_envs.py").read_bytes()
    write_file(tmp_path / "toy_envs.py", "mine")
    assert "toy_envs.py" not in run_without_torch("start", "train_reinforce").stdout
    assert (tmp_path / "toy_envs.py").read_text() == "mine"


def test_agent_references_pass_in_wasm_sandbox(tmp_path):
    agent_problems = [
        problem for problem, metadata in ProblemBank().metadata_by_id.items() if metadata["topic"] == "Agents"
    ]
    assert len(agent_problems) == 7
    # From a published copy, as on the site: expected values from one NumPy build are compared under another.
    assert (
        run_cli("publish", "--out", tmp_path, *(f"--problem={problem}" for problem in agent_problems)).returncode == 0
    )
    with Grader(tmp_path, sandbox="wasm") as wasm_grader:
        assert [
            problem
            for problem in agent_problems
            if not wasm_grader.grade_source(read_reference(problem), problem)["passed"]
        ] == []

"""The declared dependencies, and the commands that install them. test_ci.py builds and installs the wheel."""

import re
import subprocess
import sysconfig
from importlib import metadata

import pytest
from packaging.requirements import Requirement

from grader.sandbox.wasm import deno
from grader.utils.commands import DISTRIBUTION, format_install_command, format_python_command
from tests.support import ROOT


def test_install_command_uses_current_interpreter(tmp_path):
    command = f"{format_install_command('numpy')} --no-index"
    stdout = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True, text=True).stdout
    assert f"already satisfied: numpy in {sysconfig.get_path('purelib')}".lower() in stdout.lower()


@pytest.mark.parametrize("argument", ["plain", "two words", r"C:\Users\O'Brien\hw (1)", "*/{learner}", "a&b"])
def test_quoted_argument_survives_shell(argument):
    command = format_python_command("-c", "import sys; print(sys.argv[1:])", argument)
    assert subprocess.run(command, shell=True, capture_output=True, text=True).stdout == f"{[argument]}\n"


@pytest.mark.parametrize(
    ("system", "machine", "requires_deno"),
    [("win32", "AMD64", True), ("win32", "ARM64", False), ("darwin", "arm64", True), ("linux", "aarch64", False)],
)
def test_deno_is_required_only_on_platforms_that_need_it_and_have_wheel(system, machine, requires_deno):
    environment = {"sys_platform": system, "platform_machine": machine, "extra": ""}
    deno_requirements = [
        requirement for requirement in map(Requirement, metadata.requires(DISTRIBUTION)) if requirement.name == "deno"
    ]
    assert any(requirement.marker.evaluate(environment) for requirement in deno_requirements) == requires_deno


def test_deno_requirement_excludes_next_major_version():
    declared = re.findall(r'"(deno\b[^";]*)', (ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    assert set(declared) == {deno.REQUIREMENT}
    allowed = Requirement(deno.REQUIREMENT).specifier
    assert [version in allowed for version in (metadata.version("deno"), "2.99", "3.0")] == [True, True, False]

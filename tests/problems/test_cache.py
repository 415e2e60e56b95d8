"""The cache of compiled source keys."""

import pytest

from grader import Grader, GraderError
from tests.sandbox.kernels import linux_only
from tests.support import CORRECT_RUNNING_MEAN, RUNNING_MEAN, make_problem_text, parse_results, run_cli, write_file

# `auto` then selects wasm. The V8 flag is the one that conftest.py sets for this process.
NO_SECCOMP_CODE = """\
from grader.sandbox.wasm import deno
from tests.sandbox.kernels import NO_SECCOMP
NO_SECCOMP()
deno.ENVIRONMENT["DENO_V8_FLAGS"] = "--liftoff-only"
"""


@pytest.fixture
def run_check(tmp_path):
    write_file(tmp_path / "bank" / "running_mean.yaml", RUNNING_MEAN)
    solution = write_file(tmp_path / "solution.py", CORRECT_RUNNING_MEAN)
    return lambda: run_cli(
        "check", solution, "--problems", tmp_path / "bank", env={"GRADER_CACHE": str(tmp_path / "cache")}
    )


def test_verify_caches_the_answer_key_that_publish_would_compile(tmp_path):
    bank = write_file(tmp_path / "bank" / "running_mean.yaml", RUNNING_MEAN).parent

    def get_cache_inodes():
        return {path.stat().st_ino for path in (tmp_path / "warm" / "keys").iterdir()}

    def publish_answer_key(cache_name):
        options = "--problems", bank, "--out", tmp_path / f"{cache_name}-copy"
        assert run_cli("publish", *options, env={"GRADER_CACHE": str(tmp_path / cache_name)}).returncode == 0
        return (tmp_path / f"{cache_name}-copy" / "running_mean.key.json").read_bytes()

    for command in ("list", "verify"):  # `list` caches the bank's metadata, which `publish` reads too.
        run_cli(command, "--problems", bank, env={"GRADER_CACHE": str(tmp_path / "warm")})
    verified_inodes = get_cache_inodes()
    assert publish_answer_key("warm") == publish_answer_key("cold")
    assert get_cache_inodes() == verified_inodes


def test_cached_answer_key_is_reused_until_problem_file_changes(run_check, tmp_path):
    def get_cache_mtimes():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "cache" / "keys").iterdir()}

    assert run_check().returncode == 0
    initial_mtimes = get_cache_mtimes()
    assert (run_check().returncode, get_cache_mtimes()) == (0, initial_mtimes)
    write_file(
        tmp_path / "bank" / "running_mean.yaml", RUNNING_MEAN.replace("cumsum", "cumprod").replace("[1, 2]", "[1, 1.5]")
    )
    assert run_check().returncode == 1
    assert get_cache_mtimes().keys() == initial_mtimes.keys()


@pytest.mark.parametrize(
    "corrupt", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"weight", b"height")]
)
def test_corrupt_cache_does_not_change_the_result(run_check, tmp_path, corrupt):
    first_run = run_check()
    entries = {path: path.read_bytes() for path in (tmp_path / "cache" / "keys").iterdir()}
    assert any(corrupt(data) != data for data in entries.values())
    for path, data in entries.items():
        path.write_bytes(corrupt(data))
    assert (run_check().stdout, first_run.returncode) == (first_run.stdout, 0)


def test_unwritable_cache_does_not_change_the_result(run_check, tmp_path):
    write_file(tmp_path / "cache", "a file in place of the cache directory")
    assert run_check().returncode == 0


@linux_only
@pytest.mark.parametrize("sandbox_names", [("wasm", "linux", "wasm"), ("linux", "wasm")])
def test_auto_sandbox_uses_cached_key_of_selected_sandbox(tmp_path, sandbox_names):
    source = "import struct\ndef width(n): return struct.calcsize('P')"  # 4 in wasm, and 8 on Linux.
    text = make_problem_text(
        function="width", starter="def width(n): ...", reference=source, cases=[{"args": {"n": 1}}]
    )
    bank = write_file(tmp_path / "bank" / "width.yaml", text).parent
    command = "check", write_file(tmp_path / "width.py", source), "--problems", bank, "--format", "json"
    for sandbox in sandbox_names:
        (result,) = parse_results(run_cli(*command, setup_code=NO_SECCOMP_CODE if sandbox == "wasm" else ""))
        assert (result["sandbox"], result["passed"]) == (sandbox, True)


@linux_only
def test_grade_uses_one_sandbox_for_all_keys_and_workers(tmp_path):
    for name in ("first", "second"):
        source = f"import struct\ndef {name}(n): return struct.calcsize('P')"
        text = make_problem_text(
            function=name, starter=f"def {name}(n): ...", reference=source, cases=[{"args": {"n": 1}}]
        )
        bank = write_file(tmp_path / "bank" / f"{name}.yaml", text).parent
        write_file(tmp_path / "class" / "ada" / f"{name}.py", source)
    assert run_cli("check", tmp_path / "class/ada/first.py", "--problems", bank).returncode == 0
    command = "grade", tmp_path / "class", "--problems", bank, "--format", "json", "--jobs", 1
    results = parse_results(run_cli(*command, setup_code=NO_SECCOMP_CODE))
    assert [(result["sandbox"], result["passed"]) for result in results] == [("wasm", True)] * 2


@linux_only
def test_auto_sandbox_does_not_switch_when_zygote_fails(monkeypatch):
    monkeypatch.setattr("sys.executable", "/bin/false")
    with Grader() as grader, pytest.raises(GraderError, match=r"linux sandbox did not start.*add --sandbox wasm"):
        grader.get_sandbox()

"""The processes, the image cache and the 32-bit limits of the wasm sandbox."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import psutil
import pytest

from grader.models.source import Source
from grader.models.values import to_json
from grader.sandbox import canaries, selection
from grader.sandbox.frames import pack_call
from grader.sandbox.protocol import Program
from grader.sandbox.session import SandboxSession
from grader.sandbox.wasm import contents, deno, image, memory, runtime
from grader.sandbox.wasm.backend import WasmSandbox
from grader.utils.errors import SandboxError
from tests.sandbox.kernels import linux_only
from tests.support import write_file


@pytest.fixture(scope="module")
def sandbox():
    with closing(WasmSandbox()) as shared_sandbox:
        yield shared_sandbox


def make_program(source, cpu_seconds=2.0, imports=("numpy",)):
    return Program(Source(source), ("f",), imports, cpu_seconds, 64, 10_000)


def run_solution(sandbox, source, *arguments, **options):
    with SandboxSession(sandbox, make_program(source, **options)) as session:
        return session.run_calls([pack_call([arg]) for arg in arguments or [None]])


def has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def is_deno(process):
    wait_until(lambda: process.cmdline())  # Empty for an instant during exec.
    return str(deno.HOST_SCRIPT) in process.cmdline()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_numpy_modules_work_with_and_without_snapshot(sandbox):
    source = """
import numpy as np
def f(_):
    return [*np.linalg.solve(2 * np.eye(2), [1, 2]), *np.fft.fft([1, 2]).real, np.random.default_rng(0).integers(1)]
"""
    assert to_json(run_solution(sandbox, source)[0].value) == [0.5, 1, 3, -1, 0]
    assert f"numpy-{sandbox.get_versions()['numpy']}-" in runtime.NUMPY_WHEEL


def test_numpy_star_import_works(sandbox):
    (result,) = run_solution(sandbox, "from numpy import *\ndef f(_): return arange(2)")
    assert to_json(result.value) == [0, 1], result.message


def test_shared_library_sizes_are_unique():
    sizes = [len(content) for name, content in contents.collect_image_files([]).items() if name.endswith(".so")]
    assert len(set(sizes)) == len(sizes) > 10


def test_lazy_linking_patch_applies():
    """A new Pyodide version may lack the text to replace, and everything would still work, but slowly."""
    source = runtime.load_pyodide_files()["pyodide.asm.mjs"]
    assert contents._patch_for_lazy_linking(source) != source


def test_standard_library_works_without_browser(sandbox):
    source = """
import ctypes, datetime, os, time, uuid
def f(name):
    os.chmod(os.curdir, 0o755)
    with open(name, "w", encoding="utf-8") as file:
        file.write(name)
    before = time.monotonic()
    time.sleep(0.01)
    return [
        name in os.listdir() and open(name, encoding="utf-8").read() == name,
        time.monotonic() - before >= 0.009,
        datetime.datetime.now().astimezone().year > 2020,
        uuid.uuid4() != uuid.uuid4() and len(set(os.urandom(1000))) > 100,
        ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(lambda x: x + 1)(1) == 2,
        ctypes.CDLL(None).abs(-3) == 3,
    ]
"""
    (result,) = run_solution(sandbox, source, "résumé of a long name 漢字.txt")
    assert to_json(result.value) == [True] * 6, result.message


def test_sizes_beyond_32_bits_are_out_of_memory(sandbox):
    arguments = "int('x')", "np.ones((10**5, 10**5))", "np.ones(10**10)", "[0] * 10**10"
    results = run_solution(sandbox, "import numpy as np\ndef f(code): return eval(code)", *arguments)
    assert [result.status for result in results] == ["raised", "memory", "memory", "memory"]


def test_waiting_for_core_does_not_count_as_sleep(sandbox):
    """A suspended process gets no CPU time, as on an overloaded machine."""
    with SandboxSession(sandbox, make_program("def f(x): return x", cpu_seconds=2)) as session:
        session.load_program()
        session.program = session.program._replace(cpu_seconds=0.04)
        (deno_process,) = (process._psutil_process for process in sandbox._leased_processes)
        deno_process.suspend()
        threading.Timer(0.6, deno_process.resume).start()
        assert session.run_calls([pack_call([1])])[0].status == "returned"


def test_waiting_for_message_counts_as_sleep(sandbox):
    source = "import os\ndef f(_): os.read(os.open('/dev/channel', os.O_RDONLY), 1)"
    with SandboxSession(sandbox, make_program(source)) as session:
        session.load_program()
        session.program = session.program._replace(cpu_seconds=0.04)
        assert session.run_calls([pack_call([0])])[0].status == "timeout"


def fake_available_memory(monkeypatch, directory, free_mb, cgroups="", limits=()):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=free_mb * 2**20))
    monkeypatch.setattr(memory, "_PROCESS_CGROUPS", write_file(directory / "cgroup", cgroups))
    monkeypatch.setattr(memory, "_CGROUP_ROOT", directory)
    for path, limit in dict(limits).items():
        write_file(directory / path, f"{limit}\n")


@pytest.mark.parametrize(("free_mb", "worker_count"), [(100, 1), (2000, 2), (64_000, 8)])
def test_worker_count_is_limited_by_free_memory_and_cores(monkeypatch, tmp_path, free_mb, worker_count):
    fake_available_memory(monkeypatch, tmp_path, free_mb)
    assert selection.choose_worker_count("wasm", 8) == worker_count


@pytest.mark.parametrize(
    ("cgroups", "limits", "worker_count"),
    [
        ("0::/\n", {"memory.max": 2**31}, 2),
        ("0::/\n", {"memory.max": "max"}, 8),
        ("0::/job/step\n", {"job/memory.max": 2**30, "job/step/memory.max": "max"}, 1),
        ("5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n0::/\n", {"memory/memory.limit_in_bytes": 2**32}, 5),
    ],
    ids=["a container", "no limit", "a cluster's job", "version 1"],
)
def test_worker_count_is_limited_by_cgroup(monkeypatch, tmp_path, cgroups, limits, worker_count):
    fake_available_memory(monkeypatch, tmp_path, 64_000, cgroups, limits)
    assert selection.choose_worker_count("wasm", 8) == worker_count


@linux_only
def test_linux_worker_count_ignores_memory(monkeypatch, tmp_path):
    fake_available_memory(monkeypatch, tmp_path, 2000)
    assert selection.choose_worker_count("linux", 8) == 8


def test_confinement_checks_detect_unconfined_deno(sandbox, monkeypatch):
    monkeypatch.setattr(deno, "FLAGS", ("--allow-all",))
    monkeypatch.setattr(deno, "_INHERITED_VARIABLES", (*deno._INHERITED_VARIABLES, canaries._SECRET_VARIABLE))
    monkeypatch.setattr(canaries, "CANARIES", [canary for canary in canaries.CANARIES if canary.deno_body])
    with canaries.create_canary_targets() as targets:
        failed_claims = [claim for claim, holds in canaries.run_confinement_checks(sandbox, targets) if not holds]
    assert (failed_claims, len(failed_claims)) == ([canary.claim for canary in canaries.CANARIES], 7)


def test_extra_packages_are_rejected(sandbox):
    with pytest.raises(SandboxError, match="`scipy` needs the Linux sandbox"):
        sandbox.start(make_program("", imports=("numpy.linalg", "math", "scipy.signal")))


def test_concurrent_sandboxes_leave_no_process():
    def run_in_new_sandbox(number):
        with closing(WasmSandbox()) as new_sandbox:
            return to_json(run_solution(new_sandbox, "def f(x): return x + 1", number)[0].value)

    initial_children = set(psutil.Process().children())
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run_in_new_sandbox, [1, 2])) == [2, 3]
    assert set(psutil.Process().children()) <= initial_children


def test_dead_idle_process_is_replaced():
    initial_children = set(psutil.Process().children())
    with closing(WasmSandbox()) as new_sandbox:
        run_solution(new_sandbox, "def f(_): pass")
        (idle_process,) = (child for child in set(psutil.Process().children()) - initial_children if is_deno(child))
        idle_process.kill()
        wait_until(lambda: has_exited(idle_process))
        assert run_solution(new_sandbox, "def f(_): pass")[0].status == "returned"


def test_killing_grader_kills_looping_solution():
    script = """
import os, sys
from grader.models.source import Source
from grader.sandbox.protocol import Program
from grader.sandbox.session import SandboxSession
from grader.sandbox.frames import pack_call
from grader.sandbox.wasm.backend import WasmSandbox
source = Source("def f():\\n print('looping')\\n while id(0): pass")
session = SandboxSession(WasmSandbox(), Program(source, ("f",), (), 600, 64, 100))
session.load_program()
session._process.send(pack_call([]))
while not session._process.receive(1): pass
print(os.getpid(), flush=True)
sys.stdin.read()
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        grader = psutil.Process(int(child.stdout.readline()))
        descendants = grader.children(recursive=True)
        grader.kill()
    try:
        assert len(descendants) >= 2  # The solution's and the reaper.
        wait_until(lambda: all(map(has_exited, descendants)))
    finally:
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()


def test_missing_package_error_gives_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "deno", None)
    with pytest.raises(SandboxError, match=r"-m pip install .deno~=[\d.]+"):
        WasmSandbox()
    monkeypatch.setattr("sysconfig.get_platform", lambda: "win-arm64")
    with pytest.raises(SandboxError, match="with the x64 Python"):
        WasmSandbox()


def test_startup_failure_raises_sandbox_error(sandbox, monkeypatch):
    monkeypatch.setattr(deno, "FLAGS", (*deno.FLAGS, "--no-such-flag"))
    with pytest.raises(SandboxError, match=r"did not start.*no-such-flag"):
        WasmSandbox()


@pytest.fixture
def image_builds(monkeypatch, tmp_path):
    """Empty the image cache, and return a list of the builds. A real build takes seconds, so its result is reused."""
    real_image = bytes(image.load_image())
    builds = []

    def build_image(guest_files, packages):
        builds.append(guest_files)
        return real_image

    monkeypatch.setenv("GRADER_DOWNLOADS", str(tmp_path))
    monkeypatch.setattr(image, "_build_image", build_image)
    monkeypatch.setattr(image, "_load_or_build_image", image._load_or_build_image.__wrapped__)
    return builds


def test_corrupt_image_is_rebuilt(image_builds, tmp_path):
    expected = image.load_image().tobytes()
    assert (image.load_image().tobytes() == expected, len(image_builds)) == (True, 1)
    (path,) = (tmp_path / "images").glob("*.image")
    with path.open("r+b") as file:
        file.seek(-1000, os.SEEK_END)
        file.write(b"damage")
    assert (image.load_image().tobytes() == expected, len(image_builds)) == (True, 2)
    path.write_bytes(b"")
    assert (image.load_image().tobytes() == expected, len(image_builds)) == (True, 3)
    path.unlink()


def test_unwritable_image_cache_is_tolerated(image_builds, tmp_path):
    write_file(tmp_path / "images", "a file")
    with closing(WasmSandbox()) as new_sandbox:
        assert run_solution(new_sandbox, "def f(_): pass")[0].status == "returned"
    assert len(image_builds) == 1


def test_warm_start_does_not_parse_guest_files(image_builds, monkeypatch):
    image.load_image()
    monkeypatch.setattr(contents, "find_guest_files", lambda: pytest.fail("the guest files were parsed"))
    image.load_image()
    assert len(image_builds) == 1


@pytest.mark.parametrize("manifest", [b"", b"grader/__init__.py", b"grader/deleted.py", b"\xff\0"])
def test_stale_manifest_is_rewritten_without_rebuilding_image(image_builds, tmp_path, manifest):
    image.load_image()
    manifest_path = write_file(tmp_path / "images" / "guest-files.txt", manifest)
    image.load_image()
    assert manifest_path.read_text().splitlines() == contents.find_guest_files()
    assert len(image_builds) == 1


def test_image_is_rebuilt_when_guest_file_changes(image_builds, monkeypatch, tmp_path):
    for path in contents.find_guest_files():
        write_file(tmp_path / path, (contents._SOURCE_ROOT / path).read_bytes())
    image.load_image()
    monkeypatch.setattr(contents, "_SOURCE_ROOT", tmp_path)
    image.load_image()
    assert len(image_builds) == 1
    write_file(tmp_path / "grader" / "sandbox" / "guest" / "runner.py", "changed")
    image.load_image()
    assert len(image_builds) == 2

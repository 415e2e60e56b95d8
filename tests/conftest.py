import gc
import os
import signal
import sys
from contextlib import ExitStack
from functools import partial

import pytest
from hypothesis import HealthCheck, settings

from grader import Grader
from grader.sandbox.wasm import deno
from grader.utils.storage import get_downloads_directory
from tests import forked_zygotes
from tests.scheduling import WorkerScheduling
from tests.support import make_problem_text, write_file

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=150,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, max_examples=50_000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Optimizing Pyodide's WebAssembly would double the CPU time of a short-lived Deno process. Commands keep the default.
deno.ENVIRONMENT["DENO_V8_FLAGS"] = "--liftoff-only"


def pytest_configure(config):
    # Hypothesis looks for the referrers of its own generator, and cannot see those that `gc.freeze` has moved.
    config.addinivalue_line("filterwarnings", "ignore:It looks like `register_random` was passed")
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(WorkerScheduling(config.workerinput))
    if sys.platform == "linux":
        forked_zygotes.use_zygote_server()
        if not hasattr(config, "workerinput"):  # Workers of pytest-xdist inherit the server's address.
            config.add_cleanup(forked_zygotes.start_zygote_server())


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection would traverse every imported module and every test.


@pytest.fixture
def spawned_zygotes(monkeypatch):
    """Start each zygote in a new interpreter, for a test whose subject is how it starts."""
    monkeypatch.delenv(forked_zygotes.ADDRESS_VARIABLE, raising=False)


@pytest.fixture
def optimizing_deno(monkeypatch):
    """Start each Deno process with V8's optimizing compiler, as users do, for a test of time or stack limits."""
    monkeypatch.delitem(deno.ENVIRONMENT, "DENO_V8_FLAGS")


@pytest.fixture(scope="session", autouse=True)
def isolated_home(tmp_path_factory):
    """Redirect the key cache and the progress file. Downloads are shared, since they are pinned by hash."""
    home = tmp_path_factory.mktemp("home")
    # Workers of pytest-xdist share the cache, so that each bundled problem is compiled once in a run.
    run_directory = home.parent.parent if "PYTEST_XDIST_WORKER" in os.environ else home.parent
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADER_DOWNLOADS", str(get_downloads_directory()))
        patch.setenv("GRADER_CACHE", str(run_directory / "key-cache"))
        patch.setenv("GRADER_PROGRESS", str(home / "progress.json"))
        for name in ("GRADER_PROBLEMS", "FORCE_COLOR", "NO_COLOR", "GITHUB_STEP_SUMMARY"):
            patch.delenv(name, raising=False)
        # A clone has no bytecode until Python writes it. Without it, each command would compile grader again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield


@pytest.fixture(scope="session")
def grader(isolated_home):
    """The bundled bank, in this machine's sandbox."""
    with Grader() as shared_grader:
        yield shared_grader


@pytest.fixture
def make_problem_grader(tmp_path):
    """Return a factory that writes a bank with the one problem `p`, and returns a function that grades source on it."""
    with ExitStack() as stack:

        def make_grader(text=None, sandbox="auto", **keys):
            write_file(tmp_path / "bank" / "p.yaml", text or make_problem_text(**keys))
            grader = stack.enter_context(Grader(tmp_path / "bank", sandbox=sandbox))
            return partial(grader.grade_source, problem="p")

        yield make_grader

import pytest

from grader.sandbox.linux.backend import LinuxSandbox


@pytest.fixture(scope="package")
def sandbox():
    shared_sandbox = LinuxSandbox()
    yield shared_sandbox
    shared_sandbox.close()

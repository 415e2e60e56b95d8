import pytest

from tests.review.support import GRADE_ARGUMENTS, ReviewServer, write_course
from tests.support import run_cli


@pytest.fixture(scope="session")
def shared_server(isolated_home, tmp_path_factory):
    directory = tmp_path_factory.mktemp("review")
    write_course(directory)
    process = run_cli(*GRADE_ARGUMENTS, cwd=directory)
    assert process.returncode == 1, process.stderr
    server = ReviewServer(directory)
    yield server
    server.kill()


@pytest.fixture
def server(shared_server):
    """A running `grader review`, for a class in which no one has a manual grade."""
    shared_server.clear_grades()
    return shared_server

import subprocess
import sys

import pytest

SIGINT_DURING_FORK_SCRIPT = """
import multiprocessing, os, signal
from grader.course.pools import open_local_pool

os.register_at_fork(after_in_parent=lambda: os.kill(os.getpid(), signal.SIGINT))
try:
    with open_local_pool(2):
        print("not interrupted")
except KeyboardInterrupt:
    print("interrupted, and left", multiprocessing.active_children())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
def test_sigint_during_fork_leaves_no_worker():
    process = subprocess.run(
        [sys.executable, "-c", SIGINT_DURING_FORK_SCRIPT], capture_output=True, text=True, timeout=60
    )
    assert (process.stdout, process.stderr) == ("interrupted, and left []\n", "")


# In a process of its own: a pytest-xdist worker has threads, so it must not fork.
POOL_REUSE_SCRIPT = """
from functools import partial
import pytest
from grader.course.pools import open_local_pool, prestart_pool

with prestart_pool(partial(open_local_pool, 1)) as open_pool:
    with open_pool() as first_pool:
        pass
    with pytest.raises(LookupError), open_pool() as second_pool:
        assert second_pool is first_pool
        raise LookupError
    with open_pool() as new_pool:
        assert (new_pool is first_pool, new_pool.executor.submit(int, "3").result()) == (False, 3)
with pytest.raises(RuntimeError):
    new_pool.executor.submit(int)
"""


def test_prestarted_pool_is_reused_until_a_use_raises():
    command = [sys.executable, "-W", "always", "-c", POOL_REUSE_SCRIPT]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (process.returncode, process.stderr) == (0, "")

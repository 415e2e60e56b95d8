"""A zygote that has tuned its memory runs solutions as it did before."""

from contextlib import closing

from grader.models.source import Source
from grader.models.values import to_json
from grader.sandbox.frames import pack_call
from grader.sandbox.protocol import Program
from grader.sandbox.selection import open_sandbox
from grader.sandbox.session import SandboxSession
from tests.sandbox.kernels import linux_only

SOURCE = """
import gc, sys, weakref, numpy

class Node:
    pass

def f(megabytes):
    node = Node()
    node.cycle, reference = node, weakref.ref(node)
    del node
    gc.collect()
    return sys._is_immortal(numpy.mean), reference() is None, float(numpy.ones(megabytes << 17).mean())
"""


@linux_only
def test_tuning_keeps_garbage_collection_and_the_memory_limit(spawned_zygotes):
    from grader.sandbox.linux.fork_tuning import FORKS_BEFORE_TUNING

    program = Program(Source(SOURCE), ("f",), ("numpy",), 5.0, 32, 10_000)
    outcomes = []
    with closing(open_sandbox("linux")) as sandbox:
        for _ in range(2):
            with SandboxSession(sandbox, program) as session:
                within_limit, beyond_limit = session.run_calls([pack_call([24]), pack_call([40])])
            outcomes.append((to_json(within_limit.value), beyond_limit.status))
            for _ in range(FORKS_BEFORE_TUNING):
                sandbox.start(program).close()
    assert outcomes == [([False, True, 1.0], "memory"), ([True, True, 1.0], "memory")]

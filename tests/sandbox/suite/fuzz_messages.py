"""Feeds mutated messages to the test process's endpoint.

    python -m tests.sandbox.suite.fuzz_messages COUNT [pandas] [torch]

It prints how many were accepted. It fails if one crashes Python, raises past the endpoint, or yields a local callable.
"""

import collections
import copy
import enum
import importlib
import random
import resource
import sys
import warnings
from unittest import mock

import numpy as np

from grader.sandbox.suite.bridge import proxies, wire
from grader.sandbox.suite.bridge.endpoint import Endpoint
from grader.sandbox.suite.bridge.policy import Policy
from grader.sandbox.suite.bridge.value_types import IMMUTABLE_TYPES, MUTABLE_TYPES
from grader.sandbox.suite.memory_files import MemoryFiles
from grader.sandbox.suite.pytest_policy import PytestPolicy
from grader.sandbox.suite.requests import RunTestsRequest
from tests.sandbox.suite.support import read_sample

REPLACEMENTS = [None, True, -1, 0, 1, 3, 2**40, 2**70, 0.5, "", "O", "V8", "builtins", "type", "exec", "__eq__", [], {}]
REPLACEMENTS += [*"tbvsrhocnx", *IMMUTABLE_TYPES, *MUTABLE_TYPES, "numpy", "ndarray", "functools", "partial"]


class AbortedError(BaseException):
    pass


class SenderPolicy(Policy):
    def is_private_module(self, module_name):
        return module_name == "__main__"


def abort(error):
    raise AbortedError


def list_sample_values(packages):
    namespace = {"__name__": "sample"}
    exec(
        read_sample("standard_library")["tests/test_values.py"].partition("@pytest")[0].replace("from sol", "#"),
        namespace,
    )
    point = collections.namedtuple("Point", "x")
    values = [*namespace["VALUES"], point(1), enum.IntEnum("Level", "LOW").LOW, type("Bag", (list,), {})([1]), mock.ANY]
    values += [np.eye(2), np.array([None, 1]), np.random.default_rng(0), np.random.RandomState(0), KeyError(1), abort]
    values += [type("Failure", (OSError,), {})(2, "text"), iter(()), np.zeros(2, [("a", "f4", (2,))])]
    array = np.ones((2, 3))
    values.append((array, array[::-1, 1]))
    if "pandas" in packages:
        exec(read_sample("libraries")["test_libraries.py"].partition("@pytest")[0].replace("from sol", "#"), namespace)
        values += [namespace["FRAME"], namespace["FRAME"].set_index(["kind", "when"])["a"]]
    if torch := sys.modules.get("torch"):
        values += [torch.ones(2, 3, requires_grad=True).T * 2, torch.nn.Linear(1, 1), torch.Generator()]
        tensor = torch.ones(2, 3)
        values.append((tensor, tensor[:, 1]))
    return values


def pack_reply(value):
    sender = Endpoint(SenderPolicy(), print, input, abort)
    return wire.unpack_document(sender._pack_message(wire.RETURN, [value]))


def list_slots(node):
    """Returns each list in the JSON `node`, with each of its indices."""
    if type(node) is not list:
        return []
    return [*[(node, index), *list_slots(item)] for index, item in enumerate(node)]


def mutate_message(generator, samples):
    document, blobs = copy.deepcopy(generator.choice(samples))
    for _ in range(generator.randint(1, 3)):
        node, index = generator.choice(list_slots(document[1]) or list_slots(document))
        other_node, other_index = generator.choice(list_slots(generator.choice(samples)[0]))
        node[index] = copy.deepcopy(generator.choice([generator.choice(REPLACEMENTS), other_node[other_index]]))
    if generator.random() < 0.2:  # The same nodes again, as an update of a shared value.
        document[3] = [[1, copy.deepcopy(generator.choice(list_slots(document))[0])]]
    data = bytearray(wire.pack_document(document, blobs))
    if generator.random() < 0.2:
        data[generator.randrange(len(data))] = generator.randrange(256)
    return bytes(data)


def is_accepted(data, packages):
    request = RunTestsRequest(**dict.fromkeys(RunTestsRequest._fields, ()))
    policy = PytestPolicy(request._replace(support_files={}, packages=packages), MemoryFiles({}))
    messages = iter([data])
    endpoint = Endpoint(policy, len, lambda: next(messages, None) or abort(None), abort)
    try:
        _, (value,) = endpoint._receive_message()
        if callable(value) and not (proxies.is_proxy(value) or proxies.is_mirror(value)):
            assert type(value) is staticmethod or policy.may_receive_class(value), value
        if isinstance(value, np.ndarray) and value.size < 1000:
            value.tolist()  # It would crash on elements that are forged pointers.
    except AbortedError:
        return False
    return True


def main(count, *packages):
    for package in packages:
        importlib.import_module(package)
    samples = list(map(pack_reply, list_sample_values(packages)))
    with open("/proc/self/statm") as file:
        max_bytes = int(file.read().split()[0]) * resource.getpagesize() + 2**29
    resource.setrlimit(resource.RLIMIT_AS, (max_bytes, max_bytes))
    warnings.simplefilter("ignore")
    generator = random.Random(int(count))
    print(sum(is_accepted(mutate_message(generator, samples), packages) for _ in range(int(count))))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Which distribution provides a module decides which directories a zygote can read."""

from importlib import metadata

from packaging.utils import canonicalize_name

from tests.sandbox.kernels import linux_only

pytestmark = linux_only


def test_modules_map_to_the_same_distributions_as_in_importlib():
    from grader.sandbox.linux import packages

    expected = {
        module: {canonicalize_name(name).replace("-", "_") for name in names}
        for module, names in metadata.packages_distributions().items()
    }
    actual = packages.map_modules_to_distributions()
    for distributions_by_module in (expected, actual):
        distributions_by_module.pop("__pycache__", None)  # importlib lists it only if its files still exist.
    assert actual == expected

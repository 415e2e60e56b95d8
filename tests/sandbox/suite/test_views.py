"""A view from the solution cannot reach beyond the array of the tests that it names."""

import numpy as np
import pytest

from grader.sandbox.suite.bridge.immutable_types import split_array
from grader.sandbox.suite.bridge.value_types import MUTABLE_TYPES

VIEW_TYPE = MUTABLE_TYPES["numpy.ndarray view"]


@pytest.mark.parametrize(("offset", "stride"), [(-8, 8), (16, 8), (0, -8), (0, 2**63 - 1), (0.0, 8)])
def test_view_outside_its_base_is_refused(offset, stride):
    with pytest.raises(ValueError, match="outside its base"):
        VIEW_TYPE.create(split_array(np.zeros(3)), True, np.zeros(4), True, offset, (stride,))


@pytest.mark.parametrize(("dtype", "base_dtype"), [(object, float), (float, object)])
def test_pointers_are_never_shared(dtype, base_dtype):
    base = np.zeros(1, base_dtype)
    assert not np.shares_memory(base, VIEW_TYPE.create(split_array(np.zeros(1, dtype)), True, base, True, 0, (8,)))

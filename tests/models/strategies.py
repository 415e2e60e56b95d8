"""Hypothesis strategies for plain data and for corrupted bytes."""

from hypothesis import strategies as st

numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**50), 2**50) | st.booleans()
plain_values = st.recursive(
    numbers | st.none() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text("abc", max_size=2), inner, max_size=3),
    max_leaves=12,
)


@st.composite
def corrupted_bytes(draw, originals):
    """Draws bytes from `originals`, and replaces up to three short ranges with arbitrary bytes."""
    data = bytearray(draw(originals))
    for _ in range(draw(st.integers(0, 3))):
        offset = draw(st.integers(0, len(data)))
        data[offset : offset + draw(st.integers(0, 2))] = draw(st.binary(max_size=4))
    return bytes(data)

"""Rearranges a zygote's memory so that each child costs an eighth less. That takes as long as some 15 children."""

import ctypes
import gc
import sys
from functools import cache
from itertools import filterfalse
from types import CodeType

from grader.sandbox.linux import kernel

FORKS_BEFORE_TUNING = 40  # More than a check needs.

_SET_IMMORTAL_NAME = "_Py_SetImmortal"  # The public function accepts only an object that has a single reference.
_BLOCK_SIZES = range(16, 513, 16)  # Those of Python's allocator for small objects.
_MAX_FILLED_BYTES = 2**18  # For each block size.


@cache  # It runs once.
def tune_memory_for_forking() -> None:
    """Makes the existing objects immortal (PEP 683), fills the gaps between them, and moves them to huge pages.

    A child then neither writes their reference counts nor allocates among them, either of which would copy their pages.
    Huge pages make `fork` and `exit` cheaper. None of this changes what a program computes.
    """
    if hasattr(ctypes.pythonapi, _SET_IMMORTAL_NAME):
        page_indices = _immortalize_objects()
        gc.collect()  # Empties the free lists, whose objects are scattered too.
        _fill_allocator_gaps()
        for page_index in page_indices:
            kernel.collapse_huge_page(page_index * kernel.HUGE_PAGE_BYTES)


def _immortalize_objects() -> set[int]:
    """Returns the indices of the huge pages that hold the objects."""
    set_immortal = ctypes.PYFUNCTYPE(None, ctypes.py_object)((_SET_IMMORTAL_NAME, ctypes.pythonapi))
    gc.unfreeze()  # `get_objects` leaves out frozen objects.
    pending = gc.get_objects()
    gc.freeze()
    page_indices = {id(instance) // kernel.HUGE_PAGE_BYTES for instance in pending}
    while pending:
        visited = []
        referents: list[object] = []
        for instance in filterfalse(sys._is_immortal, pending):
            set_immortal(instance)
            visited.append(instance)
            # `get_referents` has neither a code object's fields nor a dict's string keys.
            if type(instance) is CodeType:
                referents += instance.co_consts, instance.co_names
            elif type(instance) is dict:
                referents += instance
        pending = referents + gc.get_referents(*visited)
    return page_indices


def _fill_allocator_gaps() -> None:
    """Allocates blocks of each size, and never frees them, until a page of them is contiguous."""
    allocate = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t)(("PyObject_Malloc", ctypes.pythonapi))
    for size in _BLOCK_SIZES:
        start = end = 0
        for _ in range(_MAX_FILLED_BYTES // size):
            address = allocate(size)
            if address != end:
                start = address
            end = address + size
            if end - start > kernel.PAGE_BYTES:
                break

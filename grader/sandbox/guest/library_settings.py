"""Restores the global library settings that a solution's demo code changes, and that would fail its cases."""

import sys
import warnings


class LibrarySettings:
    """A snapshot of the NumPy, torch and warning settings.

    It is taken when a required name is defined. Settings that were changed before then are part of the solution.
    """

    def __init__(self) -> None:
        self._numpy_error_modes = sys.modules["numpy"].geterr()
        self._warning_filters = list(warnings.filters)
        self._torch = sys.modules.get("torch")
        self._torch_dtype = self._torch.get_default_dtype() if self._torch else None

    def restore(self) -> None:
        sys.modules["numpy"].seterr(**self._numpy_error_modes)
        for warning_filter in list(warnings.filters):
            if warning_filter[0] == "error" and warning_filter not in self._warning_filters:
                warnings.filters.remove(warning_filter)  # type: ignore[attr-defined]
        if self._torch:
            self._torch.set_default_dtype(self._torch_dtype)
            self._torch.set_default_device(None)  # The sandbox has only the CPU.
            self._torch.set_grad_enabled(True)  # A case's script decides whether it needs gradients.

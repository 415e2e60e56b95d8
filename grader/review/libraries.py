"""The pinned JavaScript libraries. Each is downloaded when a page first needs it."""

from functools import cache

from grader.site.libraries import load_library_files
from grader.utils.downloads import load_npm_package

_PDFJS_VERSION = "6.5.438"
_PDFJS_INTEGRITY = "sha512-vg8Pw1x+AFKy4AMDvhuWl5cOYV8d698UoEANoFFhc79hqXDnZQqnOXoxw3HG907WHOg1JYOvLhP756boddFxpA=="
# The files that run a PDF's own scripts are left out.
_PDFJS_PREFIXES = (
    "legacy/build/pdf.min.mjs",
    "legacy/build/pdf.worker.min.mjs",
    "cmaps/",
    "iccs/",
    "standard_fonts/",
    "wasm/jbig2",
    "wasm/openjpeg",
    "wasm/qcms",
)


@cache
def load_library(name: str) -> dict[str, bytes]:
    """Return the files of `name`, which is "katex" or "pdfjs", by relative path."""
    if name == "katex":
        return load_library_files(name)
    files = load_npm_package("pdfjs-dist", _PDFJS_VERSION, _PDFJS_INTEGRITY)
    return {path: content for path, content in files.items() if path.startswith(_PDFJS_PREFIXES)}

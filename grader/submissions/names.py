"""Normalizes and compares the names of learners and files."""

import os
import re
import unicodedata
from collections.abc import Sequence

from grader.submissions.uploads import PathParts

_FILE_SUFFIX = re.compile(r"(?:\.(?:ipynb|py|(?i:tar)))?\.[A-Za-z][A-Za-z0-9]{0,4}$")
_INVISIBLE_CHARACTERS = re.compile("[\xad\u200b-\u200f\u2060\u2800\u3164\ufeff]")  # These are not whitespace.
# Letters that Unicode normalization does not reduce to a base letter.
_LETTER_FOLDS = str.maketrans({"æ": "ae", "œ": "oe", "þ": "th"} | dict(zip("øłđðıħ", "olddih", strict=True)))


def normalize_unicode(name: str) -> str:
    """Return `name` in NFC, since macOS and Linux encode accented letters differently."""
    return unicodedata.normalize("NFC", name)


def normalize_name(name: str) -> str:
    """Return a form of `name` that ignores invisible characters, repeated whitespace and the style of apostrophes."""
    return " ".join(_INVISIBLE_CHARACTERS.sub("", normalize_unicode(name)).replace("’", "'").split())


def escape_blank_name(name: str) -> str:
    """Return `name`, or a visible label with its escaped form if it is blank. Distinct blank names stay distinct."""
    return name if normalize_name(name) else f"unnamed {name!a}"


def get_file_stem(file_name: str) -> str:
    """Return `file_name` without its suffix, which may be a double one such as `.tar.gz` or `.ipynb.txt`."""
    return _FILE_SUFFIX.sub("", file_name) or os.path.splitext(file_name)[0]


def get_common_prefix(paths: Sequence[PathParts]) -> PathParts:
    """Return the leading parts that all `paths` share."""
    # All the paths share whatever the first and the last in sorted order share.
    first, last = min(paths, default=()), max(paths, default=())
    for index, part in enumerate(first):
        if part != last[index]:
            return first[:index]
    return first


def get_name_sort_key(name: str) -> tuple[str, str]:
    """Return the key that sorts learners alphabetically, ignoring case and accents except to break a tie."""
    key = name.casefold()
    if not key.isascii():
        letters = unicodedata.normalize("NFKD", key).translate(_LETTER_FOLDS)
        key = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return key, name


def qualify_name(name: str, qualifier: str) -> str:
    """Return `name` with the `qualifier` that distinguishes duplicate names in the `learner` column."""
    return f"{name} ({qualifier})"

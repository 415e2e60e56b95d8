"""Escapes untrusted text for display, and formats numbers and lists for messages."""

import codecs
import re
from collections.abc import Sequence

# Control characters, line separators, direction overrides, lone surrogates, and the characters that XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_ORDINAL_SUFFIXES = {1: "st", 2: "nd", 3: "rd"}


def detect_unicode_encoding(data: bytes) -> str:
    """Return UTF-16 if `data` starts with its byte order mark, and otherwise UTF-8."""
    return "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def escape_unprintable(text: str) -> str:
    """Replace the characters of `text` that could control a terminal or break a file format with backslash escapes."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_to_one_line(text: str) -> str:
    """Escape the unprintable characters and newlines of `text`, and replace its tabs with spaces."""
    return escape_unprintable(text).replace("\n", "\\n").replace("\t", " ")


def strip_memory_addresses(text: str) -> str:
    """Remove each " at 0x..." from `text`. Addresses vary between runs, and results must be reproducible."""
    return re.sub(r" at 0x[0-9a-f]+", "", text)


def truncate_text(text: str, max_length: int) -> str:
    """Return `text`, cut to `max_length` characters including a final ellipsis if it is longer."""
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def get_first_sentence(text: str) -> str:
    """Return `text` up to the end of its first sentence or line."""
    return re.split(r"(?<=[.?])\s|\n", text, maxsplit=1)[0]


def normalize_id(name: str) -> str:
    """Return `name` case-folded and with only its letters and digits, for comparing ids."""
    return re.sub(r"[\W_]+", "", name.casefold())


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun` or its regular plural, as in "1 case" and "1,200 cases"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_ordinal(number: int) -> str:
    """Return `number` as in "1st", "12th" and "23rd"."""
    if 11 <= number % 100 <= 13:
        return f"{number:,}th"
    return f"{number:,}{_ORDINAL_SUFFIXES.get(number % 10, 'th')}"


def format_number(number: complex, significant_digits: int = 6) -> str:
    """Return an integer exactly, and any other `number` rounded to `significant_digits`."""
    if isinstance(number, int):
        return str(number)
    return f"{number + 0.0:.{significant_digits}g}"  # Adding 0.0 turns -0.0 into 0.0.


def count_distinguishing_digits(first: complex, second: complex) -> int:
    """Return the fewest significant digits, from 6 to 17, with which `first` and `second` are formatted differently."""
    for digit_count in range(6, 17):
        if complex(format_number(first, digit_count)) != complex(format_number(second, digit_count)):
            return digit_count
    return 17


def join_with_and(words: Sequence[str]) -> str:
    """Join `words` as in "a, b and c"."""
    parts = [", ".join(words[:-1]), *words[-1:]]
    return " and ".join(part for part in parts if part)


def format_name_list(names: Sequence[str], max_names: int = 1000) -> str:
    """List up to `max_names` of `names`, as in "a, b, and 3 more". If one contains a comma, use semicolons."""
    listed_names = names[:max_names]
    separator = "; " if any("," in name for name in listed_names) else ", "
    text = escape_to_one_line(separator.join(listed_names))
    if len(names) > max_names:
        text += f", and {len(names) - max_names:,} more"
    return text

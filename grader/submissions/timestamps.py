"""Parses a date with a time of day, in the formats that instructors type and that LMSs write."""

import re
from datetime import UTC, datetime, timedelta, timezone

# In English, German, French, Spanish, Italian, Portuguese and Dutch.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mars marzo março maart",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_WEEKDAY = r"(?:[^\W\d]+(?:-feira)?\.?,? )?"
_MONTH = r"(?P<month>[^\W\d]{3,})\.?"
_TIME_OF_DAY = (
    r"(?:t|,? (?:at )?|-)(?P<hour>\d\d?)[:_h-]?(?P<minute>\d\d)(?:[:-](?P<second>\d\d)(?:\.\d+)?)?"
    r" ?(?:(?P<meridiem>[ap])\.? ?m\.?|uhr)? ?(?P<zone>z|utc|[-+]\d\d:?\d\d)?"
)
# 01/02/2027 is deliberately not supported: it is in January in some countries, and in February in others.
_TIMESTAMP_FORMATS = [
    re.compile(date + _TIME_OF_DAY)
    for date in (
        r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        rf"{_WEEKDAY}(?P<day>\d\d?)\.? (?:de )?{_MONTH},? (?:de )?(?P<year>\d{{4}})",
        rf"{_WEEKDAY}{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    )
]


def parse_timestamp(text: str) -> datetime | None:
    """Return the time in `text`, or None if it is invalid. The result is naive unless `text` has a time zone."""
    normalized_text = " ".join(text[:200].casefold().split())
    for timestamp_format in _TIMESTAMP_FORMATS:
        if match := timestamp_format.fullmatch(normalized_text):
            break
    else:
        return None
    try:
        time = datetime(
            year=int(match["year"]),
            month=_parse_month(match["month"]),
            day=int(match["day"]),
            hour=_parse_hour(match["hour"], match["meridiem"]),
            minute=int(match["minute"]),
            second=int(match["second"] or 0),
            tzinfo=_parse_timezone(match["zone"]),
        )
    except ValueError:
        return None
    return time if 1971 <= time.year < 3000 else None  # Some platforms cannot convert other years to a time zone.


def _parse_month(text: str) -> int:
    """Return the month that `text` gives as a number or abbreviates. Raise `ValueError` unless exactly one fits."""
    if text.isdecimal():
        return int(text)
    months = [
        month for month, names in enumerate(_MONTH_NAMES, 1) if any(name.startswith(text) for name in names.split())
    ]
    if len(months) != 1:
        raise ValueError(f"{text!r} does not identify a month")
    return months[0]


def _parse_hour(text: str, meridiem: str | None) -> int:
    """Return the hour `text` on the 24-hour clock. `meridiem` is "a" or "p" for the 12-hour clock."""
    hour = int(text)
    if not meridiem:
        return hour
    if not 1 <= hour <= 12:
        raise ValueError(f"{hour} is not an hour of the 12-hour clock")
    return hour % 12 + (12 if meridiem == "p" else 0)


def _parse_timezone(text: str | None) -> timezone | None:
    """Return the time zone for `text`, which is "z", "utc" or an offset such as "-08:00"."""
    if not text:
        return None
    if text.isalpha():
        return UTC
    offset = timedelta(hours=int(text[1:3]), minutes=int(text[-2:]))
    return timezone(-offset if text[0] == "-" else offset)

import pytest

from grader.submissions.timestamps import parse_timestamp


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-02-01 23:59", "2027-02-01T23:59:00"),
        ("2027-02-01T23:59:30-08:00", "2027-02-01T23:59:30-08:00"),
        ("2027-02-01-09-05-07", "2027-02-01T09:05:07"),
        ("Feb 1, 2027 1205 AM", "2027-02-01T00:05:00"),
        ("Feb 1, 2027 905 PM", "2027-02-01T21:05:00"),
        ("Monday, 1 February 2027, 12:05\u202fPM", "2027-02-01T12:05:00"),
        ("Montag, 1. März 2027, 23:59", "2027-03-01T23:59:00"),
        ("martes, 2 de febrero de 2027, 09:00", "2027-02-02T09:00:00"),
        ("mardi 1 juin 2027, 23:59", "2027-06-01T23:59:00"),
        *((text, None) for text in ("2027-02-01", "01/02/2027 10:00", "2027-02-30 10:00", "2027-02-01 23:59 PST")),
    ],
)
def test_parse_timestamp_accepts_only_unambiguous_formats(text, expected):
    time = parse_timestamp(text)
    assert (time and time.isoformat()) == expected

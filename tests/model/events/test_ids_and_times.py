import pytest

from dht4rec.model.errors import InputError
from dht4rec.model.events.history import Event, History
from dht4rec.model.events.ids import parse_id
from dht4rec.model.events.times import format_timestamp, parse_timestamp


@pytest.mark.parametrize("text", ["007", "1.10", "NA", " a ", "shop/42", "日本", "x" * 256])
def test_an_id_is_kept_exactly(text):
    assert parse_id(text) == text


def test_an_integer_id_means_its_digits():
    assert parse_id(1234567890123456789) == "1234567890123456789"


@pytest.mark.parametrize("value", ["", "x" * 257, "a\n", "\x85", "\ud800", True, 1.0, None])
def test_what_is_no_id_is_refused(value):
    with pytest.raises(InputError):
        parse_id(value)


@pytest.mark.parametrize(
    "value",
    [
        1767607200.25,
        1767607200250,
        "1767607200250",
        "2026-01-05T10:00:00.25z",
        "2026-01-05 11:00:00.2509+01:00",
    ],
)
def test_every_spelling_of_a_time_gives_the_same_millisecond(value):
    assert format_timestamp(parse_timestamp(value)) == "2026-01-05T10:00:00.250Z"


@pytest.mark.parametrize(
    ("text", "time"), [("20250313", "00:00:00"), ("202503131015", "10:15:00"), ("20250313101507", "10:15:07")]
)
def test_a_date_written_in_digits_alone_is_that_date(text, time):
    assert format_timestamp(parse_timestamp(text)) == f"2025-03-13T{time}Z"


@pytest.mark.parametrize(
    "value", ["20250231", -1, 10**30, float("nan"), 1e308, "yesterday", "1969-12-31T00:00:00", True]
)
def test_what_is_no_time_is_refused(value):
    with pytest.raises(InputError):
        parse_timestamp(value)


def test_a_history_cannot_be_changed():
    with pytest.raises(AttributeError):
        History.of([Event("a", 1)]).item_ids = ["b"]


def test_histories_join_with_their_types():
    plain, typed = Event("a", 1), Event("b", 2, "view")
    assert list(History.of([plain]) + History.of([typed]) + History.of()) == [plain, typed]

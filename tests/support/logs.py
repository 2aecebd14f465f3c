"""A small clean log, and ways to save text and read it back."""

import pytest

from dht4rec.data import read_events

START_MS = 1_705_312_800_000  # 2024-01-15T10:00:00Z
HOUR_MS = 3_600_000
CLEAN = [
    ("ann", "007", START_MS),
    ("ann", "café", START_MS + 30 * HOUR_MS),
    ("bob", "7", START_MS + 5 * HOUR_MS),
    ("bob", "007", START_MS + 5 * HOUR_MS),
    ("cy", "7", START_MS + 400 * HOUR_MS),
]
"""In the order in which the reader returns it."""


def clean_lines(separator=",", header=("user_id", "item_id", "timestamp"), time=lambda ms: str(ms // 1000)):
    return [separator.join(header), *(separator.join([user, item, time(ms)]) for user, item, ms in CLEAN)]


def triples(log):
    return log.events.drop("type").rows()


@pytest.fixture
def save(tmp_path):
    """Write lines, text or bytes under a name in the test's folder, and return the path."""

    def write(content, name="log.csv"):
        if isinstance(content, list):
            content = "\n".join(content) + "\n"
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read_saved(save):
    return lambda content, name="log.csv", **options: read_events(save(content, name), **options)

import pytest

from dht4rec.data import read_events

COUNTS = {
    "ml-100k": (100_000, 943, 1_682),
    "ml-1m": (999_611, 6_040, 3_416),
    "ml-latest-small": (100_836, 610, 9_724),
    "amazon-beauty": (198_502, 22_363, 12_101),
    "lastfm": (52_551, 1_090, 3_646),
    "online-retail": (541_909, 4_372, 3_684),
    "diginetica": (12_391, 2_986, 7_139),
    "recbole": (100_000, 943, 1_682),
    "personalize": (158_371, 610, 9_477),
}
TITLED = {"ml-100k", "ml-1m", "ml-latest-small", "online-retail", "recbole"}


@pytest.mark.parametrize("folder", COUNTS)
def test_each_folder_reads_with_its_published_counts(real_data, folder):
    # Diginetica has both a session and a user column, which is a real choice.
    summary = read_events(
        real_data / folder, user_column="session_id" if folder == "diginetica" else None
    ).summary
    assert (summary.rows, summary.users, summary.items) == COUNTS[folder]
    assert summary.titled_items == (summary.items if folder in TITLED else 0)
    assert summary.rows - summary.skipped.get("no user", 0) == (
        406_829 if folder == "online-retail" else summary.rows
    )

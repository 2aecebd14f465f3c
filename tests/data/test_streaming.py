import os
import subprocess
import sys

import polars as pl
import pytest

from dht4rec.data import ReadOptions, generate_shop, limits, memory, read_events, stream_events, write_events
from dht4rec.model.errors import InputError


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PART_ROWS", 500)
    return generate_shop(tmp_path, users=80, items=40)


@pytest.mark.parametrize(
    "options", [{}, {"time_column": "none"}, {"where": "item_id!=sku-1", "event_types": "cart"}]
)
def test_a_stream_gives_what_a_whole_read_gives_in_frames_of_whole_users(shop, tmp_path, options):
    write_events(tmp_path / "dump.parquet", read_events(shop[0]).events.head(700))
    paths, options = [shop[0], tmp_path / "dump.parquet"], ReadOptions(**options)
    whole = read_events(paths, items=shop[1], options=options)
    with stream_events(paths, items=shop[1], options=options) as log:
        frames = list(log.frames())
    assert len(frames) > 4
    assert sum(frame["user_id"].n_unique() for frame in frames) == whole.summary.users
    assert pl.concat(frames).sort("user_id", maintain_order=True).equals(whole.events)
    assert log.summary == whole.summary
    assert log.listed_items.equals(whole.listed_items)


def test_a_bad_last_row_stops_a_stream_before_it_gives_anything(shop):
    lines = shop[0].read_text().splitlines()
    shop[0].write_text("\n".join([*lines, "1,sku-1,soon,view,"]))
    with pytest.raises(InputError, match=f"line {len(lines) + 1}:"), stream_events(shop[0]):
        pytest.fail("The stream was opened.")


def test_a_log_that_cannot_fit_is_refused_but_can_be_streamed(shop, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 120 * limits.MIB + 100_000)
    with pytest.raises(InputError, match=r"rows needs about 120 MiB.*Raise its limit") as refusal:
        read_events(shop[0])
    with stream_events(shop[0]) as log:
        assert f"about {log.summary.rows + 1:,} rows" in str(refusal.value)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells a process its limits")
def test_under_a_real_cap_inspect_refuses_ten_million_rows_and_does_not_abort(save):
    program = """
import resource, sys, dht4rec.data
from dht4rec.cli.main import main
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + 1000 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
main(["inspect", sys.argv[1]])
"""
    command = [sys.executable, "-c", program, save(b"user,item\n" + b"1,2\n" * 10_000_000)]
    # Each thread reserves addresses of its own.
    one_thread = os.environ | {"POLARS_MAX_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
    done = subprocess.run(command, env=one_thread, capture_output=True, text=True)
    assert done.returncode == 2
    assert "needs about 921 MiB" in done.stderr
    assert "dht4rec import needs less" in done.stderr

import numpy as np
import pytest

from dht4rec.model.counts import tallies
from dht4rec.model.counts.live import LiveCounts
from dht4rec.model.counts.replayed import ReplayedCounts
from dht4rec.model.counts.tallies import DAYS, FIRST, HOURS
from dht4rec.model.counts.voting import MAX_EVENTS_IN_PERIOD, votes
from dht4rec.model.events.roles import Role

HOUR = 3_600_000
DAY = 24 * HOUR
START = 20_000 * DAY


def votes_among(*events, roles=None):
    users, items, times = np.array(events, np.int64).reshape(-1, 3).T
    return votes(users, items, times, roles and np.array(roles, np.uint8)).tolist()


def test_a_user_votes_for_an_item_once_a_day():
    events = (1, 5, START + 9), (1, 5, START), (2, 5, START), (1, 6, START), (1, 5, START + DAY)
    assert votes_among(*events) == [False, True, True, True, True]
    assert votes_among() == []


def test_only_timed_events_in_an_items_favour_are_votes():
    roles = [Role.IGNORE, Role.UNDO, Role.DISLIKE, Role.VIEW, Role.VIEW]
    events = [(1, 5, START + n) for n in range(4)] + [(1, 6, 1000)]
    assert votes_among(*events, roles=roles) == [False, False, False, True, False]


def test_one_users_votes_in_a_day_are_bounded_and_one_moment_is_never_cut_by_its_order():
    assert sum(votes_among(*[(1, n, START + n) for n in range(10_000)])) == MAX_EVENTS_IN_PERIOD
    assert sum(votes_among((1, 0, START), *[(1, n, START + 1) for n in range(10_000)])) == 1


def test_a_vote_halves_in_six_hours_and_in_three_days_and_only_earlier_ones_count():
    counts = ReplayedCounts(np.arange(3), np.array([4, 4, 4]), np.array([START, START, START + 3 * DAY]))
    read = counts.read(np.array([4, 0, 99]), START + 3 * DAY)
    assert read.hours == pytest.approx([2 / 2**12, 0, 0])
    assert read.days == pytest.approx([1, 0, 0])
    assert read.age_ms.tolist() == [3 * DAY, -np.inf, -np.inf]
    assert counts.top(5, START).tolist() == []


def test_a_replay_gives_the_same_leaders_in_whatever_order_its_moments_are_asked_for():
    random = np.random.default_rng(0)
    log = (
        random.integers(300, size=6000),
        random.integers(3000, size=6000),
        START + random.integers(DAY, size=6000),
    )
    shared = ReplayedCounts(*log)
    for at in (START + random.integers(DAY, size=30)).tolist():
        assert shared.top(100, at).tolist() == ReplayedCounts(*log).top(100, at).tolist()


def test_a_replay_gives_what_live_counts_gave_at_each_moment():
    random = np.random.default_rng(0)
    users, rows = random.integers(300, size=6000), random.zipf(1.1, 6000) % 3000
    times = START + random.integers(10 * DAY, size=6000)
    replayed, live, is_vote = ReplayedCounts(users, rows, times), LiveCounts(), votes(users, rows, times)
    every_row, totals = np.arange(3100), tallies.empty(3100)

    def rare(some):
        return some[some % 50 == 0]

    for at in range(START + DAY, START + 11 * DAY, DAY):
        fresh = is_vote & (times >= at - DAY) & (times < at)
        tallies.add_at(totals, rows[fresh], tallies.of_votes(times[fresh]))
        changed = np.unique(rows[fresh])
        live = live.raised_to(changed, totals[changed])
        assert live.within(100).top(600, at).max() < 100
        read = live.read(every_row, at)
        assert np.allclose(read, replayed.read(every_row, at))
        assert live.newest_ms(at) == replayed.newest_ms(at)
        for counts in (live, replayed):
            assert counts.total(at) == pytest.approx([read.hours.sum(), read.days.sum()])
            for field, worth in ((HOURS, read.hours), (DAYS, read.days), (FIRST, -abs(read.age_ms))):
                best = [row for row in np.argsort(-worth, kind="stable") if read.days[row]]
                assert counts.top(600, at, field).tolist() == best[:600]
                assert counts.top(40, at, field).tolist() == best[:40]
                assert counts.top(20, at, field, rare).tolist() == rare(np.array(best))[:20].tolist()

import math
from types import SimpleNamespace

import pytest

from dht4rec.training import schedule
from dht4rec.training.schedule import Schedule


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    monkeypatch.setattr(schedule, "time", SimpleNamespace(monotonic=lambda: 0.0))


@pytest.mark.parametrize("refit", [True, False])
def test_without_a_limit_no_stage_has_a_deadline(refit):
    *deadlines, refits = Schedule.until(math.inf, 20, refit)
    assert (set(deadlines), refits) == ({math.inf}, refit)


@pytest.mark.parametrize("limit", [1, 20, 60, 3600])
def test_the_stages_follow_each_other_and_the_last_ends_with_the_limit(limit):
    *deadlines, _ = Schedule.until(limit, 20, refit=True)
    assert deadlines == sorted(deadlines)
    assert deadlines[-1] == limit


def test_a_larger_log_stops_its_epochs_sooner_to_leave_time_for_what_cannot_be_cut():
    small, large = Schedule.until(60, 5, refit=False), Schedule.until(60, 40, refit=False)
    assert 0 < large.fit < small.fit
    assert 60 - large.measure > 3 * (60 - small.measure)


def test_a_refit_is_planned_only_where_it_leaves_time_to_learn():
    assert [Schedule.until(limit, 20, refit=True).refits for limit in (30, 60)] == [False, True]
    assert not Schedule.until(60, 20, refit=False).refits

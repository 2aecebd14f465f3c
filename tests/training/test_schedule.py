import math
from types import SimpleNamespace

import numpy as np
import pytest

from dht4rec.training import schedule
from dht4rec.training.counting.neighbours import most_pairs
from dht4rec.training.schedule import Schedules, least_seconds


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    monkeypatch.setattr(schedule, "time", SimpleNamespace(monotonic=lambda: 0.0))


def test_without_a_limit_no_stage_has_a_deadline():
    with_refit, without_refit, plans_refit = Schedules.until(math.inf, 20)
    assert {
        *with_refit,
        *without_refit,
        *with_refit.sharing_with_refit_links().leaving_for_refit_links(5),
    } == {math.inf}
    assert plans_refit


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("limit", [1, 20, 60, 3600])
def test_the_stages_follow_each_other_and_leave_time_to_export(limit, refit):
    deadlines = list(Schedules.until(limit, 20).of(refit))
    assert deadlines == sorted(deadlines)
    assert deadlines[-1] < limit


def test_a_larger_log_stops_its_epochs_sooner_to_leave_time_for_what_cannot_be_cut():
    small, large = Schedules.until(60, 5).without_refit, Schedules.until(60, 40).without_refit
    assert 0 < large.fit < small.fit
    assert 60 - large.measure > 3 * (60 - small.measure)


def test_the_same_events_need_more_time_in_few_long_histories():
    def least(users):
        sequences = SimpleNamespace(logged=range(10**6), item_ids=range(1000))
        training = SimpleNamespace(lengths=np.full(users, 10**6 // users, np.int32))
        return least_seconds(
            SimpleNamespace(items=()), SimpleNamespace(sequences=sequences), most_pairs(training)
        )

    assert least(100_000) + 3 < least(1000) == least(10)


def test_a_refit_is_planned_only_where_it_leaves_time_to_learn():
    assert [Schedules.until(limit, 20).plans_refit for limit in (30, 60)] == [False, True]


def test_the_served_model_gets_as_long_for_its_links_as_the_measured_one_took():
    planned = Schedules.until(60, 20).with_refit
    assert planned.leaving_for_refit_links(1) == planned
    later = planned.leaving_for_refit_links(12)
    assert later.refit_links == planned.refit_links == pytest.approx(later.measure + 12)


def test_two_slow_counts_of_links_leave_the_blend_and_the_measuring_their_time():
    planned = Schedules.until(100, 10).with_refit
    first_count = planned.sharing_with_refit_links().links
    schedule.time.monotonic = lambda: first_count
    later = planned.leaving_for_refit_links(first_count)
    assert first_count < later.blend < later.measure
    assert later.measure - first_count == pytest.approx(planned.measure - planned.links)


@pytest.mark.parametrize(("share", "refits"), [(0, True), (0.4, True), (0.9, False)])
def test_a_refit_does_not_start_when_its_time_is_nearly_over(share, refits):
    schedules = Schedules.until(100, 10)
    fit, refit = schedules.with_refit.fit, schedules.with_refit.refit
    schedule.time.monotonic = lambda: fit + share * (refit - fit)
    assert schedules.has_time_to_refit() == refits

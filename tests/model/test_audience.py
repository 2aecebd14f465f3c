import math

import pytest

from dht4rec.model import Event, History, Recommender
from dht4rec.model.audience import ACTIVITY_HALF_LIFE_MS, audience
from tests.support.models import random_model, random_network, random_second_stage

NOW_MS = 1_800_000_000_000


def test_of_two_users_with_one_taste_the_one_who_was_here_lately_comes_first():
    recommender = Recommender.in_memory(random_model(), random_network())
    times = {"gone": NOW_MS - 3 * ACTIVITY_HALF_LIFE_MS, "here": NOW_MS}
    histories = [(user_id, History.of([Event("1", time_ms)])) for user_id, time_ms in times.items()]
    first, second = audience(recommender, "9", histories, 5, NOW_MS)
    assert first.user_id == "here"
    assert first.score - second.score == pytest.approx(math.log(8), abs=1e-4)


def test_a_user_whose_items_are_known_by_id_alone_is_in_no_audience():
    recommender = Recommender.in_memory(random_model(parts=random_second_stage()), random_network())
    recommender.note_items(["story"])
    histories = [(item_id, History.of([Event(item_id, NOW_MS)])) for item_id in ("story", "1")]
    assert [prospect.user_id for prospect in audience(recommender, "9", histories, 5, NOW_MS)] == ["1"]

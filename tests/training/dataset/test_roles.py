"""What the roles of events, and a goal among their types, do to training and to the cases."""

import polars as pl
import pytest

from dht4rec.data import read_events
from dht4rec.model.errors import InputError
from dht4rec.model.events.roles import DEFAULT_ROLES
from dht4rec.training.counting.baselines import run_baselines
from dht4rec.training.dataset.sequences import prepare_sequences
from dht4rec.training.dataset.splits import split_sequences
from dht4rec.training.fit.validation import Validation
from dht4rec.training.metrics import Targets
from tests.support.toy_logs import START, walks
from tests.support.toy_splits import ids_of, split_of


def typed(*histories, roles=DEFAULT_ROLES, goal=None):
    """Split histories like "a:view b:buy" by `last`."""
    rows = [
        (f"u{user}", event.split(":")[0], START + 60 * step, event.partition(":")[2] or "buy")
        for user, history in enumerate(histories)
        for step, event in enumerate(history.split())
    ]
    log = read_events(pl.DataFrame(rows, ["user_id", "item_id", "timestamp", "type"], orient="row"))
    return split_sequences(prepare_sequences(log, roles, goal), "last")


def items_of(sequences):
    return "".join(sequences.item_ids[item] for item in sequences.items)


def listed(split, name, exclude_seen=False):
    return ids_of(split, run_baselines(split, split.test, k=9, exclude_seen=exclude_seen)[name].lists)[0]


def test_neither_an_undone_nor_an_ignored_event_trains_and_neither_is_a_target():
    split = typed("a b a:return x:impression c d e x:impression d:return")
    assert (items_of(split.training), items_of(split.everything)) == ("bc", "bce")
    assert ids_of(split, Targets.of(split.sequences, split.test).items[None]) == [["e"]]


def test_a_later_return_changes_no_earlier_case():
    kept, returned = typed("a b c d", "b a c d"), typed("a b c d a:return d:return", "b a c d")
    assert items_of(returned.training) == items_of(kept.training)
    assert list(returned.sequences.history(0, returned.test.starts[0])) == list(
        kept.sequences.history(0, kept.test.starts[0])
    )
    assert listed(returned, "buy_again") == listed(kept, "buy_again")


def test_a_return_between_two_cases_reaches_only_the_later():
    split = typed("a b c a:return d")

    def history(cases):
        validation = Validation(split.sequences, cases, split.training_alone)
        [(start, end)] = zip(*validation.histories, strict=True)
        return validation.items[start:end].tolist()

    assert (history(split.validation), history(split.test)) == ([0, 1], [1])
    assert listed(split, "buy_again") == ["c", "b", "a"], "a is left only as a popular item"


def test_a_log_in_which_everything_is_returned_in_the_end_is_refused():
    bought = walks().with_columns(type=pl.lit("purchase"))
    returned = bought.with_columns(pl.col("timestamp").max() + 1, type=pl.lit("return"))
    with pytest.raises(InputError, match="undoes every event"):
        split_of(pl.concat([bought, returned]))


def test_no_baseline_lists_a_disliked_item():
    split = typed("a b a:dislike c d", "a a b c d")
    for name in ("popular", "trending", "buy_again", "co_occurrence"):
        assert "a" not in listed(split, name)


def test_types_that_are_not_read_count_as_seen_and_impressions_do_not():
    split = typed("a b:view c:impression d e", "b c a d e", roles=DEFAULT_ROLES.reading_only(["buy"]))
    assert items_of(split.training) == "abca"
    assert listed(split, "popular", exclude_seen=True) == ["c"]


def test_only_events_of_the_goal_are_targets():
    split = typed("a:view b:view c:view d", "a b c d:view", goal="buy")
    assert (split.test.users.tolist(), split.validation.users.tolist()) == ([0], [1])


@pytest.mark.parametrize("goal", ["bought", "return"])
def test_a_goal_that_is_no_type_of_interest_is_refused_with_the_choices(goal):
    with pytest.raises(InputError, match=r"Choose from: buy.* view"):
        typed("a b:view a:return c", goal=goal)

from itertools import permutations

import pytest

from dht4rec.model.events.history import Event
from dht4rec.model.events.roles import DEFAULT_ROLES
from dht4rec.service.experiments.ledger import Ledger
from dht4rec.service.experiments.matching import Action, describing_id, source_of
from dht4rec.service.experiments.totals import Changes, arm_figure, day_sheet, experiment_sheet
from dht4rec.service.serving.attribution.actions import actions_of
from dht4rec.service.stores import ServedList

HOUR = 3600 * 1000
HOME = ServedList("1", 1 * HOUR, ["a", "b"], scenario="home", experiment_id="e")
CART = ServedList("2", 2 * HOUR, ["a"], scenario="cart")


def actions(*events):
    """Each is a type and a value, on the item a."""
    timed = [(Event("a", 2 * HOUR + number, *event), None) for number, event in enumerate(events)]
    return list(actions_of(timed, DEFAULT_ROLES, arrived_ms=3 * HOUR))


def figures_after(some_actions):
    ledger, changes = Ledger(), Changes()
    ledger.join("e", 0, HOME.served_ms, changes)
    for action in some_actions:
        ledger = Ledger.decode(ledger.encode())
        ledger.credit(action, HOME, changes)
    arm, day = changes.sheets[experiment_sheet("e")], changes.sheets[day_sheet(0)]
    figures = [arm_figure(arm, 0, figure) for figure in ("clicks", "conversions", "revenue")]
    assert [day[f"home:{figure}"] for figure in ("clicks", "conversions", "revenue")] == pytest.approx(
        figures
    )
    assert arm_figure(arm, 0, "revenue_squared") == pytest.approx(figures[2] ** 2)
    return figures


@pytest.mark.parametrize(
    ("events", "figures"),
    [
        ([("impression",), ("dislike",)], [0, 0, 0]),
        ([("view",), (None,), ("purchase", 30)], [2, 1, 30]),
        ([("purchase", 30), ("purchase", 20), ("return",)], [0, 0, 0]),
        ([("purchase", 30), ("purchase", 20), ("return", 30)], [0, 1, 20]),
        ([("purchase", 30), ("return", -10)], [0, 1, 20]),
        ([("purchase", 30), ("purchase", 0), ("return", 0)], [0, 1, 30]),
        ([("purchase", 0.3), ("return", 0.1), ("return", 0.2)], [0, 0, 0]),
        ([("purchase", 30), ("return", 99), ("return",), ("purchase", 5)], [0, 1, 5]),
        ([("purchase", 30), ("remove_from_cart", 30)], [0, 1, 30]),
    ],
)
def test_events_count_by_their_role_and_revenue_is_the_same_in_any_order_of_crediting(events, figures):
    assert figures_after(actions(*events)) == figures
    assert {figures_after(order)[2] for order in permutations(actions(*events))} == {figures[2]}


def test_an_arm_counts_conversions_from_any_source_but_only_after_its_first_list():
    ledger, changes = Ledger(), Changes()
    ledger.join("e", 1, 2 * HOUR, changes)
    for time_ms, arrived_ms, value in [
        (HOUR, 3 * HOUR, 1),
        (2 * HOUR - 5, 2 * HOUR - 5, 2),
        (2 * HOUR - 999, 3 * HOUR, 4),
    ]:
        ledger.credit(Action("conversion", "z", time_ms, arrived_ms, 0, value), None, changes)
    assert arm_figure(changes.sheets[experiment_sheet("e")], 1, "revenue") == 4
    assert not changes.of_scenarios


def test_a_merged_user_counts_once_and_can_return_what_the_visitor_bought():
    visitor, user, changes = Ledger(), Ledger(), Changes()
    visitor.join("e", 0, 0, changes)
    user.join("e", 1, 0, changes)
    sale, undo, later_sale = actions(("purchase", 30), ("return",), ("purchase", 5))
    visitor.credit(sale, None, changes)
    for _ in range(2):
        user.absorb(Ledger.decode(visitor.encode()))
    user.credit(undo, None, changes)
    user.credit(later_sale, None, changes)
    assert [arm_figure(changes.sheets[experiment_sheet("e")], arm, "revenue") for arm in (0, 1)] == [0, 5]


@pytest.mark.parametrize(
    ("item", "hour", "named", "scenario"),
    [
        ("a", 3, None, "cart"),
        ("a", 3, "1", "home"),
        ("a", 3, "not.an id é", "cart"),
        ("b", 3, "2", "home"),
        ("z", 3, "1", None),
        ("a", 1.5, None, "home"),
        ("a", 0.5, None, None),
        ("b", 26, "1", None),
        ("y", 3, describing_id(ServedList("3", HOUR, ["x", "y"], scenario="product")), "product"),
        ("z", 3, describing_id(ServedList("3", HOUR, ["x", "y"], scenario="product")), None),
    ],
)
def test_an_event_comes_from_the_list_that_it_names_or_else_the_latest(item, hour, named, scenario):
    action = Action("click", item, int(hour * HOUR), 30 * HOUR, 0, None, named)
    source = source_of(action, [HOME, CART], 24 * HOUR, ["home", "product"])
    assert (source and source.scenario) == scenario

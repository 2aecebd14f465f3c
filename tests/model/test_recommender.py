"""What a list holds, checked against scores that the tests work out from the network and the trained model."""

import gc
import json
import subprocess
import sys
import threading
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import dht4rec.model
from dht4rec.model import Event, History, InputError, Item, ModelError, Query, Recommender
from dht4rec.model.catalogue.content import ContentTables
from dht4rec.model.inputs.gaps import gap_buckets
from dht4rec.model.trained.repeat_term import RepeatTerm
from tests.support.models import (
    CATEGORIES,
    SMALL_CONFIG,
    random_model,
    random_network,
    random_repeats,
    write_model,
)

NOON = 1_700_000_000_000
WINDOW = SMALL_CONFIG.window


@pytest.fixture
def recommender(models_folder):
    return Recommender.load(models_folder, threads=1)


@pytest.fixture(scope="module")
def network():
    return random_network()


def ids(answer):
    return [item.item_id for item in answer.items]


def scores(answer):
    return {item.item_id: item.score for item in answer.items}


def timed(item_ids):
    return [Event(str(item_id), NOON + 1000 * step**3) for step, item_id in enumerate(item_ids)]


def interest_after(network, vectors, events):
    gaps = gap_buckets(np.array([[event.timestamp_ms for event in events]]))
    with torch.no_grad():
        return network(torch.tensor(np.array(vectors))[None], torch.tensor(gaps))[0][0].numpy()


def test_the_public_surface_is_pinned():
    assert " ".join(dht4rec.model.__all__) == (
        "Dht4RecError Event History InputError Interest InterestTree Item MissingExtraError ModelError Query Reason "
        "Recommendation Recommender ScoredItem"
    )


def test_serving_by_default_never_imports_torch(models_folder):
    script = (
        "import sys; from dht4rec.model import Recommender; "
        "answer = Recommender.load(sys.argv[1]).recommend(['1', '2'], explain=True); "
        "print(len(answer.items), sorted({'torch', 'onnx', 'faiss', 'polars'} & set(sys.modules)))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, models_folder], text=True)
    assert printed.strip() == "10 []"


@pytest.fixture(scope="module")
def busy_shop(tmp_path_factory):
    """A model with a repeat term, under a catalogue with every kind of change."""
    model = random_model(repeats=random_repeats())
    recommender = Recommender.load(
        write_model(tmp_path_factory.mktemp("busy"), repeats=model.part(RepeatTerm))
    )
    added = [
        Item(str(101 + n), f"{word} kettle", (CATEGORIES[n],)) for n, word in enumerate(["Red", "Blue"] * 2)
    ]
    changed = [
        Item("7", available=False),
        Item("102", available=False),
        Item("8", categories=("Rare", "Toys")),
    ]
    recommender.update_items([*added, *changed, Item("105", "Zzz")])
    vectors = np.vstack(
        [
            model.table.vectors,
            *model.part(ContentTables).vectors_of(added, {})[0],
        ]
    )
    return (
        recommender,
        model,
        vectors,
        np.append(model.table.biases, [model.part(ContentTables).bias] * len(added)),
    )


some_ids = st.lists(st.integers(1, 107).map(str), max_size=60)
some_categories = st.lists(st.sampled_from([*CATEGORIES, "Sale", "Rare", "Nowhere"]), max_size=3)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    history=some_ids,
    k=st.integers(1, 120),
    exclude_seen=st.booleans(),
    exclude_items=some_ids,
    candidates=st.none() | some_ids,
    categories=some_categories,
    exclude_categories=some_categories,
)
def test_a_list_is_the_best_k_of_what_the_rules_allow(busy_shop, network, history, k, **rules):
    recommender, model, vectors, biases = busy_shop
    usable = [event for event in timed(history) if int(event.item_id) <= 104]
    rows = np.array([int(event.item_id) - 1 for event in usable])
    if usable:
        expected = vectors @ interest_after(network, vectors[rows[-WINDOW:]], usable[-WINDOW:]) + biases
        boosted, boosts = model.part(RepeatTerm).boosts(
            rows, np.array([event.timestamp_ms for event in usable])
        )
        expected[boosted] += boosts
    else:
        expected = np.append(model.table.popularity, [0] * 4)

    def allowed(item):
        return (
            item.available
            and not (rules["exclude_seen"] and item.item_id in history)
            and item.item_id not in rules["exclude_items"]
            and (rules["candidates"] is None or item.item_id in rules["candidates"])
            and (not rules["categories"] or set(rules["categories"]) & set(item.categories))
            and not set(rules["exclude_categories"]) & set(item.categories)
        )

    best = sorted(
        (row for row in range(104) if allowed(recommender.item(row + 1))), key=lambda row: -expected[row]
    )[:k]
    answer = recommender.recommend(timed(history), k, **rules)
    assert ids(answer) == [str(row + 1) for row in best]
    assert [item.score for item in answer.items] == pytest.approx(expected[best].tolist(), abs=1e-4)
    assert answer.source == ("model" if usable else "popular")


def test_excluding_the_best_half_still_gives_ten(recommender):
    everything = ids(recommender.recommend(["1"], 100))
    assert ids(recommender.recommend(["1"], exclude_items=everything[:50])) == everything[50:60]


def test_three_candidates_of_which_one_is_seen_give_two(recommender):
    assert sorted(ids(recommender.recommend(["1", "2"], candidates=["2", "3", "4", "4"]))) == ["3", "4"]
    assert ids(recommender.recommend(["1"], candidates=[], explain=True)) == []


def test_no_filter_changes_a_score_even_in_its_last_digit(recommender):
    unfiltered = scores(recommender.recommend(["5", "6"], 100))
    for rules in ({"categories": ["Sale"]}, {"candidates": ["9", "70"]}, {"exclude_categories": ["Toys"]}):
        filtered = scores(recommender.recommend(["5", "6"], **rules))
        assert filtered
        assert filtered.items() <= unfiltered.items()


def test_an_unavailable_item_is_gone_from_every_list(recommender):
    def lists():
        return [
            ids(recommender.recommend(["2"], 100)),
            ids(recommender.recommend([])),
            ids(recommender.recommend(["2"], candidates=["1", "3"])),
            ids(recommender.recommend([], candidates=["1", "3"])),
            [item.item_id for item in recommender.similar("2", 100)],
        ]

    assert all("1" in listed for listed in lists())
    recommender.update_items([Item("1", available=False)])
    assert all(listed and "1" not in listed for listed in lists())
    recommender.update_items([Item("1", available=True)])
    assert all("1" in listed for listed in lists())


@pytest.mark.parametrize("history", [[], ["nobody", "knows"]])
def test_a_history_with_no_usable_event_gets_the_popular_list(recommender, history):
    answer = recommender.recommend(history, 3, explain=True)
    assert (answer.source, ids(answer), answer.ignored_items) == ("popular", ["1", "2", "3"], history)
    assert answer.tree is None
    assert not answer.ran_network
    json.dumps(answer.items, allow_nan=False)


def test_seen_reaches_past_the_window(recommender):
    history = [str(number) for number in range(1, 96)]
    assert sorted(ids(recommender.recommend(history))) == ["100", "96", "97", "98", "99"]
    assert len(recommender.recommend(history, exclude_seen=False).items) == 10


def test_a_longer_history_keeps_its_newest_events(recommender):
    history = timed(range(1, 41))
    tree = recommender.interest_tree(history)
    assert [item.item_id for item in tree.items] == [event.item_id for event in history[-WINDOW:]]
    whole, newest = (recommender.recommend(part, exclude_seen=False) for part in (history, history[-WINDOW:]))
    assert whole.items == newest.items


def test_ignored_items_are_those_in_the_window_or_the_candidates(recommender):
    history = ["too old", *range(1, WINDOW + 1), "x", "5", "x"]
    answer = recommender.recommend(history, candidates=["50", "y", "x"], include_tree=True)
    assert answer.ignored_items == ["x", "y"]
    assert answer.tree.length == WINDOW


def test_events_that_differ_only_in_type_are_one_step(recommender):
    doubled = [
        Event("1", NOON, "view"),
        Event("2", NOON, "view"),
        Event("1", NOON, "buy"),
        Event("1", NOON + 1),
    ]
    assert [item.item_id for item in recommender.interest_tree(doubled).items] == ["1", "2", "1"]
    assert recommender.interest_tree(["1", "1"]).length == 2


def test_only_the_trained_types_are_read_but_every_event_is_seen(tmp_path):
    recommender = Recommender.load(write_model(tmp_path, event_types=("buy",)))
    history = [Event("1", NOON, "view"), Event("2", NOON, "buy"), Event("3", NOON), Event("x", NOON, "view")]
    answer = recommender.recommend(history, 100, include_tree=True)
    assert [item.item_id for item in answer.tree.items] == ["2", "3"]
    assert (len(answer.items), answer.ignored_items) == (97, [])
    only_viewed = recommender.recommend(history[:1], 2)
    assert (only_viewed.source, ids(only_viewed)) == ("popular", ["2", "3"])


def test_a_user_vector_is_added_and_an_unknown_user_has_none(tmp_path):
    vector = np.linspace(-1, 1, SMALL_CONFIG.width, dtype=np.float32)
    recommender = Recommender.load(write_model(tmp_path, user_vectors={"u": vector}))
    known, unknown, nobody = (
        recommender.recommend(["1"], user_id=user, candidates=["2"]).items[0].score
        for user in ("u", "v", None)
    )
    assert unknown == nobody
    assert known - unknown == pytest.approx(random_model().table.vectors[1] @ vector, abs=1e-5)


def test_each_query_of_a_batch_gets_what_it_gets_alone(models_folder):
    recommender = Recommender.load(models_folder, cache_size=0)
    random = np.random.default_rng(0)
    queries = [
        Query(
            History.of(timed(random.integers(1, 110, position % 17))),
            k=1 + position,
            categories=["Toys"] if position % 4 == 0 else [],
            candidates=["3", "4", "5"] if position % 5 == 0 else None,
            explain=position % 3 == 0,
        )
        for position in range(45)
    ]
    for query, together in zip(queries, recommender.recommend_batch(queries), strict=True):
        alone = recommender.recommend_batch([query])[0]
        assert ids(together) == ids(alone)
        assert scores(together) == pytest.approx(scores(alone), abs=1e-4)
        assert [item.because for item in together.items] == [item.because for item in alone.items]
    assert recommender.recommend_batch([]) == []


def test_explaining_changes_no_list_and_names_nodes_of_the_tree(recommender):
    history = timed(range(1, 10))
    plain, explained = recommender.recommend(history), recommender.recommend(history, explain=True)
    assert scores(explained) == pytest.approx(scores(plain), abs=1e-5)
    assert {item.because.node for item in explained.items} <= {node.id for node in explained.tree.nodes()}
    assert plain.tree is plain.items[0].because is None


def test_similar_items_are_ranked_by_cosine(recommender):
    vectors = random_model().table.vectors
    directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = directions @ directions[4]
    best = np.argsort(-cosines)[1:6]
    similar = recommender.similar(5, 5)
    assert [item.item_id for item in similar] == [str(row + 1) for row in best]
    assert [item.score for item in similar] == pytest.approx(cosines[best].tolist(), abs=1e-5)
    assert recommender.similar("unknown") == []


def test_ids_come_back_as_written(tmp_path):
    written = ["007", "7", "1.10", "1.1", "NA", "1234567890123456789", "é", "e\u0301", "a/b c", "日本" * 128]
    recommender = Recommender.load(write_model(tmp_path, items=[Item(item_id) for item_id in written]))
    assert ids(recommender.recommend([])) == written
    assert set(ids(recommender.recommend([7], exclude_items=[1234567890123456789]))) == (
        set(written) - {"7", "1234567890123456789"}
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"history": "12"}, "square brackets"),
        ({"history": [1.5]}, "text or an integer"),
        ({"history": [Event("1", 1.7e9)]}, "whole milliseconds"),
        ({"history": [], "k": 0}, "from 1 up"),
        ({"history": [], "k": 2.5}, "whole number"),
        ({"history": [], "categories": "Toys"}, "square brackets"),
        ({"history": [], "candidates": "12"}, "square brackets"),
        ({"history": [], "exclude_items": [None]}, "text or an integer"),
    ],
)
def test_a_mistake_in_a_query_is_named(recommender, arguments, message):
    with pytest.raises(InputError, match=message):
        recommender.recommend(**arguments)


def test_a_network_that_gives_nan_is_an_error_not_a_list():
    network = random_network().requires_grad_(False)
    network.top_layer.final_norm.weight[0] = torch.nan
    with pytest.raises(ModelError, match="not finite"):
        Recommender.in_memory(random_model(), network).recommend(["1"])


def test_measuring_a_network_in_training_leaves_it_in_training(recommender):
    network = random_network().train()
    measured = Recommender.in_memory(random_model(), network).recommend(["1", "2"])
    assert scores(measured) == pytest.approx(scores(recommender.recommend(["1", "2"])), abs=1e-4)
    assert all(module.training for module in network.modules())


def test_a_replaced_recommender_is_freed_without_the_garbage_collector(models_folder):
    gc.disable()
    try:
        recommender = Recommender.load(models_folder)
        recommender.warm()
        recommender.update_items([Item("new", "Red kettle")])
        recommender.recommend(["1", "new"], categories=["Toys"], explain=True)
        held = [recommender, recommender._model.table.vectors, recommender._network.runtime]
        references = [weakref.ref(thing) for thing in held]
        del recommender, held
        assert [reference() for reference in references] == [None] * 3
    finally:
        gc.enable()


def test_a_list_never_shows_half_of_an_update(recommender):
    done = threading.Event()

    def flip():
        for turn in range(300):
            flipped = [Item("3", available=turn % 2 == 0), Item("4", available=turn % 2 == 1)]
            recommender.update_items([*flipped, Item(f"new {turn}", "Blue kettle")], replace=turn % 50 == 0)
        done.set()

    recommender.update_items([Item("3", available=False)])
    writer = threading.Thread(target=flip)
    writer.start()
    counts = set()
    while not counts or not done.wait(0):
        counts.add(len({"3", "4"} & set(ids(recommender.recommend(["1", "new 7"], 500)))))
        assert writer.is_alive() or done.is_set()
    writer.join()
    assert counts == {1}

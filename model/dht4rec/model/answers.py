"""Turn rows and the network's outputs into what a caller reads: items, a tree and reasons."""

from dht4rec.model.catalogue import Catalogue
from dht4rec.model.explanations import explain
from dht4rec.model.query import ScoredItem
from dht4rec.model.ranking import Boosts, Ranked
from dht4rec.model.runtimes.base import Explained
from dht4rec.model.steps import Steps
from dht4rec.model.tree import InterestTree, build_tree


def scored_items(catalogue: Catalogue, ranked: Ranked) -> list[ScoredItem]:
    return [
        ScoredItem(item.item_id, score, item.title, item.categories or ())
        for item, score in zip(catalogue.items_at(ranked.rows), ranked.scores.tolist(), strict=True)
    ]


def tree_of(catalogue: Catalogue, steps: Steps, outputs: Explained) -> InterestTree:
    items = catalogue.items_at(steps.window_rows)
    return build_tree(items, steps.window_times_ms, outputs.starts_BDL, outputs.weights_BDL)


def with_reasons(
    catalogue: Catalogue,
    steps: Steps,
    outputs: Explained,
    tree: InterestTree,
    ranked: Ranked,
    boosts: Boosts | None,
) -> list[ScoredItem]:
    items = scored_items(catalogue, ranked)
    if not items:
        return items
    reasons = explain(
        tree,
        outputs.contributions_BDLW,
        catalogue.vectors_at(ranked.rows),
        item_ids=[item.item_id for item in items],
        event_vectors_LW=catalogue.vectors_at(steps.window_rows),
        boosts_K=boosts.at(ranked.rows) if boosts else None,
    )
    return [item._replace(because=reason) for item, reason in zip(items, reasons, strict=True)]

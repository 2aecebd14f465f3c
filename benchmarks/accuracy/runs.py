"""Training runs on the public logs, kept in a folder so that a study can be stopped and taken up again."""

import json
import resource
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors import safe_open

from dht4rec.data import items_frame, read_events
from dht4rec.model import Item
from dht4rec.model.artifacts.manifest import read_manifest
from dht4rec.model.artifacts.versions import current_version, resolve
from dht4rec.training import train
from dht4rec.training.dataset.sequences import prepare_sequences
from dht4rec.training.dataset.splits import split_sequences
from dht4rec.training.fit.snapshots import FILE_NAME
from dht4rec.training.metrics import NO_ITEM


class Log(NamedTuple):
    file: str
    split: str | None = None
    reading: Mapping[str, str | bool] = {}
    items: str | None = None


# The logs without `items` are read without any item data, so Retail's own titles are switched off.
LOGS = {
    "deskdrop": Log("deskdrop", reading={"user_column": "personId"}),
    "tmall": Log("tmall"),
    "retail": Log("online-retail", reading={"where": "Quantity>0", "title_column": "none"}),
    "journey": Log("complete-journey/transactions.parquet"),
    "ml-100k": Log("ml-100k/u.data", "last"),
    "ml-100k-paper": Log("ml-100k/u.data", "paper"),
    "ml-1m": Log("ml-1m/interactions.csv.gz", "last"),
    "beauty": Log("amazon-beauty/Beauty.txt", "last"),
    "beauty-attributes": Log(
        "amazon-beauty/Beauty.txt", "last", items="amazon-beauty/Beauty_item2attributes.json"
    ),
    "lastfm": Log("lastfm/LastFM.txt", "last"),
    "beauty-titles": Log("amazon-beauty-titles/events.csv.gz", items="amazon-beauty-titles/items.csv"),
    "steam": Log("steam/events.csv.gz", items="steam/items.csv"),
    "ml-latest-small": Log("ml-latest-small/ratings.csv", items="ml-latest-small/movies.csv"),
    "personalize": Log("personalize/interactions.csv.gz", items="personalize/item-meta.csv"),
    "recbole": Log("recbole/ml-100k.inter", items="recbole/ml-100k.item"),
    "taobao": Log(
        "taobao/UserBehavior.csv.gz",
        reading={
            "user_column": "1",
            "item_column": "2",
            "type_column": "4",
            "time_column": "5",
            "skip_bad_rows": True,
        },
    ),
    "diginetica": Log("diginetica", reading={"user_column": "session_id", "order_column": "timeframe"}),
}


@dataclass(frozen=True)
class Runs:
    data: Path
    out: Path
    seeds: tuple[int, ...]

    @cache  # noqa: B019 (there is one instance)
    def log(self, name):
        file, _, reading, items = LOGS[name]
        items = items and self.data / items
        if items and items.suffix == ".json":
            listed = json.loads(items.read_text()).items()
            items = items_frame([Item(key, attributes={"ids": tuple(map(str, ids))}) for key, ids in listed])
            return replace(
                read_events(self.data / file, **reading), items=items, listed_items=items, _suggested_by=None
            )
        return read_events(self.data / file, items=items, **reading)

    def split(self, name):
        return split_sequences(prepare_sequences(self.log(name)), LOGS[name].split)

    def version(self, name):
        """The first seed's version with default settings."""
        return self.versions(name, "fast")[0]

    def versions(self, name, label, **options):
        """One version's folder for each seed, trained on neither validation nor test events."""
        folders = [self.out / f"{name}-{label}-{seed}" for seed in self.seeds]
        for seed, models in zip(self.seeds, folders, strict=True):
            if not current_version(models):
                started = time.process_time() - _resumed_seconds(models)
                train(
                    self.log(name),
                    models,
                    split=LOGS[name].split,
                    refit=False,
                    seed=seed,
                    resume=True,
                    **options,
                )
                peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
                (models / "peak-mb").write_text(str(peak_mb))
                (models / "cpu-seconds").write_text(f"{time.process_time() - started:.0f}")
        return [resolve(models) for models in folders]


def _resumed_seconds(models):
    """The CPU time of the epochs that an unfinished run has behind it."""
    if not (models / FILE_NAME).exists():
        return 0
    with safe_open(models / FILE_NAME, "np") as snapshot:
        return json.loads(snapshot.metadata()["state"])["standing"]["curve"][-1]["cpu_seconds"]


def index_lists(lists, sequences, k):
    """Turn lists of at most k ids into the rows of indices that `Targets` scores."""
    indices = {item_id: index for index, item_id in enumerate(sequences.item_ids)}
    return np.array(
        [[indices.get(each, NO_ITEM) for each in ids] + [NO_ITEM] * (k - len(ids)) for ids in lists]
    )


def record_of(version):
    return read_manifest(version).record


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print(
            "| "
            + " | ".join(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells)
            + " |"
        )
    print()

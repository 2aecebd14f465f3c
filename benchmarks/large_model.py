"""Train a model of a million items on a generated shop, for the benchmarks of large catalogues.

    python -m benchmarks.large_model FOLDER

It writes FOLDER/shop and FOLDER/models. It uses the trainer directly, since `dht4rec train` would also spend
minutes on baselines that these benchmarks have no use for.
"""

import argparse
import resource
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.machine import print_machine
from dht4rec.data import as_items, generate_shop, read_events
from dht4rec.model.artifacts import versions
from dht4rec.model.trained.neighbours import BasketTable, NeighbourTable
from dht4rec.training.blend.stage import fit_second_stage
from dht4rec.training.config.presets import choose_recipe
from dht4rec.training.counting.popularity import recent_popularity
from dht4rec.training.dataset.sequences import prepare_sequences
from dht4rec.training.dataset.splits import split_sequences
from dht4rec.training.export.version import write_version
from dht4rec.training.fit.devices import Workers
from dht4rec.training.fit.learner import Learner
from dht4rec.training.fit.loop import Trainer
from dht4rec.training.fit.servable import servable_model
from dht4rec.training.progress import Reporter


def shop_sequences(folder: Path, item_count: int):
    """Generate a larger shop, and keep the events of a random `item_count` of the items that have any."""
    events, items = generate_shop(folder, users=max(item_count // 6, 500), items=item_count * 5 // 4)
    log = read_events(events, items=items)
    sequences = prepare_sequences(log)
    kept = np.random.default_rng(0).permutation(len(sequences.item_ids)) < item_count
    sequences = sequences.select(kept[sequences.items]).compact()
    described = {item.item_id: item for item in as_items(log.items)}
    return sequences, [described[item_id] for item_id in sequences.item_ids]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--items", type=int, default=1_000_000)
    parser.add_argument("--seconds", type=float, default=120, help="how long to train")
    parser.add_argument("--blend", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    print_machine()

    sequences, items = shop_sequences(options.folder / "shop", options.items)
    print(
        f"{len(sequences):,} events of {len(sequences.user_ids):,} users on {len(items):,} items", flush=True
    )
    split = split_sequences(sequences, "last")
    recipe = choose_recipe("fast", split, exclude_seen=True)
    recipe = replace(recipe, blend=options.blend, model=replace(recipe.model, window=50, width=64, scales=4))
    torch.manual_seed(0)
    workers = Workers(torch.device("cpu"))
    learner = Learner(sequences, items, recipe, workers.device)
    learner.start_from_counts(np.random.default_rng(0))
    progress = [0.0]
    Trainer(learner, workers, seed=0).run(recipe.epochs, time.monotonic() + options.seconds, progress.append)
    print(f"Trained for {progress[-1]:.2f} epochs", flush=True)

    started = time.process_time()
    model, network = servable_model(learner, recent_popularity(sequences, None), None)
    if options.blend:
        links = sum(
            each.nbytes
            for table in (NeighbourTable, BasketTable)
            for each in model.part(table).to_arrays().values()
        )
        print(
            f"Counted the tables in {time.process_time() - started:.0f} s of CPU. The links take {links >> 20} MB"
        )
        # The network has seen these cases, so this blend costs what a real one does but says nothing of accuracy.
        split = replace(split, validation=split.validation.sample(500))
        model = fit_second_stage(model, network, split, Reporter(quiet=True)).added_to(model)
        print(
            f"Peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB", flush=True
        )
    started = time.monotonic()
    version = write_version(options.folder / "models", model, network, record={})
    versions.promote(version.parent, version.name)
    print(f"Exported {version} in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()

"""The studies behind docs/accuracy.md.

    python benchmarks/accuracy/run.py DATA STUDY --out results/accuracy

DATA holds the public logs, laid out as in runs.py. A study is a log's name, for its test scores beside the
baselines', or one of: paper, scales, cost, tree, cold. Finished runs are kept in --out and not repeated.
"""

import argparse
from pathlib import Path
from statistics import mean

from cold_items import cold
from hierarchy import cost, paper, scales, tree
from runs import LOGS, Runs, print_table, record_of

STUDIES = {study.__name__: study for study in (paper, scales, cost, tree, cold)}


def scores(runs, name, preset, epochs):
    versions, rows = runs.versions(name, preset, preset=preset, epochs=epochs), []
    for seed, version in zip(runs.seeds, versions, strict=True):
        metrics, training = (record_of(version)[part] for part in ("metrics", "training"))
        own, best = metrics["results"]["dht4rec"], metrics["best_baseline"]
        rows.append([
            seed,
            own["hit_rate"],
            own["ndcg"],
            f"{best} {metrics['results'][best]['ndcg']:.4f}",
            f"{metrics['ratio_to_best_baseline']:.2f}",
            f"{training['best_epoch']} of {len(training['curve'])}",
            round(training["curve"][-1]["cpu_seconds"]),
            (version.parent / "peak-mb").read_text(),
        ])  # fmt: skip
        curve = (
            f"{point['cpu_seconds']:.0f} s {point['validation_ndcg']:.4f}" for point in training["curve"]
        )
        print(f"Validation NDCG@10 by CPU time, seed {seed}: {', '.join(curve)}")
    rows.append(["mean", *(mean(row[column] for row in rows) for column in (1, 2)), *[""] * 5])
    print_table(
        [
            f"{name}, {preset}: seed",
            "HR@10",
            "NDCG@10",
            "best baseline",
            "ratio",
            "epoch",
            "CPU s",
            "peak MB",
        ],
        rows,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", choices=[*LOGS, *STUDIES])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--preset", choices=["fast", "accurate"], default="fast")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--epochs", type=int, help="instead of the preset's")
    options = parser.parse_args()

    runs = Runs(options.data, options.out, tuple(options.seeds))
    if options.study in LOGS:
        scores(runs, options.study, options.preset, options.epochs)
    else:
        STUDIES[options.study](runs, options.epochs)


if __name__ == "__main__":
    main()

"""The studies behind docs/benchmarks/accuracy.md.

    python -m benchmarks.accuracy.run DATA STUDY --out results/accuracy

DATA holds the public logs, laid out as in runs.py. A study is a log's name, for its test scores beside the
baselines'; one of paper, scales, cost, tree and cold; or, with --logs, one of together, fallbacks, refit,
interests, replay and trending. Finished runs are kept in --out and not repeated.
"""

import argparse
from pathlib import Path
from statistics import mean

from benchmarks.accuracy.blend_studies import fallbacks, interests, refit
from benchmarks.accuracy.cold_items import cold
from benchmarks.accuracy.hierarchy import cost, paper, scales, tree
from benchmarks.accuracy.http_replay import replay, trending
from benchmarks.accuracy.runs import LOGS, Runs, print_table, record_of
from benchmarks.accuracy.together import together
from benchmarks.machine import print_machine

STUDIES = {study.__name__: study for study in (paper, scales, cost, tree, cold)}
LOG_STUDIES = {study.__name__: study for study in (together, fallbacks, refit, interests, replay, trending)}


def scores(runs, name, preset, epochs):
    versions, rows = runs.versions(name, preset, preset=preset, epochs=epochs), []
    for seed, version in zip(runs.seeds, versions, strict=True):
        metrics, training = (record_of(version)[part] for part in ("metrics", "training"))
        ndcg, best = (
            {each: found["ndcg"] for each, found in metrics["results"].items()},
            metrics["best_baseline"],
        )
        rows.append([
            seed,
            metrics["results"]["dht4rec"]["hit_rate"],
            ndcg["dht4rec"],
            ndcg["network"],
            ndcg[best],
            best,
            "{:+.4f} to {:+.4f}".format(*metrics["lead_interval"]),
            f"{training['best_epoch']} of {len(training['curve'])}",
            round(training["curve"][-1]["cpu_seconds"]),
            (version.parent / "peak-mb").read_text(),
        ])  # fmt: skip
        print(
            f"Seed {seed} serves {metrics['serves'] or 'the blend'}, whose signals count: {metrics['signals']}"
        )
        for group in metrics["by_novelty"]:
            found = ", ".join(f"{each} {group['scores'][each]:.4f}" for each in ("dht4rec", "network", best))
            print(f"  {group['size']} cases with {group['name']} targets: {found}")
        curve = (
            f"{point['cpu_seconds']:.0f} s {point['validation_ndcg']:.4f}" for point in training["curve"]
        )
        print(f"  The network's validation NDCG@10 by CPU time: {', '.join(curve)}")
    rows.append(["mean", *(mean(row[column] for row in rows) for column in range(1, 5)), *[""] * 5])
    figures = ["HR@10", "NDCG@10", "network alone", "best baseline", "which", "lead (95%)"]
    print_table([f"{name}, {preset}: seed", *figures, "epoch", "epochs' CPU s", "peak MB"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("study", choices=[*LOGS, *STUDIES, *LOG_STUDIES])
    parser.add_argument("--logs", nargs="+", choices=LOGS, default=["retail"])
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--preset", choices=["fast", "accurate"], default="fast")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--epochs", type=int, help="instead of the preset's")
    options = parser.parse_args()
    print_machine()

    runs = Runs(options.data, options.out, tuple(options.seeds))
    if options.study in LOGS:
        scores(runs, options.study, options.preset, options.epochs)
    elif options.study in LOG_STUDIES:
        for name in options.logs:
            LOG_STUDIES[options.study](runs, name)
    else:
        STUDIES[options.study](runs, options.epochs)


if __name__ == "__main__":
    main()

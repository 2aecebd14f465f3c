"""Compare dht4rec with RecTools' models: rewrite the table and the chart of docs/benchmarks/peers.md.

    python -m benchmarks.peers.run DATA --ours results/accuracy --out results/peers

DATA holds the public logs, laid out as in benchmarks/accuracy/runs.py. Our own models are trained into --ours,
unless they are there. Every trial of a peer is kept in --out, so a run can be stopped and taken up again.
"""

import argparse
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from benchmarks.accuracy.runs import Runs, record_of
from benchmarks.machine import print_machine
from benchmarks.peers.chart import draw
from benchmarks.peers.contest import Contest, Score
from benchmarks.peers.search import best_of

DOCS = Path(__file__).parents[2] / "docs"
PAGE, CHART = DOCS / "benchmarks/peers.md", DOCS / "images/peers.svg"
PEERS = ("EASE", "ALS", "item-kNN", "SASRec")
LEAST_SECONDS = {"retail": 180, "tmall": 150, "deskdrop": 120, "beauty": 200, "ml-100k": 80}
"""Each peer gets this much CPU time, or as much as our own training took if that is more."""
LEAST_SECONDS_OF_PEER = {("beauty", "SASRec"): 500}
"""A full softmax over Beauty's 12,000 items needs longer."""


def prepare_environment(folder: Path) -> Path:
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    requirements = Path(__file__).parent / "worker" / "requirements.txt"
    subprocess.run([python, "-m", "pip", "install", "-q", "-r", requirements], check=True)
    return python


def compare(runs: Runs, name: str, out: Path, python: Path) -> tuple[dict[str, Score], dict[str, str]]:
    """Return each model's test score on one log, and the facts that go below them in the table."""
    version = runs.version(name)
    metrics = record_of(version)["metrics"]
    our_seconds = float((version.parent / "cpu-seconds").read_text())

    def recorded(model: str) -> Score:
        return Score(metrics["results"][model]["ndcg"], *metrics["intervals"][model]["ndcg"])

    scores = {"dht4rec": recorded("dht4rec"), "its network alone": recorded("network")}
    peer_seconds = []
    with closing(Contest(runs.split(name), out / name, python)) as contest:
        terms = len(contest.histories["test"].cases), not contest.repeats
        if terms != (metrics["cases"], metrics["exclude_seen"]):
            sys.exit(f"{version} was tested on other cases, or with another rule on repeats. Train it again.")
        for peer in PEERS:
            least_seconds = LEAST_SECONDS_OF_PEER.get((name, peer), LEAST_SECONDS[name])
            trials = contest.search(peer, max(our_seconds, least_seconds))
            scores[peer] = contest.test(peer, trials)
            peer_seconds.append(sum(trial.cpu_seconds for trial in trials))
            print(f"{name}, {peer}: {len(trials)} trials in {peer_seconds[-1]:.0f} s. {best_of(trials)}")
    scores["best simple baseline"] = recorded(metrics["best_baseline"])
    return scores, {
        "targets unseen in training": f"{metrics['cold_targets'] / metrics['targets']:.0%}",
        "our CPU seconds": f"{our_seconds:.0f}",
        "a peer's CPU seconds": f"{min(peer_seconds):.0f} to {max(peer_seconds):.0f}",
    }


def table_column(scores: dict[str, Score], facts: dict[str, str]) -> dict[str, str]:
    best = max(scores.values())
    return {
        model: ("**{:.4f}**" if score is best else "{:.4f}").format(score.ndcg)
        for model, score in scores.items()
    } | facts


def table_of(columns: dict[str, dict[str, str]]) -> str:
    labels = next(iter(columns.values()))
    rows = [[label, *(column[label] for column in columns.values())] for label in labels]
    header = ["NDCG@10", *(f"`{name}`" for name in columns)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--ours", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--logs", nargs="+", choices=LEAST_SECONDS, default=list(LEAST_SECONDS))
    parser.add_argument("--venv", type=Path, default=Path.home() / ".cache" / "dht4rec" / "peers-venv")
    options = parser.parse_args()
    print_machine()

    python, runs = prepare_environment(options.venv), Runs(options.data, options.ours, seeds=(0,))
    results = {name: compare(runs, name, options.out, python) for name in options.logs}
    table = table_of({name: table_column(*result) for name, result in results.items()})
    print(f"\n{table}")
    PAGE.write_text(re.sub(r"(?m)(^\|.*\n)+", table, PAGE.read_text("utf-8"), count=1), "utf-8")
    CHART.write_text(draw({name: scores for name, (scores, _) in results.items()}, PEERS), "utf-8")


if __name__ == "__main__":
    main()

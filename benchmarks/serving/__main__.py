"""The serving benchmark. It needs Linux, two cores, wrk and redis-server, and prints Markdown.

    pip install -r benchmarks/serving/requirements.txt
    python -m benchmarks.serving --events ml-100k/u.data [MEASUREMENT...]

Without --model it first trains one of window 50, width 64 and 4 scales for an epoch: more training would not
change a time. With no measurement named, it takes all but release and litserve-settings, and promotion only if
it has a --large-model, which benchmarks/large_model.py makes. release compares with a checkout of an earlier
release, and with LitServe if --litserve-python is given.
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmarks.machine import print_machine
from benchmarks.serving import comparison, release, scaling
from benchmarks.serving.rig import CLIENT_CORE

MEASUREMENTS = {
    "peers": comparison.compare,
    "histories": scaling.long_histories,
    "users": scaling.many_users,
    "worker": scaling.worker_cost,
    "promotion": scaling.large_promotion,
    "release": release.compare,
    "litserve-settings": comparison.tune_litserve,
}


def train_reference_model(events, models):
    from dht4rec.data import read_events
    from dht4rec.training import train

    shape = {"window": 50, "width": 64, "scales": 4}
    train(read_events(events), out=models, epochs=1, config={"model": shape}, quiet=True)
    return models


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measurements", nargs="*", metavar="MEASUREMENT", help=", ".join(MEASUREMENTS))
    parser.add_argument("--events", type=Path, required=True, help="the log whose users send the requests")
    parser.add_argument("--model", type=Path, help="a model trained on that log")
    parser.add_argument("--release", type=Path, help="a checkout of an earlier release")
    parser.add_argument("--release-model", type=Path, help="a model that it trained on that log")
    parser.add_argument("--large-model", type=Path)
    parser.add_argument("--litserve-python", help="if LitServe is in another environment")
    parser.add_argument("--seconds", type=int, default=1, help="of each run")
    parser.add_argument("--rounds", type=int, default=8, help="a figure is the median of so many runs")
    parser.add_argument("--worker-requests", type=int, default=60_000, help="enough to fill the cache")
    options = parser.parse_args()
    print_machine()
    names = options.measurements or list(MEASUREMENTS)[: 5 if options.large_model else 4]
    if unknown := set(names) - set(MEASUREMENTS):
        parser.error(f"there is no measurement {unknown.pop()}")
    if "promotion" in names and not options.large_model:
        parser.error("promotion needs --large-model")
    if "release" in names and not (options.release and options.release_model):
        parser.error("release needs --release and --release-model")

    with tempfile.TemporaryDirectory() as scratch:
        options.model = (
            options.model or train_reference_model(options.events, Path(scratch, "models"))
        ).resolve()
        os.sched_setaffinity(0, {CLIENT_CORE})
        for name in names:
            print(f"\n## {name}\n", flush=True)
            MEASUREMENTS[name](Path(scratch, name), options)


if __name__ == "__main__":
    main()

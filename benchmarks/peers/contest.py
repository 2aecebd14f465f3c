"""The peers on one log: hand them its split, tune them on validation, and score them with dht4rec's evaluator."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.peers.search import Settings, Trial, best_of, choices_of, next_settings
from dht4rec.training.config.presets import users_repeat
from dht4rec.training.counting.matrices import CaseHistories
from dht4rec.training.counting.popularity import PopularOrder, choose_horizon, recent_popularity
from dht4rec.training.dataset.sequences import Indices
from dht4rec.training.dataset.splits import Split
from dht4rec.training.evaluation.evaluate import affordable_cases
from dht4rec.training.metrics import NO_ITEM, Targets, intervals

K = 10
VALIDATION_CASES = 10_000
SPARSE_EVENTS_PER_ITEM = 30
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# Without this, glibc hands each step's logits back to the system, and a third of SASRec's time is page faults.
KEEP_MEMORY = dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), "2000000000")


class Score(NamedTuple):
    """NDCG@10 on the test cases, and its 95% interval."""

    ndcg: float
    low: float
    high: float


@dataclass
class Contest:
    split: Split
    folder: Path
    python: Path
    """The interpreter of RecTools' environment."""

    def __post_init__(self) -> None:
        split = self.split
        self.repeats = users_repeat(split.training_alone)
        self.histories = {
            "validation": CaseHistories(split.sequences, split.validation.sample(VALIDATION_CASES)),
            "test": CaseHistories(split.sequences, affordable_cases(split)),
        }
        self._known_items = np.flatnonzero(split.training.item_counts)
        self.folder.mkdir(parents=True, exist_ok=True)

    def close(self) -> None:
        if worker := vars(self).pop("_worker", None):
            worker.communicate()

    def search(self, peer: str, cpu_seconds: float) -> list[Trial]:
        """Try settings on validation until the peer has had this much time, counting earlier runs."""
        path, training = self.folder / f"{peer}.jsonl", self.split.training
        path.touch()
        trials = [Trial(**json.loads(line)) for line in path.read_text().splitlines()]
        is_sparse = len(training) < SPARSE_EVENTS_PER_ITEM * len(self._known_items)
        choices = choices_of(peer, has_times=training.has_times, repeats=self.repeats, is_sparse=is_sparse)
        targets = Targets.of(self.split.sequences, self.histories["validation"].cases)
        while sum(trial.cpu_seconds for trial in trials) < cpu_seconds:
            if not (settings := next_settings(peer, choices, trials)):
                break
            lists, seconds = self._lists(peer, settings, "validation")
            trials.append(trial := Trial(settings, targets.mean_ndcg(lists), seconds))
            with path.open("a") as file:
                print(json.dumps(trial._asdict()), file=file)
            if trial is best_of(trials):
                print(
                    f"{self.folder.name}, {peer}: validation {trial.ndcg:.4f} with {settings}",
                    file=sys.stderr,
                )
        return trials

    def test(self, peer: str, trials: list[Trial]) -> Score:
        best = best_of(trials)
        tested = self.folder / f"{peer}-trial-{trials.index(best)}.npy"
        if not tested.exists():
            np.save(tested, self._lists(peer, best.settings, "test")[0])
        cases = self.histories["test"].cases
        ndcg = Targets.of(self.split.sequences, cases).score(np.load(tested))["ndcg"]
        return Score(float(ndcg.mean()), *intervals(ndcg[:, None], cases.users)[0])

    def _lists(self, peer: str, settings: Settings, part: str) -> tuple[Indices, float]:
        """Return the peer's lists, with popular items where it has nothing to say, and its CPU time."""
        print(json.dumps([peer, settings, part, K]), file=self._worker.stdin, flush=True)
        if not (reply := self._worker.stdout.readline()):
            sys.exit("The peers' worker stopped. Its error is above.")
        listed, seconds = json.loads(reply)
        lists = np.append(self._known_items, NO_ITEM)[np.array(listed)]
        lists = np.take_along_axis(lists, np.argsort(lists == NO_ITEM, axis=1, kind="stable"), axis=1)
        return self._popular.fill(lists, self.histories[part].banned(not self.repeats)), seconds

    @cached_property
    def _popular(self) -> PopularOrder:
        horizon = choose_horizon(self.split, exclude_seen=not self.repeats)
        return PopularOrder(recent_popularity(self.split.training, horizon))

    @cached_property
    def _worker(self) -> "subprocess.Popen[str]":
        self._write_events()
        return subprocess.Popen(
            [self.python, "-m", "benchmarks.peers.worker", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | ONE_THREAD | KEEP_MEMORY,
        )

    def _write_events(self) -> None:
        """Write all that the peers may know. They number the items of the training events, and know no others."""
        sequences, training, arrays = self.split.sequences, self.split.training, {}

        def add(name: str, row_count: int, rows: Indices, items: Indices, times_ms: Indices) -> None:
            known = np.isin(items, self._known_items)
            rows, items, times_ms = rows[known], items[known], times_ms[known]
            row_ends = np.bincount(rows).cumsum()
            now_ms = times_ms.max() if name == "training" else times_ms[row_ends[rows] - 1]
            arrays[name] = np.stack([rows, np.searchsorted(self._known_items, items), now_ms - times_ms])
            arrays[f"{name}_shape"] = row_count, len(self._known_items)

        add("training", len(training.user_ids), training.users, training.items, training.timestamps_ms)
        for part, histories in self.histories.items():
            rows, at = histories.newest()
            add(part, len(histories.cases), rows, sequences.items[at], sequences.timestamps_ms[at])
            banned = histories.banned(not self.repeats)
            rows, items = np.zeros((2, 0), np.int64) if banned is None else banned.nonzero()
            add(f"{part}_banned", len(histories.cases), rows, items, np.zeros_like(items))
        np.savez(self.folder / "events.npz", **arrays)

"""Answer each line of JSON, which names a peer, its settings and a part of the split, with that part's lists.

The worker is given training events and histories, and never a case's targets.
"""

import json
import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import torch

from benchmarks.peers.worker import matrix_models, sasrec
from benchmarks.peers.worker.events import Events

NO_ITEM = -1
CASES_AT_ONCE = 512


def best_items(score, histories, banned, k):
    """Each case's k best items. Places stay empty where the peer knows nothing of the history or the item."""
    lists = []
    for start in range(0, histories.shape[0], CASES_AT_ONCE):
        cases = slice(start, start + CASES_AT_ONCE)
        scores = score(cases)
        scores[banned[cases].nonzero()] = -np.inf
        top, items = (each.numpy() for each in torch.from_numpy(scores).topk(k))
        known = np.isfinite(top) & (top != 0) & (histories.lengths[cases, None] > 0)
        lists += np.where(known, items, NO_ITEM).tolist()
    return lists


def main():
    # Whatever a library prints must not end up among the replies.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    folder = Path(sys.argv[1])
    arrays = np.load(folder / "events.npz")
    events = {
        part: Events(*arrays[part], tuple(arrays[f"{part}_shape"]))
        for part in ("training", "validation", "test", "validation_banned", "test_banned")
    }
    banned = {part: events[f"{part}_banned"].matrix("binary", None) for part in ("validation", "test")}
    for line in sys.stdin:
        peer, settings, part, k = json.loads(line)
        started = time.process_time()
        if peer == "SASRec":
            score = sasrec.scorer(folder / "epochs", events["training"], events[part], settings)
        else:
            score = matrix_models.scorer(peer, events["training"], events[part], settings)
        lists = best_items(score, events[part], banned[part], k)
        print(json.dumps([lists, time.process_time() - started]), file=replies, flush=True)


if __name__ == "__main__":
    main()

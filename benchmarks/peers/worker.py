"""Train RecTools' models, in RecTools' own environment. run.py starts this, and does all the scoring.

They talk in lines of JSON. For each job, the worker sends validation lists as it goes and is told whether
they are the best so far. It ends with the test lists of the best. It never sees a test item.
"""

import json
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
import torch
from implicit import nearest_neighbours
from implicit.bpr import BayesianPersonalizedRanking
from pytorch_lightning import Trainer, seed_everything
from pytorch_lightning.callbacks import LambdaCallback
from rectools import models
from rectools.dataset import Dataset, Interactions

TRANSFORMERS = {"sasrec": models.SASRecModel, "bert4rec": models.BERT4RecModel, "hstu": models.HSTUModel}
WEIGHTINGS = {
    "cosine": nearest_neighbours.CosineRecommender,
    "tfidf": nearest_neighbours.TFIDFRecommender,
    "bm25": nearest_neighbours.BM25Recommender,
}
CHECKS = 30
"""Validation runs between epochs, at most this often in a run. Its time is not counted."""

Ask = Callable[[dict[str, Any]], Any]


class Data:
    def __init__(self, path: str) -> None:
        self.arrays = dict(np.load(path))
        self.training = Dataset.construct(self._frame("training"))

    def in_pieces(self, window: int) -> Dataset:
        """The training steps, with each window of a history posing as a user, so that none is cut off."""
        events = self._frame("training")
        piece = events.groupby("user_id").cumcount(ascending=False) // window
        return Dataset.construct(events.assign(user_id=events.groupby(["user_id", piece]).ngroup()))

    def _frame(self, name: str) -> pd.DataFrame:
        users, items, times = self.arrays[name]
        return pd.DataFrame(
            {"user_id": users, "item_id": items, "weight": 1.0, "datetime": pd.to_datetime(times, unit="ms")}
        )

    def lists(self, model: Any, part: str, time_column: str = "next") -> list[list[int]]:
        """Return the top 10 unseen items for each case of "validation" or "test"."""
        maps = self.training.user_id_map, self.training.item_id_map
        events = self._frame(f"{part}_histories")
        events = events[events["item_id"].isin(maps[1].external_ids)]
        users, context = self.arrays[f"{part}_users"], None
        if model.require_recommend_context:
            times = pd.to_datetime(self.arrays[f"{part}_{time_column}_ms"], unit="ms")
            context = pd.DataFrame({"user_id": users, "weight": 1.0, "datetime": times})
        dataset = Dataset(*maps, Interactions.from_raw(events, *maps))
        found = model.recommend(users, dataset, k=10, filter_viewed=True, context=context)
        by_user = found.sort_values("rank").groupby("user_id")["item_id"].agg(list)
        return [[int(item) for item in by_user.get(user, [])] for user in users]


def run_classic(job: dict[str, Any], data: Data, ask: Ask) -> Any:
    best, spent = None, 0.0
    for settings in job["candidates"]:
        if job["model"] == "bpr":
            bpr = BayesianPersonalizedRanking(**settings, random_state=job["seed"], num_threads=1)
            model = models.ImplicitBPRWrapperModel(bpr)
        else:
            knn = WEIGHTINGS[settings["weighting"]](K=settings["K"], num_threads=1)
            model = models.ImplicitItemKNNWrapperModel(knn)
        started = time.process_time()
        model.fit(data.training)
        spent += time.process_time() - started
        if ask({"settings": settings, "cpu_seconds": spent, "validation": data.lists(model, "validation")}):
            best = model
    return best


def run_transformer(job: dict[str, Any], data: Data, ask: Ask) -> Any:
    (settings,) = job["candidates"]
    best, spent = None, 0.0

    def check(trainer: Trainer, module: Any) -> None:
        nonlocal best, spent, started
        elapsed = time.process_time() - started
        if elapsed < job["cpu_seconds"] / CHECKS:
            return
        spent += elapsed
        model.is_fitted = True
        point = {"settings": settings, "epoch": trainer.current_epoch + 1, "cpu_seconds": spent}
        # Recommending draws random numbers, and when it happens depends on the clock.
        with torch.random.fork_rng():
            if ask(point | {"validation": data.lists(model, "validation")}):
                best = deepcopy(module.state_dict())
        module.train()
        trainer.should_stop = spent >= job["cpu_seconds"]
        started = time.process_time()

    def make_trainer() -> Trainer:
        return Trainer(
            accelerator="cpu",
            max_epochs=-1,
            callbacks=[LambdaCallback(on_train_epoch_end=check)],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )

    seed_everything(job["seed"], verbose=False)
    options = dict(settings)
    training = data.in_pieces(options["session_max_len"]) if options.pop("pieces", False) else data.training
    model = TRANSFORMERS[job["model"]](**options, get_trainer_func=make_trainer)
    started = time.process_time()
    model.fit(training)
    model.lightning_model.load_state_dict(best)
    return model


def main() -> None:
    # Whatever a library prints must not end up in the conversation.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    torch.set_num_threads(1)

    def ask(message: dict[str, Any]) -> Any:
        print(json.dumps(message), file=replies, flush=True)
        return json.loads(sys.stdin.readline())

    data = Data(sys.argv[1])
    job = json.loads(sys.stdin.readline())
    while job:
        model = (run_transformer if job["model"] in TRANSFORMERS else run_classic)(job, data, ask)
        tests = {"test": data.lists(model, "test")}
        if model.require_recommend_context:
            tests["test_without_request_time"] = data.lists(model, "test", "last")
        job = ask(tests)


if __name__ == "__main__":
    main()

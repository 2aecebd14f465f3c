"""EASE, ALS and item-kNN. RecTools fits them, and each case's history is then folded in as a new user."""

from functools import lru_cache, partial

import numpy as np
import pandas as pd
from implicit import nearest_neighbours
from implicit.cpu.als import AlternatingLeastSquares
from rectools import models
from rectools.dataset import Dataset, IdMap, Interactions
from scipy.linalg import lapack

SIMILARITIES = {
    "cosine": nearest_neighbours.CosineRecommender,
    "tfidf": nearest_neighbours.TFIDFRecommender,
    "bm25": nearest_neighbours.BM25Recommender,
    "bm25_mild": partial(nearest_neighbours.BM25Recommender, B=0.4),
    "bm25_full": partial(nearest_neighbours.BM25Recommender, K1=100, B=1),
}


class Float32Ease(models.EASEModel):
    """RecTools' weights by a Cholesky inverse in float32, so that the same time buys several times the fits."""

    def _fit(self, dataset):
        matrix = dataset.get_user_item_matrix(include_weights=True)
        gram = (matrix.T @ matrix).toarray(order="F")
        gram[np.diag_indices_from(gram)] += self.regularization
        factor, failed = lapack.spotrf(gram, overwrite_a=True)
        assert not failed, "The regularization is too small for float32."
        upper, _ = lapack.spotri(factor, overwrite_c=True)
        self.weight = np.add(upper, upper.T, order="C")
        self.weight /= -np.diag(upper)
        np.fill_diagonal(self.weight, 0)


def ease(dataset, regularization):
    weight = Float32Ease(regularization).fit(dataset).weight
    # RecTools multiplies by the transpose of the paper's weights, so both are offered.
    weights = {False: weight, True: np.ascontiguousarray(weight.T)}

    def score(histories, transposed, diagonal):
        related = histories @ weights[transposed]
        # Without a diagonal, no item would count in favour of its own repeat.
        return related + diagonal * histories.toarray() if diagonal else related

    return score


def als(dataset, **settings):
    unfitted = AlternatingLeastSquares(**settings, iterations=10, num_threads=1, random_state=0)
    model = models.ImplicitALSWrapperModel(unfitted).fit(dataset).model
    return lambda histories: (
        model.recalculate_user(np.arange(histories.shape[0]), histories) @ model.item_factors.T
    )


def item_knn(dataset, similarity, neighbours):
    unfitted = SIMILARITIES[similarity](K=neighbours, num_threads=1)
    model = models.ImplicitItemKNNWrapperModel(unfitted).fit(dataset).model
    similarities = model.similarity.astype(np.float32)
    return lambda histories: (histories @ similarities).toarray()


MODELS = {"EASE": ease, "ALS": als, "item-kNN": item_knn}


@lru_cache(maxsize=3)
def _fitted(peer, training, counts, half_life_days, **settings):
    weights = training.matrix(counts, half_life_days).tocoo()
    # One scale for every weighting, so that a regularization keeps its meaning.
    weights.data /= np.sqrt(np.mean(weights.data**2))
    frame = pd.DataFrame(
        {"user_id": weights.row, "item_id": weights.col, "weight": weights.data, "datetime": pd.Timestamp(0)}
    )
    # RecTools sizes its matrix by the highest ids that it sees, and their events may have faded away.
    last_user, last_item = (size - 1 for size in training.shape)
    corner = {"user_id": [last_user], "item_id": [last_item], "weight": 1e-9, "datetime": pd.Timestamp(0)}
    frame = pd.concat([frame, pd.DataFrame(corner)], ignore_index=True)
    dataset = Dataset(*(IdMap(np.arange(size)) for size in training.shape), Interactions(frame))
    return MODELS[peer](dataset, **settings)


def scorer(peer, training, histories, settings):
    """Return a function that scores all items for a slice of the cases."""
    asking = {name.removeprefix("ask_"): value for name, value in settings.items() if name.startswith("ask_")}
    fitting = {name: value for name, value in settings.items() if not name.startswith("ask_")}
    score = _fitted(peer, training, **fitting)
    matrix = histories.matrix(
        *(asking.pop(name) for name in ("counts", "half_life_days", "half_life_events"))
    )
    return lambda cases: score(matrix[cases], **asking)

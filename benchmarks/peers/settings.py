"""The peers and their settings. Each peer lists one or more candidates, and validation picks among them."""

from itertools import product
from typing import Any

# SASRec and BERT4Rec have RecTools' defaults: width 256, 2 blocks, 4 heads, window 100, full softmax.
# HSTU has the MovieLens-1M settings of RecTools' HSTU tutorial.
_HSTU = {
    "session_max_len": 200,
    "n_factors": 50,
    "n_heads": 1,
    "n_blocks": 2,
    "dropout_rate": 0.2,
    "loss": "sampled_softmax",
    "n_negatives": 128,
    "lightning_module_kwargs": {"logits_t": 0.05},
}

# The published settings are meant for a GPU and get only a few dozen updates in minutes of CPU time.
# So that the budget does not decide the comparison, each Transformer also runs in a form that learns faster.
# RecTools trains only on each user's last window, so this form also cuts histories into windows ("pieces").
_FOR_CPU = {
    "pieces": True,
    "session_max_len": 50,
    "dropout_rate": 0.4,
    "n_factors": 64,
    "n_heads": 2,
    "loss": "softmax",
    "batch_size": 32,
    "lr": 0.004,
}

PEERS: dict[str, tuple[str, list[dict[str, Any]]]] = {
    "item_knn": (
        "item_knn",
        [
            {"weighting": weighting, "K": neighbours}
            for weighting, neighbours in product(("cosine", "tfidf", "bm25"), (10, 20, 50, 100, 200, 400))
        ],
    ),
    "bpr": (
        "bpr",
        [
            {"factors": factors, "regularization": regularization, "iterations": iterations}
            for factors, regularization, iterations in product((32, 100), (0.01, 0.03), (100, 300))
        ],
    ),
    "sasrec_cpu": ("sasrec", [_FOR_CPU]),
    "hstu_cpu": ("hstu", [_HSTU | _FOR_CPU]),
    "bert4rec_cpu": ("bert4rec", [_FOR_CPU | {"mask_prob": 0.3, "dropout_rate": 0.1}]),
    "sasrec": ("sasrec", [{}]),
    "hstu": ("hstu", [_HSTU]),
    "bert4rec": ("bert4rec", [{}]),
}
"""For each peer, its model and its candidate settings."""

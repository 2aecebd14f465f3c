"""The items' vectors while they are trained: one part from the id, and one from what describes the item."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dht4rec.model.catalogue.content import MAX_ATTRIBUTE_TOKENS, ContentTables
from dht4rec.training.counting.item_tokens import ItemTokens, places_in_runs
from dht4rec.training.dataset.sequences import Indices, Mask, places_among

MAX_VOCABULARY = 50_000


class ItemEmbedding(nn.Module):
    tokens_NT: Tensor
    shares_NT: Tensor

    def __init__(
        self, items: ItemTokens, tokens: Sequence[str], width: int, id_dropout: float, sparse: bool
    ) -> None:
        super().__init__()
        self.tokens, self.id_dropout = tokens, id_dropout
        # The last column is the item's bias.
        self.ids = nn.Embedding.from_pretrained(
            torch.zeros(items.item_count, width + 1), freeze=False, sparse=sparse
        )
        if not tokens:
            return
        self.content = nn.Parameter(0.01 * torch.randn(len(tokens), width))
        self.content_bias = nn.Parameter(torch.zeros(1))
        padded, used = _known_tokens(items, tokens)
        shares = used / np.sqrt(np.maximum(used.sum(axis=1, keepdims=True), 1))
        self.register_buffer("tokens_NT", torch.from_numpy(padded), persistent=False)
        self.register_buffer("shares_NT", torch.from_numpy(shares).float(), persistent=False)

    def forward(self, items_N: Tensor) -> tuple[Tensor, Tensor]:
        """Return the items' vectors and biases."""
        rows = self.ids(items_N)
        vectors_NW, biases_N = rows[:, :-1], rows[:, -1]
        if not self.tokens:
            return vectors_NW.contiguous(), biases_N
        shares_NT = self.shares_NT[items_N]
        if self.training:
            # Hiding some ids teaches the content to stand alone, as it must for a new item.
            hidden_N = (torch.rand_like(biases_N) < self.id_dropout) & (shares_NT[:, 0] > 0)
            vectors_NW = vectors_NW * ~hidden_N[:, None]
            biases_N = torch.where(hidden_N, self.content_bias, biases_N)
        content_NW = F.embedding_bag(
            self.tokens_NT[items_N], self.content, mode="sum", per_sample_weights=shares_NT
        )
        return vectors_NW + content_NW, biases_N

    @torch.no_grad()
    def everything(self) -> tuple[Tensor, Tensor]:
        vectors_and_biases: tuple[Tensor, Tensor] = self(
            torch.arange(len(self.ids.weight), device=self.ids.weight.device)
        )
        return vectors_and_biases

    def content_tables(self) -> ContentTables | None:
        if not self.tokens:
            return None
        return ContentTables(self.tokens, self.content.detach().cpu().numpy(), self.content_bias.item())


def _known_tokens(items: ItemTokens, tokens: Sequence[str]) -> tuple[Indices, Mask]:
    """Return each item's places in `tokens`, padded to the most that any has, and which are not padding."""
    places = places_among(items.names, tokens)[items.codes]
    kept = places < len(tokens)
    attributes = np.flatnonzero(kept & items.are("attribute")[items.codes])
    kept[attributes] = places_in_runs(items.rows[attributes]) < MAX_ATTRIBUTE_TOKENS
    counts = np.bincount(items.rows[kept], minlength=items.item_count)
    used = np.arange(max(counts.max(), 1)) < counts[:, None]
    padded = np.zeros(used.shape, dtype=np.int64)
    padded[used] = places[kept]
    return padded, used

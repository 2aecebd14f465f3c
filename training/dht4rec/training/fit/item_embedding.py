"""The items' vectors while they are trained: one part from the id, and one from what describes the item."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dht4rec.model.catalogue.content import (
    MAX_ATTRIBUTE_TOKENS,
    ContentTables,
    attribute_tokens,
    content_tokens,
    item_tokens,
)
from dht4rec.model.catalogue.item import Item

MAX_VOCABULARY = 50_000


def choose_tokens(items: Sequence[Item]) -> list[str]:
    """The commonest tokens. One that a single item has would only repeat that item's id."""
    counts = Counter(token for item in items for token in item_tokens(item))
    return [token for token, count in counts.most_common(MAX_VOCABULARY) if count > 1]


class ItemEmbedding(nn.Module):
    tokens_NT: Tensor
    shares_NT: Tensor

    def __init__(
        self, items: Sequence[Item], tokens: Sequence[str], width: int, id_dropout: float, sparse: bool
    ) -> None:
        super().__init__()
        self.tokens, self.id_dropout = tokens, id_dropout
        # The last column is the item's bias.
        self.ids = nn.Embedding.from_pretrained(
            torch.zeros(len(items), width + 1), freeze=False, sparse=sparse
        )
        if not tokens:
            return
        self.content = nn.Parameter(0.01 * torch.randn(len(tokens), width))
        self.content_bias = nn.Parameter(torch.zeros(1))
        rows = {token: row for row, token in enumerate(tokens)}
        known = [
            [rows[token] for token in content_tokens(item.title, item.categories) if token in rows]
            + [rows[token] for token in attribute_tokens(item) if token in rows][:MAX_ATTRIBUTE_TOKENS]
            for item in items
        ]
        counts = np.array([len(item_rows) for item_rows in known])
        used = np.arange(max(counts.max(), 1)) < counts[:, None]
        padded = np.zeros(used.shape, dtype=np.int64)
        padded[used] = [row for item_rows in known for row in item_rows]
        shares = used / np.sqrt(np.maximum(counts, 1))[:, None]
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

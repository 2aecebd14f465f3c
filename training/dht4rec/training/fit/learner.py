"""Everything that is trained, as one module whose forward pass is a batch's loss."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from dht4rec.model.catalogue.item import Item
from dht4rec.model.hardware.gpus import has_native_bfloat16
from dht4rec.model.network.dht4rec import Network
from dht4rec.training.config.recipe import SPARSE_FROM_ITEMS, Recipe
from dht4rec.training.counting.item_tokens import ItemTokens
from dht4rec.training.dataset.sequences import Sequences, places_among
from dht4rec.training.fit.examples import Batch
from dht4rec.training.fit.item_embedding import MAX_VOCABULARY, ItemEmbedding
from dht4rec.training.fit.loss import softmax_loss
from dht4rec.training.fit.starting_vectors import starting_vectors


class Learner(nn.Module):
    frequency_N: Tensor

    def __init__(
        self,
        sequences: Sequences,
        items: Sequence[Item],
        recipe: Recipe,
        device: torch.device,
        tokens: Sequence[str] | None = None,
    ) -> None:
        super().__init__()
        self.sequences, self.items, self.recipe, self.device = sequences, items, recipe, device
        width = recipe.model.width
        self.item_tokens = ItemTokens(items)
        if tokens is None:
            tokens = self.item_tokens.commonest(MAX_VOCABULARY) if recipe.item_content else []
        sparse = recipe.negatives > 0 and len(items) >= SPARSE_FROM_ITEMS and device.type == "cpu"
        self.network = Network(recipe.model)
        self.table = ItemEmbedding(self.item_tokens, tokens, width, recipe.id_dropout, sparse)
        users = torch.zeros(len(sequences.user_ids), width) if recipe.model.user_vectors else None
        self.users = None if users is None else nn.Parameter(users)
        frequency = torch.from_numpy(sequences.item_counts / len(sequences)).float()
        self.register_buffer("frequency_N", frequency, persistent=False)
        self.to(device)

    @torch.no_grad()
    def start_from_counts(self, random: np.random.Generator, deadline: float = math.inf) -> None:
        recipe = self.recipe
        vectors = starting_vectors(
            self.sequences, recipe.model.width, recipe.count_smoothing, random, deadline
        )
        self.table.ids.weight[:, :-1] = recipe.init_scale * torch.from_numpy(vectors)
        log_frequency = self.frequency_N.log()
        self.table.ids.weight[:, -1] = (log_frequency - log_frequency.mean()) / 2

    @torch.no_grad()
    def start_from(self, trained: "Learner") -> None:
        """Take over what was learned on earlier events. New items start rare and unplaced."""
        state, own = trained.state_dict(), self.state_dict()
        items, learned_items = own["table.ids.weight"], state.pop("table.ids.weight")
        items[:, :-1].normal_(std=0.01)
        items[:, -1] = learned_items[:, -1].median()
        _copy_rows(learned_items, trained.sequences.item_ids, items, self.sequences.item_ids)
        if self.users is not None:
            _copy_rows(state.pop("users"), trained.sequences.user_ids, own["users"], self.sequences.user_ids)
        self.load_state_dict(own | state)

    def forward(self, batch: Batch) -> Tensor:
        candidates_N, log_chance_N = self._candidates(batch)
        vectors_NW, biases_N = self.table(candidates_N)

        def column(items: Tensor) -> Tensor:
            return items if log_chance_N is None else torch.searchsorted(candidates_N, items)

        vectors_BLW = F.embedding(column(batch.items_BL), vectors_NW)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=has_native_bfloat16(self.device)):
            if self.recipe.model.causal:
                interest_BQW = self.network.every_interest(vectors_BLW, batch.gaps_BL)
            else:
                interest_BQW = self.network(vectors_BLW, batch.gaps_BL)[0][:, None]
        if self.users is not None:
            interest_BQW = interest_BQW + F.embedding(batch.users_B, self.users)[:, None]

        seen_from_BN = None
        if batch.seen.numel():
            rows, items, queries = batch.seen
            columns = column(items).clamp(max=len(candidates_N) - 1)
            listed = candidates_N[columns] == items
            seen_from_BN = rows.new_full((len(interest_BQW), len(candidates_N)), 2**15 - 1, dtype=torch.int16)
            places = (rows * len(candidates_N) + columns)[listed]
            seen_from_BN.view(-1).scatter_reduce_(0, places, queries[listed].short(), "amin")
        targets_BQK = column(batch.targets_BQK)
        total = softmax_loss(
            interest_BQW.float(),
            vectors_NW,
            biases_N,
            targets_BQK,
            batch.weights_BQK,
            seen_from_BN,
            log_chance_N,
        )
        return total / batch.weights_BQK.any(2).sum()

    def _candidates(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """All items; or the batch's own and some uniform draws, with each one's log chance of being there."""
        count, draws = len(self.items), self.recipe.negatives
        if not draws:
            return torch.arange(count, device=self.device), None
        drawn = torch.randint(count, (draws,), device=self.device)
        candidates_N = torch.cat([batch.items_BL.flatten(), batch.targets_BQK.flatten(), drawn]).unique()
        events = batch.items_BL.numel() + len(batch.items_BL) * self.recipe.targets
        expected_N = events * self.frequency_N[candidates_N] + draws / count
        return candidates_N, torch.log(-torch.expm1(-expected_N))


def _copy_rows(source: Tensor, source_ids: Sequence[str], target: Tensor, target_ids: Sequence[str]) -> None:
    """The target may lack some ids: their events were undone since, or are a crawler's older ones."""
    places = torch.from_numpy(places_among(source_ids, target_ids)).to(target.device)
    kept = places < len(target_ids)
    target[places[kept]] = source[kept]

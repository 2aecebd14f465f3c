"""What the columns with usual names hold in a log's first rows. It is read only where names leave a doubt."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from dht4rec.data.columns.names import TIERS, fits, usual_names
from dht4rec.data.parsing.shapes import NULLS
from dht4rec.data.table import Table, slot

_ROWS = 50_000


@dataclass
class Profile:
    table: Table

    def __getitem__(self, position: int) -> pl.Series:
        texts = self._named if slot(position) in self._named.columns else self._read([position])
        return texts[slot(position)]

    def filled(self, position: int, beside: int | None = None) -> float:
        """Return the share of the rows that have a value, of all or of those with one in the column `beside`."""
        texts = self[position] if beside is None else self[position].filter(self[beside].is_not_null())
        return texts.count() / max(1, len(texts))

    def varies(self, position: int, within: int, *, gaps_count: bool) -> bool:
        """Tell whether the rows that agree in the column `within` agree here little more than by chance."""
        pairs = pl.DataFrame({"key": self[within], "text": self[position]})
        pairs = pairs.drop_nulls("key" if gaps_count else None)
        repeats = pairs.height - pairs["key"].n_unique()
        usual = pairs.drop_nulls().group_by(pl.all()).len().group_by("key").agg(pl.max("len") - 1)
        by_chance = float((pairs["text"].value_counts(normalize=True)["proportion"] ** 2).sum())
        # An item that was renamed agrees with itself only half the time, but far more than by chance.
        least = min(0.9, 0.6 + by_chance / 2, 0.2 + 2 * by_chance)
        return repeats >= 8 and int(usual["len"].sum()) / repeats < least

    @cached_property
    def _named(self) -> pl.DataFrame:
        names = enumerate(usual_names(tuple(self.table.columns)))
        return self._read([at for at, name in names if not at or any(fits(role, name) for role in TIERS)])

    def _read(self, positions: list[int]) -> pl.DataFrame:
        texts = pl.all().str.strip_chars()
        rows = self.table.first_rows(positions, _ROWS)
        return rows.select(pl.when(~texts.is_in([*NULLS, "NA", "N/A", "n/a", "None"])).then(texts))

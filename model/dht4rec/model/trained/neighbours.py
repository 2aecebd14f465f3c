"""For each item, the few others that go with it most, as counted at training."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Arrays, Rows

RELATIONS = ("follows", "precedes", "shares_visit", "shares_user")
"""What a neighbour does with respect to its item."""


class Links(NamedTuple):
    """The neighbours of some items, one item's after another's."""

    owners: Rows
    """Which of the items, by position."""
    rows: Rows
    entries: Rows
    """Where in the table's `strengths`."""


@dataclass(frozen=True, eq=False)
class LinkTable:
    """Row r's neighbours are the entries from offsets[r] up to offsets[r + 1]. Entry 0 stands for no link."""

    name: ClassVar[str]
    offsets: Rows
    rows: NDArray[np.int32]
    strengths: NDArray[np.float32]

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["offsets"], arrays["rows"], arrays["strengths"])

    def to_arrays(self) -> Arrays:
        return {"offsets": self.offsets, "rows": self.rows, "strengths": self.strengths}

    def links(self, rows: Rows) -> Links:
        """An item that came after training has none."""
        ends = self.offsets.take(rows + 1, mode="clip")
        lengths = ends - self.offsets.take(rows, mode="clip")
        owners = np.arange(len(rows)).repeat(lengths)
        entries = (ends - lengths.cumsum()).repeat(lengths)
        entries += np.arange(len(entries))
        return Links(owners, self.rows.take(entries).astype(np.int64), entries)


class NeighbourTable(LinkTable):
    """The blend's table. An entry has a strength for each of the RELATIONS, about 1 for a usual link."""

    name: ClassVar[str] = "neighbours"


class BasketTable(LinkTable):
    """The table of the kind `together`. An entry has one strength, from the baskets or visits with both items."""

    name: ClassVar[str] = "baskets"

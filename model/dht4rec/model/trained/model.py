"""A trained model apart from its network. Training makes it, export saves it, and a Recommender serves it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self, TypeVar

from dht4rec.model.artifacts.manifest import Manifest, read_arrays, write_arrays
from dht4rec.model.catalogue.attributes import AttributeTable
from dht4rec.model.catalogue.content import ContentTables
from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.catalogue.string_table import Arrays
from dht4rec.model.errors import ModelError, reading
from dht4rec.model.events.roles import NO_ROLES, EventRoles
from dht4rec.model.network.config import ModelConfig
from dht4rec.model.trained.blend import Blend
from dht4rec.model.trained.item_statistics import ItemStatistics
from dht4rec.model.trained.item_terms import ItemTerms
from dht4rec.model.trained.neighbours import BasketTable, NeighbourTable
from dht4rec.model.trained.repeat_term import RepeatTerm
from dht4rec.model.trained.user_vectors import UserVectors
from dht4rec.model.trained.usual_role import UsualRole


class TrainedPart(Protocol):
    """Something that a model may have learned. It saves and loads itself, as arrays."""

    name: ClassVar[str]
    """Its entry in the manifest, and the prefix of its files. Stored models depend on it."""

    def to_arrays(self) -> Arrays: ...

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self: ...


PART_TYPES: tuple[type[TrainedPart], ...] = (
    AttributeTable,
    BasketTable,
    Blend,
    ContentTables,
    ItemStatistics,
    ItemTerms,
    NeighbourTable,
    RepeatTerm,
    UserVectors,
    UsualRole,
)
_Part = TypeVar("_Part", bound=TrainedPart)


@dataclass(frozen=True, eq=False)
class TrainedModel:
    config: ModelConfig
    table: ItemTable
    trained_parts: Sequence[TrainedPart] = ()
    exclude_seen: bool = True
    event_types: tuple[str, ...] | None = None
    """The types of event that the model reads. None means all."""
    event_roles: EventRoles = NO_ROLES

    def __post_init__(self) -> None:
        if (width := self.table.vectors.shape[1]) != self.config.width:
            raise ModelError(
                f"The model's vectors have the width {width}, where {self.config.width} is needed."
            )

    @classmethod
    def load(cls, folder: Path, manifest: Manifest) -> Self:
        types = {part_type.name: part_type for part_type in PART_TYPES}
        if unknown := ", ".join(name for name in manifest.trained_parts if name not in types):
            raise ModelError(
                f"{folder} has a trained part that this release does not know: {unknown}. "
                "Upgrade dht4rec, or promote an older version."
            )
        with reading(folder):
            arrays = read_arrays(folder, manifest)
            loaded = [types[name].from_arrays(_under(f"{name}.", arrays)) for name in manifest.trained_parts]
            roles = EventRoles(manifest.event_roles)
            return cls(
                manifest.config, ItemTable(arrays), loaded, manifest.exclude_seen, manifest.event_types, roles
            )

    def save(self, folder: Path) -> None:
        arrays = dict(self.table.arrays)
        for part in self.trained_parts:
            arrays |= {f"{part.name}.{name}": array for name, array in part.to_arrays().items()}
        write_arrays(folder, arrays)

    def part(self, part_type: type[_Part]) -> _Part | None:
        part: _Part | None = self._parts_by_name.get(part_type.name)
        return part

    def required(self, part_type: type[_Part]) -> _Part:
        """Return a part that the caller cannot do without."""
        part: _Part | None = self._parts_by_name.get(part_type.name)
        if part is None:
            raise ModelError(f"The model lacks its {part_type.name}. Train a new version.")
        return part

    @cached_property
    def applied_roles(self) -> EventRoles:
        """The roles as histories are read: a type outside `event_types` only marks its item as seen."""
        return self.event_roles.reading_only(self.event_types)

    @cached_property
    def _parts_by_name(self) -> dict[str, Any]:
        return {part.name: part for part in self.trained_parts}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

"""How a model is trained, and how a `--config` file changes that. `presets` fits a recipe to a log."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from dht4rec.model.errors import InputError
from dht4rec.model.network.config import ModelConfig

SPARSE_FROM_ITEMS = 50_000
"""From here up, updating every item's row in every step would cost a CPU more than the step itself."""

_RETIRED = ("follow_trend", "repeat_term")
"""Configs for release 0.1.0 may set these. They are accepted, and have no effect."""

Overrides = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Recipe:
    model: ModelConfig = field(default_factory=ModelConfig)
    exclude_seen: bool = True
    epochs: int = 30
    patience: int = 3
    """Stop after this many epochs without a better validation score."""
    learning_rate: float = 0.004
    weight_decay: float = 0.1
    batch_events: int = 2048
    """Positions scored in one step. In the paper's form, each is a window of its own."""
    shortest_prefix: int = 1
    targets: int = 2
    """How many of the following events each position learns to predict."""
    target_decay: float = 0.3
    """The weight of a target, relative to one an event (or a visit) nearer."""
    by_visit: bool = False
    """Predict the events of the next timestamp, such as a whole basket, instead of the next row."""
    shuffle_ties: bool = True
    mask_seen: bool = True
    """If seen items are never recommended, leave them out of the training softmax too."""
    negatives: int = 0
    """Items drawn at random for a sampled softmax, beside the batch's own. With 0, all items are scored."""
    gap_dropout: float = 0.05
    item_content: bool = True
    id_dropout: float = 0.1
    count_smoothing: int = 3
    """How often the starting vectors are averaged over the co-occurrence graph. With 0 they are random."""
    init_scale: float = 0.05
    averaging: float = 0.15
    """The weights are averaged over about this share of the steps so far."""
    recency: float = 0.0
    """The newest event weighs e^recency times as much as the oldest."""
    blend: bool = True
    """Rank with a learned blend of the network and counts, and not by the network alone."""

    def __post_init__(self) -> None:
        for name in (
            "epochs",
            "patience",
            "learning_rate",
            "batch_events",
            "shortest_prefix",
            "targets",
            "init_scale",
        ):
            self._require(name, getattr(self, name) > 0, "above 0")
        for name in ("weight_decay", "negatives", "count_smoothing", "recency"):
            self._require(name, getattr(self, name) >= 0, "0 or more")
        for name in ("target_decay", "gap_dropout", "id_dropout", "averaging"):
            self._require(name, 0 <= getattr(self, name) <= 1, "from 0 to 1")

    def _require(self, name: str, holds: bool, bound: str) -> None:
        if not holds:
            raise InputError(f"The training setting {name} must be {bound}, not {getattr(self, name)}.")

    def overridden(self, overrides: Overrides) -> "Recipe":
        model = replace(self.model, **overrides.get("model", {}))
        return replace(self, model=model, **overrides.get("training", {}))


def read_overrides(config: str | Path | Mapping[str, Any] | None) -> Overrides:
    """Read a config's [model] and [training] tables, refusing unknown keys and values of the wrong type."""
    if isinstance(config, str | Path):
        try:
            config = tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the config {config}: {error}. Give a TOML file.") from error
    tables = {"model": ModelConfig, "training": Recipe}
    overrides: Overrides = {}
    for table, values in (config or {}).items():
        if table not in tables or not isinstance(values, Mapping):
            raise InputError(
                f"The config has {table!r} at its top. Put settings under [model] or [training]."
            )
        types = get_type_hints(tables[table])
        names = [
            setting.name for setting in fields(tables[table]) if setting.name not in ("model", "exclude_seen")
        ]
        overrides[table] = {}
        for name, value in values.items():
            if table == "training" and name in _RETIRED:
                continue
            if name not in names:
                raise InputError(
                    f"The config's [{table}] has no setting {name!r}. It has: {', '.join(names)}."
                )
            try:
                overrides[table][name] = TypeAdapter(types[name]).validate_python(value, strict=True)
            except ValidationError as error:
                raise InputError(f"The config's {name} is {value!r}. {error.errors()[0]['msg']}.") from None
    return overrides

"""What an evaluation found, in figures and in the words that the terminal and the report share."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from dht4rec.data.read_report import counted
from dht4rec.training.evaluation.slices import Slice

Verdict = Literal["better", "worse", "unclear", "too_small"]

_MIN_USERS = 30
_MIN_GROUP = 30
_WEAK_BELOW_OWN, _WEAK_BELOW_BASELINE = 0.5, 0.8
MODEL = "dht4rec"
NETWORK = "network"
"""The model's network alone, without the blend."""
OURS = (MODEL, NETWORK)
COLUMNS = {
    "hit_rate": "Hit rate",
    "precision": "Precision",
    "recall": "Recall",
    "mrr": "MRR",
    "coverage": "Coverage",
}
"""The measures that follow NDCG in a table."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    model_version: str | None
    split: str
    k: int
    cases: int
    held_out_cases: int
    """More than `cases` where those are a sample."""
    users: int
    targets: int
    cold_targets: int
    """Targets whose item has no training event. They stay in the test."""
    cold_cases: int
    """Cases with an empty history."""
    tied_share: float
    exclude_seen: bool
    results: Mapping[str, Mapping[str, float]]
    intervals: Mapping[str, Mapping[str, tuple[float, float]]]
    best_baseline: str
    """The one with the highest NDCG on these cases."""
    lead_interval: tuple[float, float]
    """For the model's NDCG minus the best baseline's, paired by user."""
    by_history_length: list[Slice]
    by_item_popularity: list[Slice]
    baseline_settings: Mapping[str, Mapping[str, float | None]] = field(default_factory=dict)
    by_novelty: list[Slice] = field(default_factory=list)
    repeated_targets: int = 0
    """Targets whose item is in their user's history."""
    had_before: Mapping[str, float] = field(default_factory=dict)
    """For each model, the share of its listed items that are in the user's history."""
    signals: Mapping[str, float] = field(default_factory=dict)
    """The share of each signal in the blend's scores."""
    serves: str | None = None
    """The baseline that the version serves, because validation preferred it to the blend."""
    serves_when_quiet: str | None = None
    """The same, while there is no live traffic."""
    optimised_for: str | None = None
    bounded_users: int = 0
    tuning_cut_short: bool = False

    @property
    def ratio_to_best_baseline(self) -> float | None:
        """The model's NDCG over the best baseline's. None where no baseline has a hit."""
        return self.ratio_to_best_of(self.results)

    def ratio_to_best_of(self, names: Collection[str]) -> float | None:
        """The same, counting only the baselines with these names."""
        best = max((self.results[name]["ndcg"] for name in self._baselines if name in names), default=0)
        return self.results[MODEL]["ndcg"] / best if best else None

    @property
    def _baselines(self) -> list[str]:
        return [name for name in self.results if name not in OURS]

    @property
    def verdict(self) -> Verdict:
        if self.users < _MIN_USERS:
            return "too_small"
        low, high = self.lead_interval
        return "better" if low > 0 else "worse" if high < 0 else "unclear"

    def to_json(self) -> dict[str, Any]:
        """Plain values only, and none of them names a user."""
        return asdict(self) | {
            "ratio_to_best_baseline": self.ratio_to_best_baseline,
            "verdict": self.verdict,
            "weak_groups": self.weak_groups(),
        }

    def describe(self) -> list[str]:
        """Return the headline: a table, and in plain words what it shows."""
        rows = [["", f"NDCG@{self.k}", "95% interval", *COLUMNS.values(), *self.novelty_columns()]]
        for name, results in self.results.items():
            low, high = self.intervals[name]["ndcg"]
            rows.append(
                [
                    name,
                    f"{results['ndcg']:.4f}",
                    f"{low:.4f}-{high:.4f}",
                    *(f"{results[c]:.4f}" for c in COLUMNS),
                    *(column[name] for column in self.novelty_columns().values()),
                ]
            )
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = [
            row[0].ljust(widths[0]) + "".join(map(str.rjust, row[1:], [w + 2 for w in widths[1:]]))
            for row in rows
        ]
        return [
            self.setting(),
            *table,
            " ".join(self.finding()),
            *self.insights(),
            *(f"Note: {note}" for note in self.notes()),
            *(f"Warning: {warning}" for warning in self.warnings()),
        ]

    def setting(self) -> str:
        return (
            f"Split {self.split}: {counted(self.cases, 'test case')} of "
            f"{counted(self.users, 'user')}, all items ranked, "
            f"seen items {'excluded' if self.exclude_seen else 'allowed'}."
        ) + (f" Only events of the type {self.optimised_for!r} are targets." if self.optimised_for else "")

    def novelty_columns(self) -> dict[str, dict[str, str]]:
        """Further columns of the table, by heading and model. Where no list repeats an item, there are none."""
        if not any(self.had_before.values()):
            return {}
        columns = {
            f"NDCG {group.name}": {name: f"{score:.4f}" for name, score in group.scores.items()}
            for group in self.by_novelty
        }
        return columns | {"Had before": {name: f"{share:.0%}" for name, share in self.had_before.items()}}

    def finding(self) -> tuple[str, str]:
        """Return the verdict as a sentence, and what lies behind it."""
        best, ratio = self.best_baseline, self.ratio_to_best_baseline
        if self.verdict == "too_small":
            return (
                "The log is too small to tell whether the model beats the baselines.",
                f"The test has only {counted(self.users, 'user')}, so the figures are mostly chance.",
            )
        lead = self.results[MODEL]["ndcg"] - self.results[best]["ndcg"]
        low, high = self.lead_interval
        size = "" if ratio is None else f"{abs(ratio - 1):.1%} "
        gap = f"{size}{'higher' if lead > 0 else 'lower'}" if lead else "the same"
        evidence = f"Its NDCG@{self.k} is {gap} ({lead:+.4f}, 95% interval {low:+.4f} to {high:+.4f})."
        if self.verdict == "better":
            return f"The model beats the best baseline, {best}.", evidence
        if self.verdict == "worse":
            advice = "On this log, counting does better. More events or a longer training may change that."
            return f"The model loses to the baseline {best}.", f"{evidence} {advice}"
        position = "ahead of" if lead > 0 else "behind" if lead else "level with"
        return (
            f"The model is {position} the best baseline, {best}, but the log is too small to tell them apart.",
            evidence,
        )

    def insights(self) -> list[str]:
        """Sentences on what is served, what counts in it, what it lists and where it is weak."""
        found = []
        if self.serves:
            found.append(
                f"On validation {self.serves} did better than the blend, so this version serves {self.serves}."
            )
        elif self.signals:
            strongest = sorted(self.signals.items(), key=lambda signal: -signal[1])[:5]
            shares = ", ".join(f"{name} {share:.0%}" for name, share in strongest)
            found.append(f"The signals that count most: {shares}.")
        if self.serves_when_quiet and self.serves_when_quiet != self.serves:
            found.append(
                f"Without live traffic this version serves {self.serves_when_quiet}, which did better there "
                "than the blend."
            )
        if self.novelty_columns():
            found.append(
                f"The user has had {self.had_before[MODEL]:.0%} of the model's listed items before, and "
                f"{self.repeated_targets / self.targets:.0%} of the targets. "
                "For new items alone, ask for the kind discover."
            )
        if weak := self.weak_groups():
            found.append(f"It is weak on {'; '.join(weak)}.")
        return found

    def weak_groups(self) -> list[str]:
        """The groups in which the model is far below its own figure for all, or well below a baseline."""
        ndcg = self.results[MODEL]["ndcg"]
        listed = sum(group.size * group.scores[MODEL] for group in self.by_item_popularity) / self.targets
        lengths = {"0": "first visits", "1": "histories of 1 event"}
        groups = [
            *((f"{each.name} targets", each, ndcg, "NDCG {:.3f}") for each in self.by_novelty),
            *(
                (lengths.get(each.name, f"histories of {each.name} events"), each, ndcg, "NDCG {:.3f}")
                for each in self.by_history_length
            ),
            *((f"{each.name} items", each, listed, "{:.1%} listed") for each in self.by_item_popularity),
        ]
        weak = []
        for name, group, overall, measure in groups:
            own, rival = group.scores[MODEL], max(self._baselines, key=group.scores.__getitem__)
            # A lead of a few hits is luck.
            lead = group.scores[rival] - own
            is_behind = (
                own < _WEAK_BELOW_BASELINE * group.scores[rival]
                and lead**2 * group.size > 4 * group.scores[rival]
            )
            if group.size >= _MIN_GROUP and (is_behind or own < _WEAK_BELOW_OWN * overall):
                against = f", where {rival} has {measure.format(group.scores[rival])}" if is_behind else ""
                weak.append(f"{name} ({measure.format(own)}{against})")
        return weak

    def notes(self) -> list[str]:
        found = []
        if self.cases < self.held_out_cases:
            found.append(f"The cases are a random sample of the {self.held_out_cases:,} held out.")
        if self.cold_targets:
            found.append(
                f"Cold items, which have no training event, make up {self.cold_targets:,} of the "
                f"{counted(self.targets, 'target')}. A list that lacks one counts it as a miss."
            )
        if self.cold_cases:
            found.append(
                f"{self.cold_cases / self.cases:.1%} of the cases are first visits, which have no history to go by."
            )
        return found

    def warnings(self) -> list[str]:
        found = []
        if self.bounded_users:
            found.append(
                f"The log has {counted(self.bounded_users, 'user')} far busier than the rest, or with events dated far "
                "ahead, whose weight was bounded. To leave out a crawler or a test account, use --where."
            )
        if self.tuning_cut_short:
            found.append(
                "Time ran out before the baselines were fully tuned, which flatters the model. Raise --time-limit."
            )
        if self.split != "time" and self.tied_share:
            found.append(
                f"In {self.tied_share:.1%} of the cases the target has the timestamp of the event before it, so "
                "the order of the file decides what is predicted. --split time scores such events together."
            )
        return found

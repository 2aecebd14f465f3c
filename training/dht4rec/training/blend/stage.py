"""The second stage of training: from a measured network and its tables to a blend."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dht4rec.model.network.dht4rec import Network
from dht4rec.model.ranking.blending import SignalReader
from dht4rec.model.trained.blend import Blend, Scorer, Situation
from dht4rec.model.trained.model import TrainedModel
from dht4rec.training.blend.choosing import choose_scorer, fit_baseline, needless_signals
from dht4rec.training.blend.examples import Examples
from dht4rec.training.blend.recording import record
from dht4rec.training.dataset.splits import Split
from dht4rec.training.progress import Reporter
from dht4rec.training.schedule import part_way_to

_CASES_FOR_SHARES = 500


@dataclass(frozen=True)
class SecondStage:
    """From `serves` on, it describes the scorer for live traffic, or the only one where the log has no times."""

    blend: Blend
    serves_when_quiet: str | None
    """As `serves`, for the scorer that is used without live traffic."""
    serves: str | None
    """The baseline that validation preferred to the blend, if any."""
    cases: int
    """The validation cases that had a target among their candidates."""
    hidden_units: int
    shares: dict[str, float]
    """How much of the difference between a case's candidates each group of signals makes."""

    def added_to(self, model: TrainedModel) -> TrainedModel:
        """The model may be the refitted one: the blend stays while the network and the tables move on."""
        return replace(model, trained_parts=[*model.trained_parts, self.blend])


def fit_second_stage(
    model: TrainedModel, network: Network, split: Split, reporter: Reporter, deadline: float = math.inf
) -> SecondStage:
    """The model must know the split's training events alone. The deadline is on the monotonic clock."""
    reporter.say("Learning the blend on the validation events.")
    # The linear fits, which cannot be cut short, take about as long as recording their cases did.
    recordings = record(model, network, split, reporter, part_way_to(deadline, 1 / 3))
    main: Situation = "live" if "live" in recordings else "quiet"
    examples = Examples.of(*recordings.pop(main))
    needless = needless_signals(examples)
    main_by = part_way_to(deadline, 1 / 2) if main == "live" else deadline
    choice, cases = choose_scorer(examples, needless, main_by), len(examples)
    shares = _shares(choice.scorer, examples.take(np.arange(cases) < _CASES_FOR_SHARES))
    scorers: dict[Situation, Scorer] = {main: choice.scorer}
    quiet = choice
    if main == "live":
        quiet = choose_scorer(Examples.of(*recordings["quiet"]), needless, deadline)
        scorers["quiet"] = quiet.scorer
        scorers["first_visit"] = fit_baseline(Examples.of(*recordings["first_visit"]), "trending")
    return SecondStage(
        Blend(scorers), quiet.baseline, choice.baseline, cases, len(choice.scorer.bias_H), shares
    )


def _shares(scorer: Scorer, examples: Examples) -> dict[str, float]:
    """Replace a group's signals by each case's mean, and see how far the scores move against each other."""
    reader = SignalReader(scorer.signals)
    scorer, examples = scorer.over(reader.signals), examples.reading(reader.signals)
    moves = dict.fromkeys(reader.spans, 0.0)
    for signals_KS, padding_K in zip(examples.signals_CKS, examples.padding_CK, strict=True):
        signals_SK = signals_KS[padding_K == 0].T.astype(np.float64)
        for name, span in reader.spans.items():
            levelled_SK = signals_SK.copy()
            levelled_SK[span] = signals_SK[span].mean(axis=1, keepdims=True)
            moves[name] += float(np.std(scorer(signals_SK) - scorer(levelled_SK)))
    total = sum(moves.values())
    shares = {name: round(move / total, 3) for name, move in moves.items() if total}
    return {name: share for name, share in sorted(shares.items(), key=lambda entry: -entry[1]) if share}

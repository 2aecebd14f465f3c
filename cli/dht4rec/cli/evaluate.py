"""dht4rec evaluate"""

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from dht4rec.cli.reading import MinItemEvents, MinUserEvents, with_read_options
from dht4rec.model.errors import needs_extra

if TYPE_CHECKING:
    from dht4rec.data import ReadOptions

_TRAINED_ON_TEST = (
    "Warning: the model trained on events that it is tested on here, so its figures are too high. "
    "`dht4rec models` shows those measured before the refit. For a fair test, evaluate on newer events, "
    "or train with --no-refit and use the same split."
)


@with_read_options
def command(
    model: Annotated[Path, typer.Argument(help="The folder that train wrote, or one version in it.")],
    events: Annotated[list[str], typer.Argument(help="Log files, folders or globs.")],
    split: Annotated[
        Literal["time", "last", "paper"] | None,
        typer.Option(help="Which events to hold out. By default, the split that the model was trained with."),
    ] = None,
    k: Annotated[int, typer.Option("--k", min=1, max=500, help="The length of each list.")] = 10,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    min_user_events: MinUserEvents = None,
    min_item_events: MinItemEvents = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Measure a model on held-out events, beside the baselines."""
    with needs_extra("train", "Evaluating a model"):
        from dht4rec.cli.recorded import open_model
        from dht4rec.training.dataset.fingerprint import was_trained_on
        from dht4rec.training.evaluation.evaluate import evaluate
        from dht4rec.training.progress import Reporter

    opened = open_model(model)
    parts = opened.split(events, split, reading, min_user_events, min_item_events)
    recommender = opened.recommender
    evaluation = evaluate(recommender, parts, k=k, model_version=recommender.version, reporter=Reporter())
    of_training = recommender.metrics.keys() & {"signals", "serves", "serves_when_quiet"}
    evaluation = replace(evaluation, **{name: recommender.metrics[name] for name in of_training})
    leaked = was_trained_on(opened.training.get("trained_on", ""), parts.sequences, parts.test)

    if as_json:
        print(json.dumps(evaluation.to_json() | {"trained_on_test": leaked}, indent=2))
    else:
        print("\n".join(evaluation.describe()), flush=True)
    for warning in evaluation.warnings() if as_json else ():
        print(f"Warning: {warning}", file=sys.stderr)
    if leaked:
        print(_TRAINED_ON_TEST, file=sys.stderr)

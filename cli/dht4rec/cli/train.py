"""dht4rec train"""

import atexit
import gc
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from dht4rec.cli.reading import read_log, with_read_options
from dht4rec.model.errors import InputError

if TYPE_CHECKING:
    from dht4rec.data import ReadOptions
    from dht4rec.training import TrainingResult

HELD_BACK_EXIT_CODE = 3


@with_read_options
def command(
    events: Annotated[list[str], Argument(help="Files, folders or globs.")],
    *,
    out: Annotated[Path, Option(metavar="MODELS", help="The folder that gets the new version.")],
    items: Annotated[str | None, Option(metavar="FILE", help="Titles and categories.")] = None,
    preset: Annotated[Literal["fast", "accurate", "paper"], Option(help="The recipe.")] = "fast",
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="Overrides for the preset.")] = None,
    split: Annotated[
        Literal["time", "last", "paper"] | None,
        Option(help="What is held out: by default time, or last for a log without times."),
    ] = None,
    exclude_seen: Annotated[
        Literal["auto", "yes", "no"], Option(help="Never recommend an item that is in the history.")
    ] = "auto",
    refit: Annotated[bool, Option(help="After measuring, train briefly on all events.")] = True,
    promote: Annotated[bool, Option(help="Make the new version current, unless it is worse.")] = True,
    max_regression: Annotated[
        float, Option(help="How far its ratio to the best baseline may fall below the current version's.")
    ] = 0.1,
    keep: Annotated[int | None, Option(metavar="N", help="Remove all but the newest N versions.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="The most epochs to train.")] = None,
    time_limit: Annotated[
        float | None, Option(metavar="SECONDS", help="The most time for the whole command.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Runs with the same seed repeat.")] = 0,
    device: Annotated[Literal["auto", "cpu", "cuda"], Option(help="Where to train.")] = "auto",
    resume: Annotated[bool, Option("--resume", help="Go on with a run that was interrupted.")] = False,
    min_user_events: Annotated[int, Option(metavar="N", help="Leave out users with fewer events.")] = 1,
    min_item_events: Annotated[int, Option(metavar="N", help="Leave out items with fewer events.")] = 1,
    event_role: Annotated[
        list[str] | None,
        Option(
            metavar="TYPE=ROLE",
            help="What a type means: view, intent, conversion, undo, dislike or ignore. Repeatable.",
        ),
    ] = None,
    optimise_for: Annotated[
        str | None, Option(metavar="TYPE", help="Aim at events of this type, and measure only those.")
    ] = None,
    reading: "ReadOptions",
) -> None:
    """Train a model on a log, measure it, export it and make it the current version."""
    started = time.monotonic()
    # Items become objects by the million. The collector would walk them again and again, and once more at the exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from dht4rec.model.events.roles import EventRoles, parse_role_choices
    from dht4rec.training import TrainingOptions
    from dht4rec.training.config.recipe import read_overrides
    from dht4rec.training.run import run_training

    options = TrainingOptions(
        preset=preset,
        config=read_overrides(config),
        split=split,
        exclude_seen={"auto": None, "yes": True, "no": False}[exclude_seen],
        refit=refit,
        promote=promote,
        max_regression=max_regression,
        keep=keep,
        epochs=epochs,
        time_limit_seconds=time_limit,
        seed=seed,
        device=device,
        resume=resume,
        min_user_events=min_user_events,
        min_item_events=min_item_events,
        event_roles=parse_role_choices(event_role or ()),
        optimise_for=optimise_for,
    )
    try:
        # The service sees every type: those outside --event-types still undo events, and mark items as seen.
        log = read_log(
            events, items, replace(reading, event_types=None), EventRoles.for_log(chosen=options.event_roles)
        )
        if log.summary.doubt:
            raise InputError(log.summary.doubt)
        log = replace(log, options=replace(log.options, event_types=reading.event_types))
        result = run_training(log, out, options, started)
    except KeyboardInterrupt:
        print("Interrupted. Add --resume to the same command to go on.", file=sys.stderr)
        raise typer.Exit(130) from None
    if result is None:
        return
    print_result(result)
    if result.held_back:
        raise typer.Exit(HELD_BACK_EXIT_CODE)


def print_result(result: "TrainingResult") -> None:
    from dht4rec.model.artifacts.manifest import REPORT

    print("\n".join(result.evaluation.describe()))
    print(f"Report: {result.path / REPORT}")
    if result.promoted:
        print(f"Version {result.version} is now current.")
        return
    print(f"Version {result.version} is saved, but is not current. {result.held_back or ''}".rstrip())
    print(f"To make it current: dht4rec promote {result.path.parent} {result.version}")

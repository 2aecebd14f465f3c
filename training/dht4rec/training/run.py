"""`train`: from a log to a measured, exported and, if it is good enough, live model version.

A module named `train` would take the place of the function that the package exports.
"""

import math
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from dht4rec.data import EventLog, as_items
from dht4rec.data.read_report import listing
from dht4rec.model import Recommender
from dht4rec.model.artifacts.manifest import MANIFEST
from dht4rec.model.artifacts.versions import promote, prune, unfinished_folder
from dht4rec.model.errors import InputError
from dht4rec.model.events.roles import EventRoles
from dht4rec.model.network.dht4rec import Network
from dht4rec.model.trained.model import TrainedModel
from dht4rec.model.trained.usual_role import UsualRole
from dht4rec.training.blend.stage import fit_second_stage
from dht4rec.training.config.options import TrainingOptions
from dht4rec.training.config.presets import choose_recipe, users_repeat
from dht4rec.training.config.recipe import Recipe, read_overrides
from dht4rec.training.counting.neighbours import most_pairs
from dht4rec.training.counting.popularity import choose_horizon, recent_popularity
from dht4rec.training.dataset.fingerprint import fingerprint
from dht4rec.training.dataset.outliers import outlier_hints
from dht4rec.training.dataset.sequences import Minimums, prepare_sequences
from dht4rec.training.dataset.splits import Split, split_sequences
from dht4rec.training.evaluation.evaluate import evaluate
from dht4rec.training.evaluation.incumbent import Incumbent
from dht4rec.training.evaluation.result import Evaluation
from dht4rec.training.export.version import write_version
from dht4rec.training.fit.devices import Workers, join_workers
from dht4rec.training.fit.fitter import Fitter
from dht4rec.training.fit.learner import Learner
from dht4rec.training.fit.memory import check_room
from dht4rec.training.fit.servable import servable_model
from dht4rec.training.fit.snapshots import discard_snapshots
from dht4rec.training.progress import Reporter
from dht4rec.training.report import render_report
from dht4rec.training.schedule import Schedules, least_seconds

FEWEST_GOAL_CASES = 5_000
"""A blend that learns from a few hundred cases of the goal predicts it worse than one that learns from all types."""
_RECORDED_OPTIONS = ("preset", "seed", "refit", "min_user_events", "min_item_events", "optimise_for")


@dataclass(frozen=True)
class TrainingResult:
    """What `train` made.

    >>> result = train(read_events("events.csv"), "models")  # doctest: +SKIP
    >>> recommender = Recommender.load(result.path)  # doctest: +SKIP
    """

    path: Path
    """The new version's folder."""
    evaluation: Evaluation
    """The test scores, taken before the refit."""
    promoted: bool
    held_back: str | None = None
    """Why the version did not go live although it was asked to."""

    @property
    def version(self) -> str:
        return self.path.name


def train(log: EventLog, out: str | Path, *, quiet: bool = False, **settings: Any) -> TrainingResult | None:
    """Train on a log and write a new version into the folder `out`.

    The settings are the fields of `TrainingOptions`. Under torchrun, all processes but the first return None.

    >>> train(read_events("events.csv"), "trained", epochs=1, refit=False, quiet=True).promoted
    True
    """
    if not isinstance(log, EventLog):
        raise InputError(f"train takes a log, not a {type(log).__name__}. Pass it through read_events first.")
    return run_training(log, Path(out), TrainingOptions.of(settings), time.monotonic(), quiet)


def run_training(
    log: EventLog, models: Path, options: TrainingOptions, started: float, quiet: bool = False
) -> TrainingResult | None:
    """The time limit counts from `started`, on the monotonic clock."""
    end = started + (options.time_limit_seconds or math.inf)
    roles = EventRoles.for_log(log.events["type"].unique().sort(), options.event_roles)
    event_types = log.options.event_types
    sequences = prepare_sequences(log, roles.reading_only(event_types), options.optimise_for)
    minimums = Minimums(options.min_user_events, options.min_item_events)
    split = tested = split_sequences(sequences, options.split, minimums)
    if sequences.goal and len(split.validation) < FEWEST_GOAL_CASES:
        split = split_sequences(replace(sequences, goal=None, is_goal=None), options.split, minimums)
    recipe = _recipe(options, split, Incumbent.of(models))

    with join_workers(options.device) as workers:
        reporter = Reporter(quiet or not workers.leads)
        check_room(split, recipe, workers.device)
        _check_writable(models)
        _give_hints(reporter, log, split, options)
        if split is not tested:
            reporter.say(
                f"Only {len(tested.validation):,} validation cases have the type {sequences.goal!r}, which is too few "
                "to aim at. The model learns from all types, and is measured on that one."
            )
        _announce(reporter, recipe, split, workers)
        schedules = Schedules.until(end, least_seconds(log, split, most_pairs(split.training)))
        schedule = schedules.of(options.refit and schedules.plans_refit)
        fitter = Fitter(recipe, workers, options.seed, reporter)
        described = as_items(log.items_from(split.logged_in_training))
        measured, _, state = fitter.fit(
            split, described, schedule.fit, models, options.resume, start_by=schedule.start
        )
        final = measured
        if options.refit and not workers.agree(schedules.has_time_to_refit()):
            reporter.say(
                "Warning: no time is left to refit, so the newest events are not learned. Raise --time-limit."
            )
            options = replace(options, refit=False)
        schedule = schedules.of(options.refit)
        if options.refit:
            final = fitter.refit(
                measured, split.everything, as_items(log.items), state.best_epoch, schedule.refit
            )
    if not workers.leads:
        return None

    horizon = choose_horizon(split, recipe.exclude_seen)
    known = split.logged_in_training
    usual_role = UsualRole.of(sequences.logged.roles[known], has_values=log.values.filter(known).count() > 0)

    def servable(learner: Learner, deadline: float) -> tuple[TrainedModel, Network]:
        popularity = recent_popularity(learner.sequences, horizon)
        model, network = servable_model(learner, popularity, event_types, deadline, reporter.say)
        return replace(model, trained_parts=[*model.trained_parts, usual_role], event_roles=roles), network

    if options.refit:
        schedule = schedule.sharing_with_refit_links()
    began = time.monotonic()
    (model, network), stage = servable(measured, schedule.links), None
    linking_seconds = time.monotonic() - began
    if options.refit:
        schedule = schedule.leaving_for_refit_links(linking_seconds)
    if recipe.blend:
        stage = fit_second_stage(model, network, split, reporter, schedule.blend)
        model = stage.added_to(model)
    reporter.say(f"Measuring the weights of epoch {state.best_epoch} on the test events.")
    recommender = Recommender.in_memory(model, network)
    evaluation = evaluate(recommender, tested, deadline=schedule.measure, reporter=reporter)
    if stage:
        evaluation = replace(
            evaluation, signals=stage.shares, serves=stage.serves, serves_when_quiet=stage.serves_when_quiet
        )
    report_html = render_report(log, tested, evaluation, state.curve, recommender)
    if options.refit:
        model, network = servable(final, max(schedule.refit_links, time.monotonic() + linking_seconds))
        model = stage.added_to(model) if stage else model

    reporter.say("Exporting to ONNX and TorchScript, and checking both.")
    training = {
        **{name: getattr(options, name) for name in _RECORDED_OPTIONS},
        "split": split.name,
        "unrecorded_tests": len(log.summary.private_tests),
        "recipe": {name: value for name, value in asdict(recipe).items() if name != "model"},
        "blend": stage and {"cases": stage.cases, "hidden_units": stage.hidden_units},
        "popularity_half_life_days": horizon,
        "best_epoch": state.best_epoch,
        "curve": state.curve,
        "trained_on": fingerprint(final.sequences),
    }
    record = {
        "metrics": evaluation.to_json(),
        "reading": log.shareable_options.to_json(),
        "training": training,
    }
    path = write_version(models, model, network, record=record, report_html=report_html)
    discard_snapshots(models)
    if (over := time.monotonic() - end) > 0:
        reporter.say(
            f"Warning: --time-limit was overrun by {math.ceil(over)} s, "
            "since reading, indexing the items, counting the baselines and exporting cannot be cut short."
        )
    return _go_live(path, replace(evaluation, model_version=path.name), options)


def _recipe(options: TrainingOptions, split: Split, incumbent: Incumbent | None) -> Recipe:
    exclude_seen = options.exclude_seen
    if exclude_seen is None:
        exclude_seen = incumbent.exclude_seen if incumbent else not users_repeat(split.training_alone)
    recipe = choose_recipe(options.preset, split, exclude_seen).overridden(read_overrides(options.config))
    return replace(recipe, epochs=options.epochs or recipe.epochs)


def _check_writable(models: Path) -> None:
    """Find out before training, not after it."""
    with unfinished_folder(models):
        if (models / MANIFEST).exists():
            raise InputError(f"{models} is one version's folder. Give --out the folder above it.")


def _give_hints(reporter: Reporter, log: EventLog, split: Split, options: TrainingOptions) -> None:
    for hint in outlier_hints(split.sequences, split.outliers, log.summary.columns.get("user")):
        reporter.say(hint)
    types = log.events["type"].drop_nulls().unique().sort().to_list()
    for flag, named in (("--event-types", log.options.event_types), ("--event-role", options.event_roles)):
        if absent := [name for name in named or () if name not in types]:
            known = f"Its types are: {listing(types)}." if types else "It has no types: see --type-column."
            reporter.say(f"Hint: {flag} names {listing(absent)}, which no event of the log has. {known}")


def _announce(reporter: Reporter, recipe: Recipe, split: Split, workers: Workers) -> None:
    model = recipe.model
    device = workers.device.type + (f" in {workers.count} processes" if workers.count > 1 else "")
    reporter.say(
        f"Training on {len(split.training_alone):,} events ({split.name} split) for up to {recipe.epochs} epochs "
        f"on {device}: window {model.window}, width {model.width}, {model.scales} scales. "
        f"Seen items are {'never' if recipe.exclude_seen else 'also'} recommended."
    )
    if model.user_vectors:
        reporter.say("Warning: this model has a vector for each user, so its folder will hold user ids.")


def _go_live(path: Path, evaluation: Evaluation, options: TrainingOptions) -> TrainingResult:
    models, held_back = path.parent, None
    # The current version may have changed while this one trained.
    if options.promote and (incumbent := Incumbent.of(models)):
        held_back = incumbent.objection(evaluation, options.max_regression)
    promoted = options.promote and held_back is None
    if promoted:
        promote(models, path.name)
    if options.keep:
        prune(models, options.keep)
    return TrainingResult(path, evaluation, promoted, held_back)

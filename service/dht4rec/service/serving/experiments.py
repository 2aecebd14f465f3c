"""Use cases: starting, reading, stopping and deleting experiments, and each scenario's figures."""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dht4rec.model.errors import InputError, ModelError
from dht4rec.model.events.history import History
from dht4rec.model.events.times import DAY_MS
from dht4rec.service.experiments.experiment import Design, Experiment
from dht4rec.service.experiments.totals import Sheet, day_sheet, experiment_sheet, scenario_figures
from dht4rec.service.refusals import Invalid, Refusal
from dht4rec.service.serving.attribution.attribution import EVENT_DELAY_MS, PAUSE_SECONDS
from dht4rec.service.serving.scenarios import as_query, laid_over
from dht4rec.service.serving.service import Service
from dht4rec.service.stores.base import now_ms
from dht4rec.service.stores.documents import EXPERIMENT, SCENARIO

MAX_OTHER_MODELS = 4
_FINAL_TOTALS_BYTES = 4096
"""Stopping adds them to the experiment's document, and must not fail for its size."""
_OTHER_REPLICAS_SECONDS = EVENT_DELAY_MS / 1000 + 3 * PAUSE_SECONDS


async def start_experiment(service: Service, name: str, design: Design) -> Experiment:
    """Safe to repeat: the same design again changes nothing."""
    service.require_ready()
    if not service.settings.attribution:
        raise Refusal(409, "An experiment needs attribution, and DHT4REC_ATTRIBUTION is off.")
    await service.shared.follow()
    if existing := service.experiments.by_name.get(name):
        if existing.design != design:
            raise Refusal(
                409,
                "An experiment cannot change once it has started, because users would move between its arms. "
                "Stop it, and start one under another name.",
            )
        return existing
    if other := service.experiments.running.get(design.scenario):
        raise Refusal(409, f"The experiment {other.name!r} is running on this scenario. Stop it first.")
    await _check_arms(service, design)
    experiment = Experiment(name, secrets.token_hex(4), design, now_ms())
    await _save(service, experiment)
    return experiment


async def _check_arms(service: Service, design: Design) -> None:
    saved = service.shared.documents.of(SCENARIO).get(design.scenario)
    if saved is None:
        message = "There is no such scenario. Save it with PUT /scenarios/{name}."
        raise Invalid.at("body", "scenario", message=message)
    if len(service.experiments.model_versions | design.model_versions) > MAX_OTHER_MODELS:
        message = f"Running experiments may name {MAX_OTHER_MODELS} model versions in all. Stop one first."
        raise Invalid.at("body", "arms", message=message)
    for position, arm in enumerate(design.arms):
        try:
            model = (
                service.models.current if arm.model is None else await service.models.load_beside(arm.model)
            )
        except ModelError as error:
            raise Invalid.at("body", "arms", position, "model", message=str(error)) from None
        try:
            model.check(as_query(History.of(), None, laid_over(saved, arm.request)))
        except InputError as error:
            raise Invalid.at("body", "arms", position, "request", message=str(error)) from None


async def find_experiment(service: Service, name: str) -> Experiment:
    await service.shared.follow()
    if (experiment := service.experiments.by_name.get(name)) is None:
        raise Refusal(404, "There is no such experiment. Start it with PUT /experiments/{name}.")
    return experiment


async def all_experiments(service: Service) -> list[Experiment]:
    await service.shared.follow()
    return sorted(service.experiments.by_name.values(), key=lambda experiment: -experiment.started_ms)


async def totals_of(service: Service, experiments: Sequence[Experiment]) -> list[Sheet]:
    await service.attribution.settle()
    running = [experiment.id for experiment in experiments if experiment.is_running]
    sheets = await service.store.read_totals([*map(experiment_sheet, running)])
    live = dict(zip(running, sheets, strict=True))
    return [live.get(experiment.id) or experiment.final_totals or {} for experiment in experiments]


def hindrances(service: Service, experiment: Experiment) -> Iterator[str]:
    """Say what keeps users out of a running experiment."""
    if not experiment.is_running:
        return
    # Two replicas can each start one at once, and an import can bring another.
    first = service.experiments.running.get(experiment.design.scenario, experiment)
    if first.id != experiment.id:
        yield f"Nobody takes part, because the experiment {first.name!r} runs on the same scenario. Stop one."
    faults = service.models.faults_beside
    for version in sorted(experiment.design.model_versions & faults.keys()):
        yield f"Nobody takes part on this replica, because the model {version} does not load. {faults[version]}"


async def stop_experiment(service: Service, name: str) -> Experiment:
    if (await find_experiment(service, name)).is_running:
        await asyncio.sleep(_OTHER_REPLICAS_SECONDS)
    experiment = await find_experiment(service, name)
    if experiment.is_running:
        (totals,) = await totals_of(service, [experiment])
        experiment = replace(experiment, stopped_ms=now_ms(), final_totals=totals)
        await _save(service, experiment)
    return experiment


async def delete_experiment(service: Service, name: str) -> None:
    await service.shared.follow()
    experiment = service.experiments.by_name.get(name)
    await service.store.delete_document(EXPERIMENT, name)
    await _follow(service)
    if experiment is not None:
        await service.attribution.settle()
        await service.store.delete_totals([experiment_sheet(experiment.id)])


async def _save(service: Service, experiment: Experiment) -> None:
    spare = _FINAL_TOTALS_BYTES if experiment.is_running else 0
    await service.store.put_document(EXPERIMENT, experiment.name, experiment.to_document(), spare_bytes=spare)
    await _follow(service)


async def _follow(service: Service) -> None:
    await service.shared.follow()
    await service.models.follow_experiments()


async def scenario_days(service: Service, days: int) -> dict[str, dict[int, dict[str, float]]]:
    """Return each scenario's figures on each of the last days. A deleted one stays while it has any."""
    await service.shared.follow()
    await service.attribution.settle()
    today = now_ms() // DAY_MS
    period = range(today - days + 1, today + 1)
    figures: dict[str, dict[int, dict[str, float]]] = defaultdict(lambda: {day: {} for day in period})
    for day, sheet in zip(period, await service.store.read_totals([*map(day_sheet, period)]), strict=True):
        for scenario, figure, amount in scenario_figures(sheet):
            figures[scenario][day][figure] = amount
    return {name: figures[name] for name in sorted({*figures, *service.shared.documents.of(SCENARIO)})}

"""Experiments, and what each scenario has earned."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Query
from pydantic import ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from dht4rec.model.errors import InputError
from dht4rec.model.events.times import format_timestamp
from dht4rec.service.api.fields import ListFields
from dht4rec.service.api.replies import error_responses
from dht4rec.service.api.requests import Body, CurrentService, Id, PathId, with_example
from dht4rec.service.experiments.experiment import OUTCOMES, Arm, Design, Experiment, Outcome
from dht4rec.service.experiments.statistics import Lift
from dht4rec.service.experiments.totals import DAYS_KEPT, Sheet, arm_figure, date_of, without_dust
from dht4rec.service.experiments.verdict import judge
from dht4rec.service.serving import experiments as use_cases
from dht4rec.service.serving.service import Service

router = APIRouter(tags=["experiments"])

MAX_ARMS = 10
_SHARES_TOLERANCE = 0.0101
"""Three arms of 0.33 will do."""
_NO_LIFT = dict.fromkeys(OUTCOMES, Lift(None, None, None))

ExperimentName = Annotated[PathId, with_example("example")]
OldExperimentName = Annotated[PathId, with_example("example-old")]


class ArmRequest(Body):
    name: Id
    share: float = Field(ge=0.001, lt=1)
    request: ListFields | None = Field(
        None, description="Fields that replace the scenario's and the caller's."
    )
    model: Id | None = Field(None, description="A version to use in place of the current one.")
    external: bool = Field(False, description="Give an empty list, for the caller to fill.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        fields = self.request.given() if self.request else {}
        if self.external and (fields or self.model):
            raise InputError('An external arm\'s list is yours to make, so it takes no "request" or "model".')
        return self

    def as_arm(self) -> Arm:
        return Arm(
            self.name, self.share, self.request.given() if self.request else {}, self.model, self.external
        )


class ExperimentRequest(Body):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "scenario": "example",
                    "arms": [
                        {"name": "old", "share": 0.5, "request": {"kind": "trending"}},
                        {"name": "new", "share": 0.5},
                    ],
                }
            ]
        }
    )

    scenario: Id
    arms: list[ArmRequest] = Field(min_length=2, max_length=MAX_ARMS, description="The first is the control.")
    goal: Outcome | None = Field(
        None, description="What the verdict is about. By default revenue, else conversions, else clicks."
    )
    simulated: bool = Field(False, description="The users are made up, and the console says so.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({arm.name for arm in self.arms}) < len(self.arms):
            raise InputError("Two arms have the same name. Give each its own.")
        whole = sum(arm.share for arm in self.arms)
        if not math.isclose(whole, 1, abs_tol=_SHARES_TOLERANCE):
            raise InputError(f"The arms' shares add up to {whole:g}, and must add up to 1.")
        return self


class Figures(TypedDict):
    lists: int
    clicks: int
    conversions: int
    revenue: float


class LiftReply(TypedDict):
    """Per user, against the control: 0.1 is 10% more. Null where it cannot be told, and for the control."""

    estimate: float | None
    low: float | None
    high: float | None


class ArmReply(Figures):
    name: str
    share: float
    request: Mapping[str, Any]
    model: str | None
    external: bool
    users: int
    lift: dict[Outcome, LiftReply]


class ExperimentReply(TypedDict):
    name: str
    scenario: str
    state: Literal["running", "stopped"]
    started_at: str
    stopped_at: str | None
    simulated: bool
    goal: Outcome
    verdict: str
    winner: str | None
    warnings: list[str]
    arms: list[ArmReply]


class ExperimentsReply(TypedDict):
    experiments: list[ExperimentReply]


class DayFigures(Figures):
    date: str


class ScenarioFigures(Figures):
    name: str
    days: list[DayFigures]


class ScenariosReport(TypedDict):
    scenarios: list[ScenarioFigures]


@router.put("/experiments/{name}", responses=error_responses(408, 409, 413))
async def start_experiment(
    name: ExperimentName, request: ExperimentRequest, service: CurrentService
) -> ExperimentReply:
    """Split a scenario's users between arms. Safe to repeat, but an experiment cannot be changed."""
    design = Design(
        request.scenario, tuple(arm.as_arm() for arm in request.arms), request.goal, request.simulated
    )
    return await _results(service, await use_cases.start_experiment(service, name, design))


@router.get("/experiments")
async def list_experiments(service: CurrentService) -> ExperimentsReply:
    """Every experiment with its results, the newest first."""
    experiments = await use_cases.all_experiments(service)
    sheets = await use_cases.totals_of(service, experiments)
    return {"experiments": [_reply(service, *pair) for pair in zip(experiments, sheets, strict=True)]}


@router.get("/experiments/{name}", responses=error_responses(404))
async def get_experiment(name: ExperimentName, service: CurrentService) -> ExperimentReply:
    """The results so far. They stay valid however often you look."""
    return await _results(service, await use_cases.find_experiment(service, name))


@router.post("/experiments/{name}/stop", responses=error_responses(404))
async def stop_experiment(name: ExperimentName, service: CurrentService) -> ExperimentReply:
    """Freeze the results. Every user then gets the scenario as it is saved."""
    return await _results(service, await use_cases.stop_experiment(service, name))


@router.delete("/experiments/{name}", status_code=204)
async def delete_experiment(name: OldExperimentName, service: CurrentService) -> None:
    """Remove the experiment and its results. It succeeds also if there was none."""
    await use_cases.delete_experiment(service, name)


@router.get("/reports/scenarios")
async def report_scenarios(
    service: CurrentService, days: Annotated[int, Query(ge=1, le=DAYS_KEPT)] = 30
) -> ScenariosReport:
    """Each scenario's figures in all, and for each day in UTC, the oldest first."""
    return {
        "scenarios": [
            {
                "name": name,
                **_figures(*by_day.values()),
                "days": [{"date": date_of(day), **_figures(amounts)} for day, amounts in by_day.items()],
            }
            for name, by_day in (await use_cases.scenario_days(service, days)).items()
        ]
    }


async def _results(service: Service, experiment: Experiment) -> ExperimentReply:
    (sheet,) = await use_cases.totals_of(service, [experiment])
    return _reply(service, experiment, sheet)


def _reply(service: Service, experiment: Experiment, sheet: Sheet) -> ExperimentReply:
    design, judgement = experiment.design, judge(experiment, sheet)
    return {
        "name": experiment.name,
        "scenario": design.scenario,
        "state": "running" if experiment.is_running else "stopped",
        "started_at": format_timestamp(experiment.started_ms),
        "stopped_at": None if experiment.stopped_ms is None else format_timestamp(experiment.stopped_ms),
        "simulated": design.simulated,
        "goal": judgement.goal,
        "verdict": judgement.verdict,
        "winner": judgement.winner,
        "warnings": [*judgement.warnings, *use_cases.hindrances(service, experiment)],
        "arms": [
            _arm_reply(arm, position, sheet, lifts)
            for position, (arm, lifts) in enumerate(
                zip(design.arms, [_NO_LIFT, *judgement.lifts], strict=True)
            )
        ],
    }


def _arm_reply(arm: Arm, position: int, sheet: Sheet, lifts: Mapping[Outcome, Lift]) -> ArmReply:
    return {
        "name": arm.name,
        "share": arm.share,
        "request": arm.request,
        "model": arm.model,
        "external": arm.external,
        "users": round(arm_figure(sheet, position, "users")),
        **_figures({figure: arm_figure(sheet, position, figure) for figure in Figures.__annotations__}),
        "lift": {
            outcome: {"estimate": lift.estimate, "low": lift.low, "high": lift.high}
            for outcome, lift in lifts.items()
        },
    }


def _figures(*amounts: Mapping[str, float]) -> Figures:
    def total(figure: str) -> float:
        return without_dust(sum(some.get(figure, 0) for some in amounts))

    return {
        "lists": round(total("lists")),
        "clicks": round(total("clicks")),
        "conversions": round(total("conversions")),
        "revenue": total("revenue"),
    }

import json
import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from dht4rec import training
from dht4rec.data import read_events
from dht4rec.model import Recommender
from dht4rec.model.artifacts.manifest import read_manifest
from dht4rec.model.artifacts.versions import current_version, list_versions
from dht4rec.model.errors import InputError
from dht4rec.model.trained.blend import Scorer
from dht4rec.training import train
from dht4rec.training.blend.choosing import Choice
from dht4rec.training.config.recipe import read_overrides
from dht4rec.training.schedule import Schedules
from tests.support.toy_logs import START, TINY, frame_of, walks


def train_tiny(frame, out, **options):
    return train(read_events(frame), out, **{"config": TINY, "epochs": 2, "quiet": True} | options)


@pytest.fixture
def files(tmp_path):
    """The arguments of a quick `dht4rec train`."""
    walks().write_csv(tmp_path / "events.csv")
    settings = "\n".join(f"{name} = {value}" for name, value in TINY["model"].items())
    (tmp_path / "tiny.toml").write_text(f"[model]\n{settings}\n")
    paths = [tmp_path / "events.csv", "--out", tmp_path / "models", "--config", tmp_path / "tiny.toml"]
    return ["train", *map(str, paths)]


def test_after_a_cycle_of_three_items_a_is_followed_by_b(tmp_path):
    rows = [
        (f"u{user}", "ABC"[(user + step) % 3], START + 60 * step) for user in range(6) for step in range(20)
    ]

    train(read_events(frame_of(rows)), out=tmp_path, quiet=True)

    items = [item.item_id for item in Recommender.load(tmp_path).recommend(["A"], k=10).items]
    assert items[0] == "B"
    assert sorted(items) == ["A", "B", "C"]


@pytest.mark.parametrize("split", ["time", "last"])
def test_without_the_refit_test_events_reach_no_trained_part(tmp_path, split):
    log = walks(items=60).with_columns(title="Title " + pl.col("item_id").str.tail(1), category=pl.lit("old"))
    newest = pl.col("timestamp").max().over("user_id") if split == "last" else log["timestamp"].sort()[1080]
    is_test, rarest = pl.col("timestamp") >= newest, log["item_id"].value_counts(sort=True)["item_id"][-1]
    other_item = pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.lit("brand new")).otherwise(pl.lit(rarest))
    changed = log.with_columns(
        item_id=pl.when(is_test).then(other_item).otherwise("item_id"),
        title=pl.when(is_test).then(pl.lit("Renamed")).otherwise("title"),
        category=pl.when(is_test).then(pl.lit("new")).otherwise("category"),
    )
    options = {"split": split, "refit": False, "promote": False, "min_item_events": 14}

    first, second = (train_tiny(frame, tmp_path, **options) for frame in (log, changed))

    stamps = [read_manifest(result.path).files for result in (first, second)]
    learned = [
        {name: stamp for name, stamp in each.items() if name.endswith((".npy", ".safetensors"))}
        for each in stamps
    ]
    assert all(any(part in name for name in learned[0]) for part in ("popularity", "content", "blend"))
    assert learned[0] == learned[1]
    assert second.evaluation.cases == second.evaluation.cold_targets == first.evaluation.cases
    assert second.evaluation.results["network"]["hit_rate"] == 0
    assert first.evaluation.results["dht4rec"]["hit_rate"] > 0.5
    assert current_version(tmp_path) is None


def test_roles_a_goal_and_attributes_are_saved_a_user_id_is_not_and_evaluate_repeats_the_figures(
    dht4rec, files, tmp_path
):
    types = np.resize(["look", "sale", "look", "sale", "peek", "look", "oops"], 1200)
    log = walks().with_columns(pl.col("user_id").replace("u7", "secret-user"), type=types)
    log.write_csv(tmp_path / "events.csv")
    (tmp_path / "items.csv").write_text(
        "item_id,brand\n" + "".join(f"i{n},brand-{n % 3}\n" for n in range(30))
    )
    where, models = ("--where", "user_id!=secret-user"), tmp_path / "models"
    flags = ["--event-role", "oops=dislike", "--optimise-for", "sale", "--event-types", "look,sale", *where]

    code, out, err = dht4rec(*files, *flags, "--items", tmp_path / "items.csv", "--epochs", 2, "--no-refit")

    assert code == 0
    assert "Only events of the type 'sale' are targets" in out
    assert "too few to aim at" in err
    assert not any(b"secret" in path.read_bytes() for path in models.rglob("*") if path.is_file())
    recommender = Recommender.load(models)
    assert recommender.event_roles.by_type["oops"] == "dislike"
    assert recommender.item("i4").attributes == {"brand": "brand-1"}
    assert "give the same --where again" in dht4rec("evaluate", models, tmp_path / "events.csv")[2]
    _, out, err = dht4rec("evaluate", models, tmp_path / "events.csv", "--json", *where)
    assert "--where again" not in err
    again = json.loads(out)
    assert {"network", "trending"} <= set(again["results"])
    assert again["signals"] == recommender.metrics["signals"] != {}
    for name, results in recommender.metrics["results"].items():
        assert again["results"][name] == pytest.approx(results)


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_the_refit_drops_what_was_returned_after_training_ended_and_keeps_the_rest(tmp_path, preset):
    log = walks(length=14).with_columns(type=pl.lit("purchase"))
    returned = [
        ("returner", "i0 once", START, "purchase"),
        ("returner", "i0 once", log["timestamp"].max(), "return"),
    ]
    log = pl.concat([log, pl.DataFrame(returned, log.schema, orient="row")])

    train_tiny(log, tmp_path, preset=preset, epochs=4)

    recommender = Recommender.load(tmp_path)
    assert not recommender.was_trained_on("i0 once")
    if preset == "fast":
        assert recommender.network_alone().recommend(["i4", "i5"], 1).items[0].item_id == "i6"


def test_with_enough_cases_of_the_goal_the_blend_learns_from_those_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("dht4rec.training.run.FEWEST_GOAL_CASES", 40)
    log = walks().with_columns(type=np.resize(["buy"] * 10 + ["view"] * 20, 1200))
    result = train_tiny(log, tmp_path, split="last", optimise_for="buy", refit=False, epochs=1)
    assert read_manifest(result.path).record["training"]["blend"]["cases"] == result.evaluation.cases == 40


@pytest.mark.parametrize(("live", "is_said"), [(None, True), ("popular", True), ("markov", False)])
def test_a_baseline_that_is_served_only_without_live_traffic_is_announced(
    tmp_path, monkeypatch, live, is_said
):
    choices = (Choice(Scorer.linear({"network": 1}), name) for name in (live, "markov"))
    monkeypatch.setattr("dht4rec.training.blend.stage.choose_scorer", lambda *_: next(choices))

    evaluation = train_tiny(walks(), tmp_path, split="last", refit=False, epochs=1).evaluation

    assert ("Without live traffic this version serves markov" in "\n".join(evaluation.describe())) == is_said
    assert Recommender.load(tmp_path).metrics["serves_when_quiet"] == "markov"


def test_where_validation_prefers_a_baseline_the_version_serves_it_and_says_so(tmp_path, monkeypatch):
    # These blends go by the network alone, which here learns nothing.
    monkeypatch.setattr("dht4rec.training.blend.choosing._fit_sum", lambda *_: Scorer.linear({"network": 1}))
    config = TINY | {"training": {"learning_rate": 1e-9, "count_smoothing": 0}}

    evaluation = train_tiny(walks(), tmp_path, split="last", config=config, epochs=1).evaluation

    assert f"so this version serves {evaluation.serves}." in "\n".join(evaluation.describe())
    assert evaluation.results["dht4rec"]["ndcg"] > 0.9 > 0.5 > evaluation.results["network"]["ndcg"]
    assert Recommender.load(tmp_path).recommend(["i4", "i5"], 1).items[0].item_id == "i6"


def test_with_no_time_left_every_stage_does_its_least_and_the_result_says_so(tmp_path, capsys):
    result = train_tiny(
        walks(users=400), tmp_path, split="last", epochs=50, time_limit_seconds=0.001, quiet=False
    )

    assert "--time-limit was overrun by" in "".join(capsys.readouterr())
    record = read_manifest(result.path).record["training"]
    assert [point["validation_ndcg"] for point in record["curve"]] == [None]
    assert not record["refit"]
    assert record["blend"]["cases"] <= result.evaluation.cases == 128
    headline = "\n".join(result.evaluation.describe())
    assert "random sample of the 400" in headline
    assert "Raise --time-limit" in headline


def test_epochs_that_end_early_leave_time_for_a_refit_that_was_not_planned(tmp_path, monkeypatch):
    until = Schedules.until
    monkeypatch.setattr(Schedules, "until", lambda *times: until(*times)._replace(plans_refit=False))
    result = train_tiny(walks(), tmp_path, epochs=1, time_limit_seconds=3600)
    assert read_manifest(result.path).record["training"]["refit"]


def test_a_training_that_cannot_fit_is_refused_with_the_estimate_and_the_remedy(tmp_path, monkeypatch):
    log = read_events(walks(users=1000))
    monkeypatch.setattr("dht4rec.data.memory.free_memory", lambda: 2**20)
    with pytest.raises(InputError, match=r"10,000 events of 30 items needs about 2 MiB.*--min-item-events"):
        train(log, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("chosen", "policy"), [({}, "PASSIVE"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE")])
def test_threads_sleep_while_they_wait_unless_the_user_chose_otherwise(monkeypatch, chosen, policy):
    monkeypatch.setattr(os, "environ", chosen)
    assert training.train is train
    assert os.environ["OMP_WAIT_POLICY"] == policy


def test_a_model_of_a_log_with_money_says_that_items_are_bought_together(tmp_path):
    log = read_events(
        walks().with_columns(timestamp=pl.col("timestamp") // 7200 * 7200, paid=2.5), value_column="paid"
    )
    train(log, tmp_path, config=TINY, epochs=1, quiet=True)

    (item,) = Recommender.load(tmp_path).recommend([], 1, kind="together", items=["i3"], explain=True).items
    assert item.reason.text == "Often bought with i3"


def test_no_user_id_is_in_the_folder_except_with_the_papers_preset_which_warns(tmp_path, capsys):
    log = walks(length=14).with_columns(user_id=pl.lit("customer-") + pl.col("user_id"))

    def names_a_user(preset):
        folder = train_tiny(log, tmp_path / preset, preset=preset, quiet=False).path
        return any(b"customer-" in path.read_bytes() for path in folder.rglob("*") if path.is_file())

    assert not names_a_user("fast")
    assert "user ids" not in capsys.readouterr().err
    assert names_a_user("paper")
    assert "will hold user ids" in capsys.readouterr().err


def test_a_worse_model_is_kept_but_does_not_go_live(dht4rec, files, tmp_path):
    models = tmp_path / "models"
    assert dht4rec(*files, "--epochs", "6", "--exclude-seen", "no")[0] == 0
    first = current_version(models)
    with (tmp_path / "tiny.toml").open("a") as config:
        config.write("[training]\nlearning_rate = 1e-9\ncount_smoothing = 0\nblend = false\n")

    code, out, _ = dht4rec(*files, "--epochs", "1")

    assert code == 3
    assert "more than 10% below" in out
    assert current_version(models) == first
    _, second = list_versions(models)
    assert read_manifest(models / second).exclude_seen is False, "auto keeps the current version's choice"

    assert dht4rec(*files, "--epochs", "1", "--max-regression", "1", "--keep", "1")[0] == 0
    assert list_versions(models) == [first, current_version(models)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--epochs", "0"], "--epochs must be above 0"),
        (["--time-limit", "nan"], "--time-limit must be above 0"),
        (["--config", "absent.toml"], "absent.toml"),
        (["--min-item-events", "999"], "--min-item-events"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_and_writes_nothing(dht4rec, files, tmp_path, flags, message):
    code, _, err = dht4rec(*files, *flags)
    assert code == 2
    assert message in err
    assert not (tmp_path / "models").exists()


def test_training_on_a_missing_gpu_says_why(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    with pytest.raises(InputError, match="Cannot train on cuda"):
        train_tiny(walks(), tmp_path, device="cuda")


def test_a_log_with_nothing_to_learn_from_says_so(tmp_path):
    visitors = frame_of([(f"u{n}", f"i{n % 5}", START + n) for n in range(50)])
    with pytest.raises(InputError, match="longer histories"):
        train_tiny(visitors, tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"width": 8}, r"under \[model\]"),
        ({"model": {"widht": 8}}, "no setting 'widht'"),
        ({"model": {"width": "8"}}, "valid integer"),
        ({"model": {"affinity": "magic"}}, "'cosine'"),
    ],
)
def test_a_config_refuses_what_it_does_not_know(config, message):
    with pytest.raises(InputError, match=message):
        read_overrides(config)


def test_a_killed_run_resumes(files, tmp_path):
    command = [sys.executable, "-m", "dht4rec.cli", *files]
    with (tmp_path / "tiny.toml").open("a") as config:
        config.write("[training]\npatience = 9999\n")
    with subprocess.Popen([*command, "--epochs", "9999"], stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if "epoch 2:" in line)
        run.kill()
    assert list_versions(tmp_path / "models") == []

    resumed = subprocess.run(
        [*command, "--epochs", "3", "--resume"], capture_output=True, text=True, check=True
    )

    assert "Resuming after epoch" in resumed.stderr
    assert "epoch 1:" not in resumed.stderr
    assert current_version(tmp_path / "models")
    assert not list((tmp_path / "models").glob(".unfinished*"))


def test_two_processes_under_torchrun_train_one_model(files, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0", "--local-addr", "127.0.0.1"]
    flags = ["--epochs", "8", "--split", "last", "--device", "cpu", "--time-limit", "200"]

    run = subprocess.run(
        [*torchrun, *loopback, "-m", "dht4rec.cli", *files, *flags],
        capture_output=True,
        text=True,
        timeout=280,
    )

    assert run.returncode == 0, run.stderr
    assert run.stderr.count("in 2 processes") == 1
    (version,) = list_versions(tmp_path / "models")
    manifest = json.loads((tmp_path / "models" / version / "manifest.json").read_text())
    assert manifest["record"]["metrics"]["results"]["dht4rec"]["ndcg"] > 0.8
    assert np.all(np.diff([point["loss"] for point in manifest["record"]["training"]["curve"][:3]]) < 0)


def test_a_path_for_a_log_and_a_word_for_a_switch_are_refused(tmp_path):
    with pytest.raises(InputError, match="read_events"):
        train("events.csv", tmp_path)
    with pytest.raises(InputError, match="True or False"):
        train_tiny(walks(), tmp_path, exclude_seen="no")

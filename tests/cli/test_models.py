"""dht4rec models and dht4rec promote."""

import json

import pytest

from tests.support.models import write_model

RESULTS = {"dht4rec": {"ndcg": 0.125, "hit_rate": 0.25}, "popular": {"ndcg": 0.04}, "markov": {"ndcg": 0.1}}
METRICS = {"split": "last", "results": RESULTS}


def test_models_lists_metrics_and_marks_the_current_version(dht4rec, tmp_path):
    current, newer = write_model(tmp_path, record={"metrics": METRICS}), write_model(tmp_path, promote=False)
    code, out, _ = dht4rec("models", tmp_path)
    _, first, second = (line.split() for line in out.splitlines())
    assert code == 0
    assert first[:2] + first[3:] == [
        "*",
        current.name,
        "100",
        "last",
        "0.1250",
        "0.2500",
        "0.1000",
        "(markov)",
    ]
    assert second[0] == newer.name

    listed = json.loads(dht4rec("models", tmp_path, "--json")[1])
    assert listed["current"] == current.name
    assert [(entry["version"], entry["current"], entry["metrics"]) for entry in listed["versions"]] == [
        (current.name, True, METRICS),
        (newer.name, False, None),
    ]


def test_a_damaged_version_is_listed_as_such_and_cannot_be_promoted(dht4rec, tmp_path):
    good, damaged = write_model(tmp_path), write_model(tmp_path, promote=False)
    (damaged / "network.onnx").unlink()
    code, out, err = dht4rec("models", tmp_path)
    assert (code, out.count("unusable")) == (0, 1)
    assert "network.onnx is missing" in err
    code, _, err = dht4rec("promote", tmp_path, damaged.name)
    assert code == 2
    assert "network.onnx is missing" in err
    assert (tmp_path / "CURRENT").read_text().strip() == good.name


def test_promote_takes_a_name_or_its_folder(dht4rec, tmp_path):
    first, second = write_model(tmp_path), write_model(tmp_path)
    assert dht4rec("promote", tmp_path, first.name)[:2] == (
        0,
        f"{first.name} is current, in place of {second.name}.\n",
    )
    assert dht4rec("promote", tmp_path, f"{second}/")[0] == 0
    assert (tmp_path / "CURRENT").read_text().strip() == second.name


@pytest.mark.parametrize("arguments", [["models"], ["promote", "1"]])
def test_a_missing_folder_is_a_mistake_and_is_not_created(dht4rec, tmp_path, arguments):
    code, _, err = dht4rec(arguments[0], tmp_path / "typo", *arguments[1:])
    assert code == 2
    assert "does not exist" in err
    assert list(tmp_path.iterdir()) == []

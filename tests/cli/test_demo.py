import json
import re
import subprocess

import httpx
import pytest

from tests.support.demo import running_demo
from tests.support.toy_logs import walks


def printed_curl(output):
    line = next(line for line in output.splitlines() if "curl" in line)
    return json.loads(subprocess.run(line, shell=True, capture_output=True, check=True).stdout)


def test_the_demo_serves_a_log_and_keeps_its_model_and_events_for_the_next_time(tmp_path, redis_url):
    walks(users=60).write_csv(tmp_path / "events.csv")

    with running_demo(tmp_path, "events.csv") as output:
        first = printed_curl(output)
        url = re.search(r"http://[\d.:]+", output)[0]
        event = {"user_id": first["user_id"], "item_id": first["items"][0]["item_id"]}
        httpx.post(f"{url}/events", json={"events": [event]}).raise_for_status()
        second = printed_curl(output)
    with running_demo(tmp_path, "events.csv") as output:
        restarted = printed_curl(output)
    with running_demo(tmp_path, "events.csv", "--store", redis_url) as output:
        on_redis = printed_curl(output)

    assert first["source"] == "model"
    assert event["item_id"] not in [item["item_id"] for item in second["items"]]
    assert restarted == second
    assert on_redis == first


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv"),
        (["log.csv", "--dataset", "ml-100k"], "Leave out one"),
        (["--items", "items.csv"], "Name the log too"),
        (["--store", "mongodb://localhost"], "redis"),
    ],
)
def test_a_mistake_stops_the_demo_before_it_writes_anything(dht4rec, tmp_path, arguments, message):
    code, _, err = dht4rec("demo", "--port", "0", "--folder", tmp_path / "demo", *arguments)
    assert code == 2
    assert message in err
    assert not (tmp_path / "demo").exists()

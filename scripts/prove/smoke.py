"""Check the compose stack that runs on this machine, on its default ports and with no key.

python3 -m scripts.prove.smoke [--with-monitoring]
"""

import argparse
from urllib.parse import quote

from scripts.prove.checks import call, expect, expect_soon

SERVICE, PROMETHEUS, GRAFANA = (f"http://127.0.0.1:{port}" for port in (8000, 9090, 3000))


def check_service() -> None:
    expect_soon(lambda: call(f"{SERVICE}/readyz"), "the service is ready")
    user_id = call(f"{SERVICE}/users?limit=1")["users"][0]
    reply = call(f"{SERVICE}/recommend", {"user_id": user_id, "explain": True})
    items = reply["items"]
    expect(
        reply["source"] == "model" and not reply["degraded"] and len(items) == 10,
        "an imported user gets ten items from the model",
    )
    expect(all(item["title"] and item["reason"]["text"] for item in items), "each has a title and a reason")
    tree = call(f"{SERVICE}/users/{quote(user_id, safe='')}/interest-tree")
    expect(tree["roots"] and tree["length"] > 1, f"the user has a tree over {tree['length']} events")

    visitor = "smoke-test"
    call(f"{SERVICE}/events", {"events": [{"user_id": visitor, "item_id": items[0]["item_id"]}]})
    source = call(f"{SERVICE}/recommend", {"user_id": visitor})["source"]
    call(f"{SERVICE}/users/{visitor}", method="DELETE")
    expect(source == "model", "a new user's first event counts in the next request")


def check_monitoring() -> None:
    query = "api/v1/query?query=dht4rec_model_info"
    expect_soon(lambda: call(f"{PROMETHEUS}/{query}")["data"]["result"], "Prometheus scrapes the service")
    expect(call(f"{PROMETHEUS}/api/v1/rules")["data"]["groups"], "it has the alert rules")
    expect_soon(
        lambda: call(f"{GRAFANA}/api/dashboards/uid/dht4rec")["dashboard"]["panels"],
        "Grafana shows the dashboard without a login",
    )
    expect_soon(
        lambda: call(f"{GRAFANA}/api/datasources/proxy/uid/prometheus/{query}")["data"]["result"],
        "its data source returns the service's metrics",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with-monitoring", action="store_true", help="check Prometheus and Grafana too")
    with_monitoring = parser.parse_args().with_monitoring
    check_service()
    if with_monitoring:
        check_monitoring()


if __name__ == "__main__":
    main()

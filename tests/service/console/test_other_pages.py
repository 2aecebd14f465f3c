"""The pages beside the console: the API's documentation, and the training report."""

from collections import defaultdict
from itertools import chain
from urllib.parse import urljoin

import pytest

from dht4rec.model import Recommender
from tests.support.models import write_model
from tests.support.toy_splits import baskets
from tests.training.report.test_report import Page

KEY = "a-key-for-this-test-only"


def execute(docs, route):
    route.locator(".opblock-summary-control").click()
    with docs.page.expect_response(lambda reply: reply.request.resource_type == "fetch") as executed:
        route.get_by_role("button", name="Execute").click()
    assert executed.value.ok, executed.value.url
    route.locator(".opblock-summary-control").click()
    return executed.value


def what_is_real(server):
    paths = ("/users", "/users/1/history", "/items?limit=500", "/items/1", "/scenarios/home")
    lists = [server.recommended_ids(k=500, **who) for who in ({"user_id": "1"}, {"history": []})]
    trending = server.recommended_ids(kind="trending", k=500)
    return [server.http.get(path).json() for path in paths], lists, set(trending)


def schema_of_the_page(docs):
    """What the page hands to Swagger UI, which would take seconds to draw each route."""
    keep = "window.SwaggerUIBundle = (options) => { window.schema = options.spec }"
    docs.page.route(
        "**/swagger-ui-bundle.js", lambda bundle: bundle.fulfill(body=keep, content_type="text/javascript")
    )
    with docs.page.expect_response("**/recommend"):
        docs.page.goto(urljoin(docs.page.url, "/docs"))
    while (schema := docs.page.evaluate("window.schema")) is None:
        docs.page.wait_for_timeout(20)
    return schema


def examples_in(schema):
    """In the page's order. Each must be written out, or Swagger UI would make one up."""
    by_tag = defaultdict(list)
    for path, operations in schema["paths"].items():
        for method, operation in operations.items():
            values = {
                parameter["name"]: next(iter(parameter["examples"].values()))["value"]
                for parameter in operation.get("parameters", ())
                if parameter["required"]
            }
            body = None
            if "requestBody" in operation:
                name = operation["requestBody"]["content"]["application/json"]["schema"]["$ref"].split("/")[
                    -1
                ]
                body = schema["components"]["schemas"][name]["examples"][0]
            by_tag[operation["tags"][0]].append((method, path.format(**values), body))
    return chain(*by_tag.values())


def test_the_examples_all_work_in_order_and_change_nothing_real(visit, start_in_thread):
    server = start_in_thread()
    server.add_events("1", ["3", "2"])
    server.http.put("/scenarios/home", json={"k": 3})
    before = what_is_real(server)
    for method, path, body in examples_in(schema_of_the_page(visit(server, "static/icon.svg", wait=False))):
        assert server.http.request(method, path, json=body).is_success, (method, path)
    assert what_is_real(server) == before
    experiments = server.http.get("/experiments").json()["experiments"]
    assert [(each["scenario"], each["state"]) for each in experiments] == [("example", "stopped")]


@pytest.mark.parametrize("key", [None, KEY])
def test_the_example_event_changes_the_example_list(visit, start_in_thread, key):
    docs = visit(start_in_thread(api_key=key), "docs", wait=False)
    if key:
        docs.button("Authorize").click()
        docs(".auth-container input").first.fill(key)
        with docs.page.expect_response("**/recommend"):
            docs.button("Apply credentials").first.click()
        docs(".close-modal").click()
    recommend, events = docs("#operations-recommendations-recommend"), docs("#operations-users-add_events")
    before = execute(docs, recommend).json()
    execute(docs, events)
    after = execute(docs, recommend).json()
    assert (before["source"], after["source"], after["ignored_items"]) == ("popular", "model", [])
    assert [item["item_id"] for item in after["items"]] != [item["item_id"] for item in before["items"]]


def test_on_a_phone_the_reports_bars_are_whole_and_in_proportion_to_their_figures(browser, tmp_path):
    model = write_model(tmp_path, exclude_seen=False)
    page = browser.new_page(viewport={"width": 360, "height": 640})
    page.set_content(Page(baskets(users=90), Recommender.load(model, threads=1)).html)
    measure = "pairs => pairs.map(pair => [Number(pair.textContent), pair.firstChild.getBoundingClientRect().width])"
    charts = [chart.locator(".pair").evaluate_all(measure) for chart in page.locator(".slices").all()]
    parts = page.locator(".results .track, .results .number, figure table")
    right_edges = parts.evaluate_all("parts => parts.map(part => part.getBoundingClientRect().right)")
    page.close()
    assert max(right_edges) <= 360
    bars = max(charts, key=max)
    top, longest = max(bars)
    assert longest > 40, charts
    expected = [longest * score / top for score, _ in bars]
    assert [width for _, width in bars] == pytest.approx(expected, abs=0.5)

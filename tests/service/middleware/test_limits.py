import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dht4rec.service.middleware.bodies import LARGE_BODIES_AT_ONCE
from tests.support.redis import wait_for

JSON = {"Content-Type": "application/json"}
MIB = 1024 * 1024


def head(length):
    return b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + (
        b"Content-Length: %d\r\n\r\n" % length
    )


def test_a_body_declared_too_large_is_refused_before_it_is_sent(server):
    with server.connect() as connection:
        connection.sendall(head(8 * MIB + 1))
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize(("size", "status"), [(8 * MIB, 200), (8 * MIB + 1, 413)])
def test_a_chunked_body_has_the_same_limit(server, size, status):
    chunks = iter([b'{"history": []}', b" " * (size - 15)])
    assert server.http.post("/recommend", content=chunks, headers=JSON).status_code == status


@pytest.mark.parametrize("path", ["/recommend", "/events", "/items", "/users/a/merge"])
def test_a_body_that_is_not_plain_json_is_invalid(server, path):
    for body in (
        b"",
        b"{",
        b"null",
        b"\xff",
        b'{"k": NaN}',
        b'{"k": "\\ud800"}',
        b"9" * 5000,
        b"[" * 100_000,
    ):
        reply = server.http.post(path, content=body, headers=JSON)
        assert (reply.status_code, reply.json()["detail"][0]["loc"][0]) == (422, "body"), body[:20]
    deep = server.http.post(path, content=b"[" * 9 + b"]" * 9, headers=JSON)
    assert deep.json()["detail"][0]["type"] == "too_deep"
    shortest_too_long = server.http.post(path, content=b"[" + b"1," * 10_000 + b"1]", headers=JSON)
    assert shortest_too_long.json()["detail"][0]["type"] == "too_long"
    assert "Content-Type: application/json" in server.http.post(path, data={"a": "form"}).text


@pytest.mark.parametrize(
    ("path", "field", "entry"),
    [
        ("/events", "events", {"user_id": "bulk", "item_id": "1"}),
        ("/items", "items", {"item_id": "1"}),
        ("/recommend", "history", "1"),
    ],
)
def test_a_list_holds_ten_thousand_entries(server, path, field, entry):
    assert server.http.post(path, json={field: [entry] * 10_000}).status_code == 200
    (problem,) = server.http.post(path, json={field: [entry] * 10_001}).json()["detail"]
    assert (problem["type"], problem["loc"]) == ("too_long", ["body", field])


def test_a_refusal_is_short_however_wrong_the_request(server):
    reply = server.http.post("/events", json={"events": [{"user_id": "x" * 500}] * 10_000})
    assert (reply.status_code, len(reply.content) < 500) == (422, True)


def test_large_bodies_wait_for_their_turn_and_all_succeed(server):
    body = json.dumps({"history": []}).ljust(200_000)
    with ThreadPoolExecutor(3 * LARGE_BODIES_AT_ONCE) as pool:
        replies = pool.map(lambda _: server.http.post("/recommend", content=body, headers=JSON), range(24))
    assert {reply.status_code for reply in replies} == {200}


def test_a_body_that_never_ends_frees_its_place(start_in_thread):
    server = start_in_thread(body_timeout_seconds=0.2, max_pending_requests=1)
    with server.connect() as connection:
        connection.sendall(head(100) + b"{")
        assert connection.recv(12) == b"HTTP/1.1 408"
    with server.connect() as connection:
        connection.sendall(head(100) + b"{")
    wait_for(lambda: server.metric("request_duration_seconds_count", route="/recommend") == 2, "both to end")
    assert server.http.get("/model").status_code == 200


def test_a_full_queue_refuses_unread_while_the_probes_answer(start_in_thread, holding_ranking):
    server = start_in_thread(max_pending_requests=1)
    with ThreadPoolExecutor() as pool, holding_ranking(server) as held:
        first = pool.submit(server.recommend, history=["1"])
        assert held.wait(60)
        refused = server.http.post("/recommend", content=b"not JSON", headers=JSON)
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert [server.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        assert server.metric("overload_total", reason="queue_full") == 1
    assert first.result()["items"] == server.recommend(history=["1"])["items"]


def test_writes_do_not_take_the_places_of_reads(start_in_thread):
    server = start_in_thread(max_pending_requests=1)
    with server.connect() as connection:
        connection.sendall(head(100).replace(b"/recommend", b"/items") + b"{")
        wait_for(lambda: server.http.post("/items", json={"items": []}).status_code == 503, "a full lane")
        assert server.recommend(history=["1"])["items"]


def test_a_request_that_waited_too_long_is_dropped_before_it_is_ranked(start_in_thread, holding_ranking):
    server = start_in_thread(max_wait_seconds=0.5)
    with ThreadPoolExecutor() as pool, holding_ranking(server) as held:
        pool.submit(server.recommend, history=["3"])
        assert held.wait(60)
        late = pool.submit(server.http.post, "/recommend", json={"history": ["2"]})
        wait_for(server.service.queues.is_behind, "the second request to wait")
        assert server.http.post("/recommend", content=b"not JSON", headers=JSON).status_code == 503
        time.sleep(0.3)
    assert late.result().status_code == 503
    assert server.metric("overload_total", reason="waited_too_long") == 2
    assert server.metric("model_rows_total") == 1

"""`dht4rec serve` as an operator runs it: signals, workers and logs."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from dht4rec.model.errors import InputError
from dht4rec.service.server.metrics_folder import fresh_metrics_folder
from dht4rec.service.server.start import serve
from dht4rec.service.settings import Settings
from tests.support.models import write_model
from tests.support.redis import RedisServer, wait_for

ONE_USE = {"Connection": "close"}


def refuses_connections(server):
    try:
        server.connect().close()
    except ConnectionError:
        return True
    return False


def ask_only(server, pid, **request):
    """The other workers are stopped meanwhile, so this one accepts the connection."""
    with ExitStack() as others:
        for other in set(server.worker_pids()) - {pid}:
            os.kill(other, signal.SIGSTOP)
            others.callback(os.kill, other, signal.SIGCONT)
        return server.http.post("/recommend", json=request).raise_for_status().json()


def test_workers_share_their_metrics_swap_together_and_are_replaced(start_server, tmp_path, redis_server):
    write_model(tmp_path / "models")
    server = start_server(model=tmp_path / "models", store=redis_server.url, workers=4, quality_sample_rate=1)
    server.http.headers.update(ONE_USE)
    workers = server.worker_pids()
    server.add_events("ann", ["1", "2"])
    assert len(workers) == 4
    assert {ask_only(server, pid, user_id="ann")["source"] for pid in workers * 25} == {"model"}
    assert [server.metric("recommendations_total") for _ in range(8)] == [100] * 8
    assert server.metric("model_rows_total") == 4
    wait_for(lambda: server.metric("batch_size_count") == 100, "every worker's histograms")

    server.http.delete("/users/ann")
    assert {ask_only(server, pid, user_id="ann")["source"] for pid in workers} == {"popular"}
    assert redis_server.call("KEYS", "*ann*") == []

    os.kill(workers[0], signal.SIGKILL)
    wait_for(lambda: len(server.worker_pids()) == 5, "a new worker")
    newer = write_model(tmp_path / "models", seed=1).name
    wait_for(lambda: server.metric("model_swaps_total") == 4, "all workers to swap")
    assert (server.metric("model_info"), server.metric("model_info", version=newer)) == (1, 1)
    assert server.metric("recommendations_total") == 104

    assert server.stop() == 0
    assert refuses_connections(server)
    assert not list(server.folder.glob("dht4rec-metrics-*"))


def test_workers_do_not_outlive_a_killed_supervisor(start_server):
    server = start_server(workers=2)
    server.process.kill()
    wait_for(lambda: refuses_connections(server), "the workers to end")


def test_sigterm_fails_readiness_then_finishes_the_requests_in_flight(start_server):
    server = start_server(shutdown_delay_seconds=2, body_timeout_seconds=600, shutdown_timeout_seconds=600)
    body = b'{"history": ["1"]}'
    with server.connect() as in_flight:
        head = b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        in_flight.sendall(head + b"Content-Length: %d\r\nExpect: 100-continue\r\n\r\n" % len(body))
        assert in_flight.recv(100).startswith(b"HTTP/1.1 100")
        server.process.terminate()
        wait_for(lambda: server.http.get("/readyz").status_code == 503, "the probe to fail")
        wait_for(lambda: refuses_connections(server), "the port to close")
        in_flight.sendall(body)
        assert in_flight.recv(12) == b"HTTP/1.1 200"
    assert server.process.wait(60) == 0


def test_every_acknowledged_event_survives_a_kill_once(start_server):
    server = start_server()
    acknowledged = []

    def write(writer):
        with pytest.raises(httpx.TransportError):
            for number in range(10**6):
                event = {"user_id": "ann", "item_id": f"{writer}-{number}"}
                if server.http.post("/events", json={"events": [event]}).is_success:
                    acknowledged.append(event["item_id"])

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, writer) for writer in range(4)]
        wait_for(lambda: len(acknowledged) >= 100, "the writes")
        server.kill()
    for writer in writers:
        writer.result()
    stored = [event["item_id"] for event in server.start().http.get("/users/ann/history").json()["events"]]
    assert len(stored) == len(set(stored))
    assert set(acknowledged) <= set(stored)


def test_logs_are_json_with_request_ids_and_name_no_user_or_secret(start_server, tmp_path):
    with RedisServer(tmp_path / "redis", password="hush-store") as redis:
        server = start_server(store=redis.url, api_key="hush-key", access_log=True, log_level="DEBUG")
        server.add_events("hush-user", ["1"])
        reply = server.http.get("/users/hush-user/history", headers={"X-Request-ID": "trace-7"})
        assert reply.headers["x-request-id"] == "trace-7"
        odd = server.http.get("/hush-user?q=hush-user", headers={"X-Request-ID": '"} hush-user'})
    refused = server.http.get("/users/hush-user/history")
    assert refused.status_code == 503
    wait_for(lambda: "The store is down" in server.log_text(), "the warning")
    assert "hush" not in server.log_text() + server.http.get("/metrics").text + refused.text
    requests = {line["request_id"]: line for line in server.log_lines() if line["message"] == "request"}
    assert (requests["trace-7"]["route"], requests["trace-7"]["status"]) == ("/users/{id}/history", 200)
    assert requests[odd.headers["x-request-id"]]["route"] == "other"


def test_a_head_that_never_ends_or_never_comes_loses_its_connection(start_server):
    server = start_server(keep_alive_seconds=1)
    with server.connect() as silent, server.connect() as stalled, server.connect() as endless:
        stalled.sendall(b"GET /healthz HTTP/1.1\r\n")
        endless.sendall(b"GET /healthz HTTP/1.1\r\nCookie: ")
        with pytest.raises(ConnectionError):
            for _ in range(100):
                endless.sendall(b"x" * 1_000_000)
        assert silent.recv(1) == stalled.recv(1) == b""
    probe = server.http.head("/readyz")
    assert (probe.status_code, probe.content) == (200, b"")


def test_one_worker_reports_nothing_of_its_dead_predecessor(start_server, tmp_path, monkeypatch):
    (tmp_path / "metrics").mkdir()
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path / "metrics"))
    old = write_model(tmp_path / "models").name
    server = start_server(model=tmp_path / "models")
    server.recommend(history=[])
    assert (server.metric("model_info", version=old), server.metric("recommendations_total")) == (1, 1)
    server.kill()
    write_model(tmp_path / "models", seed=1)
    server.start()
    assert (server.metric("model_info", version=old), server.metric("recommendations_total")) == (0, 0)
    assert server.metric("model_info") == 1


def test_a_missing_metrics_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path / "missing"))
    with pytest.raises(InputError, match="PROMETHEUS_MULTIPROC_DIR"), fresh_metrics_folder():
        pass


def test_several_workers_are_refused_on_windows(models_folder, monkeypatch):
    settings = Settings(model=models_folder, workers=2, port=0)
    monkeypatch.setattr("dht4rec.service.server.start.sys", SimpleNamespace(platform="win32"))
    with pytest.raises(InputError, match="Run one worker"):
        serve(settings)

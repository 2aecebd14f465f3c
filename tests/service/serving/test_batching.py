import asyncio
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from dht4rec.service.serving.batcher import Batcher
from tests.support.redis import wait_for


def test_one_bad_request_among_fifteen_fails_alone(start_in_thread, holding_ranking, monkeypatch, caplog):
    server = start_in_thread(max_wait_seconds=600)
    bodies = [{"history": [str(item) for item in range(1, length)], "k": length} for length in range(2, 16)]
    alone = [server.recommend(**body, include_tree=True)["items"] for body in bodies]
    recommender = server.service.models.current
    rank, sizes = recommender.recommend_pages, []

    def fail_on_k_99(pages):
        sizes.append(len(pages))
        if any(query.k == 99 for (query,) in pages):
            raise RuntimeError
        return rank(pages)

    monkeypatch.setattr(recommender, "recommend_pages", fail_on_k_99)
    with ThreadPoolExecutor(17) as pool, holding_ranking(server) as held:
        pool.submit(server.recommend, history=[])
        assert held.wait(60)
        bad = [{"history": [], "k": 99}, {"history": [], "k": 0}]
        replies = [pool.submit(server.http.post, "/recommend", json=body) for body in bad + bodies]
        wait_for(lambda: len(server.service.queues.rankings) == 15, "the requests to queue")

    assert sizes[:2] == [1, 15]
    assert [reply.result().status_code for reply in replies] == [500, 422] + [200] * 14
    for reply, expected in zip(replies[2:], alone, strict=True):
        assert reply.result().json()["items"] == [
            {**item, "score": pytest.approx(item["score"], abs=1e-4)} for item in expected
        ]
    assert "A request failed." in caplog.messages


def test_a_lone_request_skips_the_queues_and_a_burst_is_still_batched(start_in_thread, monkeypatch):
    server = start_in_thread(max_wait_seconds=600)
    monkeypatch.setattr("dht4rec.service.serving.queues.MAX_SECONDS_ON_LOOP", math.inf)
    body = b'{"history": ["1"]}'
    head = b"POST /recommend HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    request = head + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)
    recommender = server.service.models.current
    rank, sizes = recommender.recommend_pages, []

    def send_a_burst_meanwhile(pages):
        for connection in () if sizes else burst:
            connection.sendall(request)
        sizes.append(len(pages))
        return rank(pages)

    monkeypatch.setattr(recommender, "recommend_pages", send_a_burst_meanwhile)
    with ExitStack() as connections:
        burst = [connections.enter_context(server.connect()) for _ in range(8)]
        wait_for(lambda: len(server._server.server_state.connections) == 8, "the connections")
        monkeypatch.setattr(server.service.queues.histories, "submit", None)
        assert server.recommend(user_id="ada")["source"] == "popular"
        assert {connection.recv(12) for connection in burst} == {b"HTTP/1.1 200"}
    assert sizes == [1, 1, 7]


def test_batches_are_what_queued_up_and_a_cancelled_request_shifts_no_answer():
    async def scenario():
        batches, proceed = [], asyncio.Event()

        async def read(users, _waited):
            batches.append(users)
            await proceed.wait()
            return [f"history of {user}" for user in users]

        batcher = Batcher(read, max_size=2, max_wait_seconds=600)
        running = asyncio.create_task(batcher.run())
        in_flight = batcher.submit("A")
        while not batches:
            await asyncio.sleep(0)
        queued, *others = (batcher.submit(user) for user in "BCDE")
        in_flight.cancel()
        queued.cancel()
        proceed.set()
        answers = await asyncio.gather(*others)
        running.cancel()
        return batches, answers

    batches, answers = asyncio.run(scenario())
    assert batches == [["A"], ["C", "D"], ["E"]]
    assert answers == ["history of C", "history of D", "history of E"]


def test_under_load_the_questions_that_are_on_their_way_share_the_next_batch():
    async def scenario():
        batches = []

        async def rank(users, _waited):
            batches.append(users)
            return users

        async def ask(user, turns):
            for _ in range(turns):
                await asyncio.sleep(0)
            await batcher.submit(user)

        batcher = Batcher(rank, max_size=8, max_wait_seconds=600, turns_between=6)
        running = asyncio.create_task(batcher.run())
        await asyncio.gather(*map(ask, "ABCDEF", [0, 0, 2, 5, 20, 23]))
        running.cancel()
        return batches

    assert asyncio.run(scenario()) == [["A", "B"], ["C", "D"], ["E"], ["F"]]

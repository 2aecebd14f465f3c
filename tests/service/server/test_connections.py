import json

import pytest

# What Java's default client adds to every request on plain HTTP.
OFFER = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABkAAQCAAAA"}
BODY = b'{"history": ["1"], "k": 3}'


@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_to_upgrade_is_declined_and_the_body_is_read(server, chunked):
    expected = server.recommend(history=["1"], k=3)
    for _ in range(2):
        content = iter([BODY[:5], BODY[5:]]) if chunked else BODY
        reply = server.http.post(
            "/recommend", content=content, headers={**OFFER, "Content-Type": "application/json"}
        )
        assert reply.json()["items"] == expected["items"]
    assert server.http.get("/healthz", headers=OFFER).status_code == 200


def test_requests_that_share_a_packet_with_an_offer_are_each_answered_once(server):
    headers = {**OFFER, "Host": "localhost", "Content-Type": "application/json", "Content-Length": len(BODY)}
    lines = ["POST /recommend HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
    last = b"GET /nowhere HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
    with server.connect() as connection:
        connection.sendall(("\r\n".join(lines).encode() + BODY) * 2 + last)
        replies = connection.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    assert [reply[:3] for reply in replies] == [b"200", b"200", b"404"]


@pytest.mark.parametrize("request_", [b"CONNECT localhost:1 HTTP/1.1\r\n\r\n", b"hello\r\n\r\n"])
def test_what_is_no_request_for_a_route_gets_400(server, request_):
    with server.connect() as connection:
        connection.sendall(request_)
        assert connection.recv(12) == b"HTTP/1.1 400"


@pytest.mark.parametrize("ending", [b"Connection: close\r\n", b""])
def test_a_reply_without_a_body_is_not_held_back(server, ending):
    with server.connect() as connection:
        connection.sendall(b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n" + ending + b"\r\n")
        reply = connection.recv(4096)
    assert reply.startswith(b"HTTP/1.1 200") and reply.endswith(b"\r\n\r\n")


def test_a_reply_leaves_in_one_piece_also_after_100_continue(server):
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(BODY)}\r\n"
    with server.connect() as connection:
        connection.sendall(f"POST /recommend HTTP/1.1\r\n{head}Expect: 100-continue\r\n\r\n".encode())
        assert connection.recv(4096) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(BODY)
        assert len(json.loads(connection.recv(4096).partition(b"\r\n\r\n")[2])["items"]) == 3

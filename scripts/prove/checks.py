"""What the proofs share. It needs only the standard library, like the smoke test."""

import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

ROOT = Path(__file__).parents[2]
DASHBOARD = ROOT / "deploy/grafana/dashboards/dht4rec.json"


def expect(holds: object, claim: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {claim}")
    print(f"ok: {claim}", flush=True)


def expect_soon(condition: Callable[[], object], claim: str, seconds: float = 180) -> None:
    """A server that does not answer yet counts as "not yet"."""
    deadline, cause = time.monotonic() + seconds, ""
    while time.monotonic() < deadline:
        try:
            if condition():
                return expect(True, claim)
            cause = ""
        except OSError as error:
            cause = f" ({error})"
        time.sleep(0.5)
    return expect(False, claim + cause)


def call(url: str, body: object = None, method: str | None = None) -> Any:
    """GET, or POST a body, and return the JSON reply. A status of 400 or more raises."""
    data = None if body is None else json.dumps(body).encode()
    request = Request(url, data, {"Content-Type": "application/json"}, method=method)
    with build_opener(ProxyHandler({})).open(request, timeout=30) as reply:
        return json.loads(reply.read() or "null")


def dashboard_queries() -> list[tuple[str, str]]:
    """Return each query with its panel's title. 20 s is Grafana's shortest rate interval for our scrapes."""
    return [
        (panel["title"], target["expr"].replace("$__rate_interval", "20s"))
        for panel in json.loads(DASHBOARD.read_text())["panels"]
        for target in panel.get("targets", ())
    ]

"""The second half of images.sh: take the compose stack through its life, in the images that it built."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from scripts.prove.buildah import Container, compose_services, output, started, stop
from scripts.prove.checks import call, expect, expect_soon
from scripts.prove.smoke import SERVICE, check_service

HOST_USER = 1000


def succeeds(command: list[str]) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


class Stack:
    def __init__(self, work: Path) -> None:
        self.volumes = work / "volumes"
        self.serve, self.train = Container("serve", self.volumes), Container("train", self.volumes)
        self.services = compose_services()

    def job(self, *instead: str) -> list[str]:
        return self.train.command(self.services["prepare"], *instead)

    def service(self, *instead: str) -> list[str]:
        return self.serve.command(self.services["service"], *instead)

    def is_healthy(self) -> bool:
        return succeeds(self.service(*self.serve.config["Healthcheck"]["Test"][1:]))

    @contextmanager
    def redis(self) -> Iterator[None]:
        """The compose file's command and health check, on this machine's redis-server."""
        redis, folder = self.services["redis"], self.volumes / "redis"
        folder.mkdir(parents=True, exist_ok=True)
        with started(redis["command"], cwd=folder, stdout=subprocess.DEVNULL):
            expect_soon(lambda: succeeds(["sh", "-c", redis["healthcheck"]["test"][1]]), "Redis is healthy")
            yield

    @contextmanager
    def serving(self) -> Iterator["subprocess.Popen[str]"]:
        with started(self.service()) as process:
            expect_soon(self.is_healthy, "the image's health check passes")
            yield process


def check_images(stack: Stack) -> None:
    size = stack.serve.megabytes()
    expect(size < 750, f"the serving image holds {size:.0f} MB, which is under 750")
    print(f"The training image holds {stack.train.megabytes():.0f} MB.")
    users = {output(*stack.job("id", "-u")), output(*stack.service("id", "-u"))}
    expect(users == {"10001"}, "both run as user 10001")
    imports = [succeeds(stack.service("python", "-c", f"import {name}")) for name in ("faiss", "torch")]
    expect(imports == [True, False], "the serving image has faiss and no torch")
    cuda = output(*stack.job("python", "-c", "import torch; print(torch.version.cuda)"))
    expect(cuda == "None", "the training image has a CPU build of torch")
    expect(not stack.is_healthy(), "the health check fails while nothing serves")


def check_first_start(stack: Stack) -> None:
    with stack.redis():
        with started(stack.job()):
            snapshot = stack.volumes / "models/.unfinished.safetensors"
            expect_soon(snapshot.exists, "the job trains, and is killed half way", seconds=600)
        subprocess.run(stack.job(), check=True)
        with stack.serving() as service:
            check_service()
            check_retraining(stack)
            expect(call(f"{SERVICE}/users/1/history")["events"], "user 1 has a history to erase")
            call(f"{SERVICE}/users/1", method="DELETE")
            call(f"{SERVICE}/events", {"events": [{"user_id": "late", "item_id": "sku-1"}]})
            expect(stop(service) == 0, "SIGTERM ends the service with exit code 0")


def check_retraining(stack: Stack) -> None:
    def live() -> Any:
        return call(f"{SERVICE}/model")["version"]

    first = live()
    retrain = stack.job("/opt/jobs/retrain.sh", "--epochs", "1", "--max-regression", "1")
    subprocess.run(retrain, check=True)
    expect_soon(lambda: live() != first, "a version retrained from the store goes live")
    subprocess.run(stack.job("dht4rec", "promote", "/models", first), check=True)
    expect_soon(lambda: live() == first, "promoting the first version rolls back")


def check_second_start(stack: Stack) -> None:
    with stack.redis():
        expect(
            output(*stack.job()).count("already") == 2, "after Redis was killed, the job has nothing to do"
        )
        with stack.serving():
            check_changes_last()


def check_own_log(stack: Stack) -> None:
    """The log is a backup of the store, so this restores one too."""
    backup = stack.volumes.parent / "my backup"
    backup.mkdir()
    os.chown(backup, HOST_USER, HOST_USER)
    dump = ["dht4rec", "dump", "--out", "/backup/events.parquet", "--items", "/backup/items.parquet"]
    flags = [f"--user={HOST_USER}", f"--volume={backup}:/backup"]
    with stack.redis():
        subprocess.run(stack.train.command(stack.services["prepare"], *dump, flags=flags), check=True)
        stack.services = compose_services(
            EVENTS=f"{backup}/events.parquet", ITEMS=f"{backup}/items.parquet", TRAIN_FLAGS="--epochs 2"
        )
        refusal = subprocess.run(stack.job(), capture_output=True, text=True)
        expect("down --volumes" in refusal.stderr, "a log of one's own is not mixed with the shop")
    shutil.rmtree(stack.volumes)
    with stack.redis():
        subprocess.run(stack.job(), check=True)
        with stack.serving():
            check_service()
            check_changes_last()


def check_changes_last() -> None:
    late, erased = (call(f"{SERVICE}/recommend", {"user_id": user})["source"] for user in ("late", "1"))
    expect((late, erased) == ("model", "popular"), "the posted event is there, and the erased user is not")


def main() -> None:
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    stack = Stack(Path(sys.argv[1]))
    for check in (check_images, check_first_start, check_second_start, check_own_log):
        check(stack)


if __name__ == "__main__":
    main()

"""Run the compose file's services in buildah's containers, as `docker-compose config` resolves them."""

import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from scripts.prove.checks import ROOT


def output(*command: str | Path, **options: Any) -> str:
    return str(subprocess.check_output(command, text=True, **options)).strip()


def compose_services(**variables: str) -> dict[str, Any]:
    """Only these variables count: neither the caller's environment nor a .env file fills in others."""
    command = ["docker-compose", "--env-file", os.devnull, "config", "--format", "json"]
    config = output(*command, cwd=ROOT, env={"PATH": os.environ["PATH"], **variables})
    return dict(json.loads(config)["services"])


@contextmanager
def started(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Leaving the block is `kill -9`, for the process and all that it started."""
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for pid in process_tree(process.pid):
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)


def stop(run: "subprocess.Popen[str]") -> int:
    """As `docker stop` does, send SIGTERM to the container's command alone, and return its exit code."""
    commands = ((pid, Path(f"/proc/{pid}/cmdline").read_text()) for pid in process_tree(run.pid))
    os.kill(next(pid for pid, command in commands if not command.startswith("buildah")), signal.SIGTERM)
    return run.wait(60)


def process_tree(pid: int) -> list[int]:
    """The process and all that it started, each before its children."""
    tree = [pid]
    with suppress(ProcessLookupError, FileNotFoundError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                tree += process_tree(int(child))
    return tree


class Container:
    """A container of one of the images that images.sh built. Named volumes are folders under `volumes`."""

    def __init__(self, target: str, volumes: Path) -> None:
        self.name = output(
            "buildah", "from", "--pull-never", "--add-host=redis:127.0.0.1", f"localhost/{target}"
        )
        self.root = Path(output("buildah", "mount", self.name))
        self.config = json.loads(output("buildah", "inspect", self.name))["Docker"]["config"]
        self._volumes = volumes

    def megabytes(self) -> float:
        return int(output("du", "--summarize", "--bytes", self.root).split()[0]) / 1e6

    def command(self, service: dict[str, Any], *instead: str, flags: Sequence[str] = ()) -> list[str]:
        """Return what runs the service's command, or another, with its environment and its mounts."""
        flags = [*flags, "--network=host"]
        flags += [f"--cap-drop={capability}" for capability in service["cap_drop"]]
        flags += [f"--env={name}={value}" for name, value in service["environment"].items()]
        for mount in service["volumes"]:
            source = self._volume(mount) if mount["type"] == "volume" else mount["source"]
            flags.append(f"--volume={source}:{mount['target']}:{'ro' if mount.get('read_only') else 'rw'}")
        return ["buildah", "run", *flags, self.name, "--", *(instead or service["command"])]

    def _volume(self, mount: dict[str, Any]) -> Path:
        folder: Path = self._volumes / mount["source"]
        if not folder.exists():
            # As Docker does, a new volume takes the owner of the image's folder.
            owner = (self.root / mount["target"].lstrip("/")).stat()
            folder.mkdir(parents=True)
            shutil.chown(folder, owner.st_uid, owner.st_gid)
        return folder

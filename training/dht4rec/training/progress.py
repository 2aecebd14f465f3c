"""What a run tells its user while it works, on standard error."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


class Reporter:
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)

    def say(self, line: str) -> None:
        self._console.print(line, emoji=False)

    def epoch(self, point: Mapping[str, Any]) -> None:
        ndcg = point["validation_ndcg"]
        validation = "" if ndcg is None else f", validation NDCG@10 {ndcg:.4f}"
        self.say(f"  epoch {point['epoch']}: loss {point['loss']:.3f}{validation} ({point['seconds']:.0f} s)")

    @contextmanager
    def bar(self, title: str, epochs: int) -> Iterator[Callable[[float], None]]:
        """Yield a function that takes the epochs done. The bar shows only on a terminal."""
        columns = TextColumn(title), BarColumn(), TextColumn("epoch {task.completed:.1f} of {task.total}")
        hidden = not self._console.is_terminal
        with Progress(
            *columns, TimeElapsedColumn(), console=self._console, transient=True, disable=hidden
        ) as bar:
            task = bar.add_task(title, total=epochs)
            yield lambda done: bar.update(task, completed=done)

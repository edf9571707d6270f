"""Progress bars, on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich import progress
from rich.console import Console


@dataclass(frozen=True)
class Progress:
    visible: bool = True

    @contextmanager
    def bar(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Yield a function that takes how much of `total` is done."""
        if not self.visible:
            yield lambda done: None
            return
        with progress.Progress(
            progress.TextColumn("{task.description:<44}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            refresh_per_second=4,
        ) as bars:
            task = bars.add_task(description, total=total)
            yield lambda done: bars.update(task, completed=done)
            bars.update(task, total=total or 1, completed=total or 1)

    def say(self, message: str) -> None:
        if self.visible:
            Console(stderr=True).print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


SILENT = Progress(visible=False)

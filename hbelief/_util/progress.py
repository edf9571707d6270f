"""Progress, on standard error: one bar at a time, and a lasting line for each step that took a while."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic

from rich import progress
from rich.console import Console

_SECONDS_WORTH_A_LINE = 10
_DESCRIPTION_WIDTH = 44


@dataclass(frozen=True)
class Progress:
    visible: bool = True

    @contextmanager
    def bar(self, description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
        """Yield a function that takes how much of `total` is done."""
        if not self.visible:
            yield lambda done: None
            return
        console, started = Console(stderr=True), monotonic()
        with progress.Progress(
            progress.TextColumn(f"{{task.description:<{_DESCRIPTION_WIDTH}}}", markup=False),
            progress.BarColumn(bar_width=20),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not (console.is_interactive or console.is_jupyter),
            refresh_per_second=4,
        ) as bars:
            task = bars.add_task(description, total=total)
            yield lambda done: bars.update(task, completed=done)
        if (seconds := monotonic() - started) >= _SECONDS_WORTH_A_LINE:
            self.say(f"{description:<{_DESCRIPTION_WIDTH}} {seconds:,.0f} s")

    def say(self, message: str) -> None:
        if self.visible:
            Console(stderr=True).print(message, markup=False, highlight=False, emoji=False, soft_wrap=True)


SILENT = Progress(visible=False)

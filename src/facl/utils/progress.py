"""Progress on standard error: a bar on a terminal, periodic lines in a log."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

logger = logging.getLogger("facl")

INITIAL_DELAY_SECONDS = 1.0
LOG_INTERVAL_SECONDS = 20.0


class ProgressMeter:
    def __init__(self, title: str, total: int, unit: str, initial_count: int) -> None:
        self._title, self._total, self._unit = title, total, unit
        self._completed_count = self._initial_count = initial_count
        self._start_time = time.monotonic()
        self._next_log_time = self._start_time + INITIAL_DELAY_SECONDS
        self._is_bar_started = False

    def advance(self, count: int, note: str = "") -> None:
        self._completed_count += count
        now = time.monotonic()
        elapsed_seconds = now - self._start_time
        if elapsed_seconds < INITIAL_DELAY_SECONDS or not logger.isEnabledFor(logging.INFO):
            return
        rate = max(self._completed_count - self._initial_count, 1) / elapsed_seconds
        remaining = timedelta(seconds=round(max(self._total - self._completed_count, 0) / rate))
        speed = f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
        status = f"{note}{', ' if note else ''}{speed} {self._unit}/s, {remaining} left"
        if self._bar.console.is_terminal:
            self._bar.update(self._bar.task_ids[0], completed=self._completed_count, status=status)
            self._bar.start()
            self._is_bar_started = True
        elif now >= self._next_log_time:
            self._next_log_time = now + LOG_INTERVAL_SECONDS
            percent = 100 * self._completed_count / self._total
            logger.info("%s: %d%%, %s", self._title, percent, status)

    def close(self) -> None:
        if self._is_bar_started:
            self._bar.stop()

    @cached_property
    def _bar(self) -> "Progress":
        # Importing rich would be a large part of a short command's run time.
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TextColumn("{task.fields[status]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
        )
        bar.add_task(self._title, total=self._total, status="")
        return bar


@contextmanager
def track_progress(
    title: str, total: int, unit: str = "images", done: int = 0
) -> Iterator[ProgressMeter]:
    """Show progress while the `facl` logger is at INFO, starting from `done` of `total`."""
    with closing(ProgressMeter(title, max(total, 1), unit, done)) as meter:
        yield meter

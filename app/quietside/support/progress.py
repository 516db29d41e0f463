"""Long work: how it is spread over threads, how it reports its progress, and that report on a terminal."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from itertools import count
from typing import TypeVar

import rich.progress
from rich.console import Console

Progress = Callable[[str, int, int | None], None]
"""Called with the name of a task, the units done, and the units in all if they are known."""

Item = TypeVar("Item")
Result = TypeVar("Result")

compiling: list[Callable[[], None]] = []
"""Each is called whenever a function has been compiled."""

_LOG_EVERY_S = 10.0
_TASKS_AHEAD = 8


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Generator[tuple[Item, Result]]:
    """Each item with its result, in order. The threads run only a few items ahead of the caller."""
    if workers <= 1:
        yield from ((item, work(item)) for item in items)
        return
    pool, pending = ThreadPoolExecutor(workers), deque[tuple[Item, Future[Result]]]()
    try:
        for item in items:
            pending.append((item, pool.submit(work, item)))
            if len(pending) >= _TASKS_AHEAD * workers:
                first, future = pending.popleft()
                yield first, future.result()
        yield from ((item, future.result()) for item, future in pending)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def silent(task: str, done: int, total: int | None) -> None:
    """Report nothing."""


@contextmanager
def terminal_progress(*, enabled: bool = True, quiet_s: float = 0.0) -> Iterator[Progress]:
    """Bars on a terminal. Elsewhere, a line per task every ten seconds, but none in the first `quiet_s`."""
    console = Console(stderr=True, markup=False, highlight=False)
    if not enabled:
        yield silent
        return
    first_s, compiled = time.monotonic() + quiet_s - _LOG_EVERY_S, count(1)
    with _bars(console) if console.is_terminal else nullcontext(_lines(console, first_s)) as progress:
        compiling.append(
            report := lambda: progress("Compiling, for up to a minute after an install", next(compiled), None)
        )
        try:
            yield progress
        finally:
            compiling.remove(report)


@contextmanager
def _bars(console: Console) -> Iterator[Progress]:
    columns = (
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TimeRemainingColumn(),
    )
    tasks: dict[str, rich.progress.TaskID] = {}
    with rich.progress.Progress(*columns, console=console, transient=True) as bars:

        def report(task: str, done: int, total: int | None) -> None:
            if task not in tasks:
                tasks[task] = bars.add_task(task, total=total)
            bars.update(tasks[task], completed=done, total=total)

        yield report


def _lines(console: Console, first_s: float) -> Progress:
    reported_s: dict[str, float] = {}

    def report(task: str, done: int, total: int | None) -> None:
        if time.monotonic() - reported_s.get(task, first_s) >= _LOG_EVERY_S:
            reported_s[task] = time.monotonic()
            console.print(f"{task}: {done:,}" + (f" of {total:,}" if total else ""), soft_wrap=True)

    return report

"""How long work reports its progress, without knowing who is watching."""

from collections.abc import Callable

Progress = Callable[[str, int, int | None], None]
"""Called with the name of a task, the units done, and the units in all if they are known."""


def silent(task: str, done: int, total: int | None) -> None:
    """Report nothing."""

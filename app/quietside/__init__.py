"""How road traffic sounds at a home, on its loud side and on its quiet side."""

from typing import TYPE_CHECKING, Any

from quietside.errors import QuietsideError

if TYPE_CHECKING:
    from quietside.frames import estimate

__all__ = ["QuietsideError", "estimate"]


def __getattr__(name: str) -> Any:
    """Import the numerical libraries only when they are needed, so that the command line starts at once."""
    if name == "estimate":
        from quietside.frames import estimate

        return estimate
    raise AttributeError(f"module 'quietside' has no attribute '{name}'")

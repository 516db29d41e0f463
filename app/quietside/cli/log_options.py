"""The options on reading a meter's log, which several commands share."""

from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from quietside.support.installation import require_extra

if TYPE_CHECKING:
    from quietside.measure.logs.samples import LogOptions

Order = StrEnum("Order", ["dmy", "mdy", "ymd"])
Edge = StrEnum("Edge", ["start", "end"])
Curve = StrEnum("Curve", {"A": "A", "C": "C", "Z": "Z"})

_LOG, AUDIO = "What the log does not say", "Audio"
_MOMENTS = ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"]

Timezone = Annotated[
    str | None, Option(metavar="ZONE", help="Where it was measured, such as Europe/Oslo.", rich_help_panel=_LOG)
]
UtcOffset = Annotated[
    float | None, Option(metavar="H", help="The meter's clock is always this far ahead of UTC.", rich_help_panel=_LOG)
]
Column = Annotated[str | None, Option(metavar="NAME", help="In place of the one that is found.", rich_help_panel=_LOG)]
Dates = Annotated[Order | None, Option(help="The order in dates such as 01/02/2024.", rich_help_panel=_LOG)]
Stamps = Annotated[Edge | None, Option(help="Which end of its step a time marks.", rich_help_panel=_LOG)]
Weighting = Annotated[
    Curve | None, Option(case_sensitive=False, help="Of levels that do not name theirs.", rich_help_panel=_LOG)
]
Start = Annotated[
    datetime | None,
    Option(
        formats=_MOMENTS,
        metavar="TIME",
        help="Such as 2024-03-31T14:05, for audio or elapsed seconds.",
        rich_help_panel=_LOG,
    ),
]
Offset = Annotated[float, Option(metavar="DB", help="Add this to every level.", rich_help_panel=_LOG)]
FullScale = Annotated[
    float | None, Option(metavar="DB", help="The level that a sample of 1.0 stands for.", rich_help_panel=AUDIO)
]
Channel = Annotated[int | None, Option(min=1, metavar="N", help="Counting from 1.", rich_help_panel=AUDIO)]


def log_options_of(context: Context, full_scale: float | None = None) -> "LogOptions":
    """From whichever of the options on reading a log the command has."""
    require_extra("measure")
    from quietside.measure.logs.samples import LogOptions

    return LogOptions.from_options(context.params | {"full_scale": full_scale})

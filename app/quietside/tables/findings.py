"""What an analysis hands to the command line or the API."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from quietside.indicators.catalogue import Indicator
from quietside.support.fitted import Fitted

MAIN = ""
"""The name of the table that goes where the user asked."""


class Sheet(NamedTuple):
    """A table, and the units and meanings of its columns."""

    table: pd.DataFrame
    columns: Iterable[Indicator]


@dataclass
class Findings:
    """`about` is the metadata of every sheet. `notes` are sentences that the user should read."""

    sheets: dict[str, Sheet]
    draw: Callable[[Figure], None]
    about: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    model: Fitted | None = None

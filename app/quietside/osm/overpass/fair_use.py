"""What a data directory has asked of the map server in the last day, and when it may ask again."""

import re
import time
from collections.abc import Callable
from pathlib import Path

from quietside.support.errors import DownloadError, LimitError
from quietside.support.files import atomic_write

BYTES_PER_DAY = 1_000_000_000
"""The public servers' guideline: dev.overpass-api.de/overpass-doc/en/preface/commons.html."""
USUAL_PER_DAY = 200
"""Of requests. Whoever allows more has a server of their own, and the bytes grow in proportion."""
LONGEST_WAIT_S = 120.0

_DAY_S = 86_400
_ENTRY = re.compile(r"^(\d+) (\d+) (\d+)$", re.MULTILINE)
_REMEDY = (
    "Add an extract of your region, such as one from download.geofabrik.de, with `quietside osm add URL`. Or work"
    " offline, which leaves those homes as no_data."
)


class FairUse:
    """A ledger with a line for each request: its time, its bytes, and the end of the rest after it.

    Those who write to it hold the lock of its folder.
    """

    def __init__(
        self,
        ledger: Path,
        per_day: int,
        sleep: Callable[[float], None] = time.sleep,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._ledger, self._per_day, self._sleep, self._clock = ledger, per_day, sleep, clock

    def _recent(self) -> list[tuple[int, int, int]]:
        text = self._ledger.read_text(encoding="utf-8") if self._ledger.exists() else ""
        entries = [(int(at_s), int(size), int(until_s)) for at_s, size, until_s in _ENTRY.findall(text)]
        return [entry for entry in entries if self._clock() - entry[0] < _DAY_S]

    def _write(self, entries: list[tuple[int, int, int]]) -> None:
        with atomic_write(self._ledger) as draft:
            draft.write_text("".join(f"{at_s} {size} {until_s}\n" for at_s, size, until_s in entries), encoding="utf-8")

    def check(self, wanted: int) -> None:
        recent = self._recent()
        if wanted > (left := max(0, self._per_day - len(recent))):
            raise LimitError(
                f"Homes outside the loaded maps need {wanted:,} downloads, and fair use of the map server leaves"
                f" {left:,} of {self._per_day:,} a day. {_REMEDY}"
            )
        most_bytes = BYTES_PER_DAY * max(1, self._per_day / USUAL_PER_DAY)
        if wanted and sum(size for _, size, _ in recent) >= most_bytes:
            raise LimitError(f"Today's downloads have reached fair use, {most_bytes / 1e9:g} GB. {_REMEDY}")

    def begin(self, still_wanted: Callable[[], None]) -> None:
        """Sit out any rest, and count a request."""
        self.check(1)
        until_s = max((until_s for *_, until_s in self._recent()), default=0)
        if (wait_s := until_s - self._clock()) > LONGEST_WAIT_S:
            raise DownloadError(f"it has asked for a rest of {wait_s / 60:.0f} more minutes")
        while (wait_s := until_s - self._clock()) > 0:
            still_wanted()
            self._sleep(min(wait_s, 1.0))
        self._write([*self._recent(), (int(self._clock()), 0, 0)])

    def end(self, size: int, rest_s: float) -> None:
        """Of the request that began last."""
        now_s = self._clock()
        self._write([*self._recent()[:-1], (int(now_s), size, int(now_s + rest_s + 1) if rest_s else 0)])

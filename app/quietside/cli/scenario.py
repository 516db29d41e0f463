"""`quietside scenario`."""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from quietside.cli import options as shared
from quietside.cli.estimate import NO_ROW_ANSWERED
from quietside.cli.options import refuse_overwriting


def scenario(
    homes: shared.Homes,
    changes: Annotated[Path, Option(metavar="FILE", help="JSON with walls, buildings and roads.")],
    output: shared.Table,
    hourly: shared.Hourly = None,
    at_point: shared.AtPoint = False,
    crs: shared.Crs = None,
    window: shared.Window = "open",
    periods: shared.Periods = "7,19,23",
    workers: shared.Workers = None,
    osm: shared.Osm = None,
    sample: shared.Sample = None,
    offline: shared.Offline = None,
    traffic: shared.Traffic = None,
    buildings: shared.Buildings = None,
    traffic_scale: shared.TrafficScale = 1.0,
    reflections: shared.Reflections = None,
    wall_loss: shared.WallLoss = None,
) -> None:
    """Compare homes before and after new walls, buildings or traffic. It takes seconds a home."""
    from quietside.exposure.conditions import parse_conditions
    from quietside.exposure.estimates import Options
    from quietside.exposure.estimator import Estimator
    from quietside.indicators.dwelling import HOURS
    from quietside.planning.changes import read_changes
    from quietside.planning.scenario import compare, write_compared_hours, write_comparison
    from quietside.support.progress import terminal_progress
    from quietside.support.settings import load_settings
    from quietside.tables import check_writable, find_receivers, read_table
    from quietside.tables.user_data import read_overrides

    settings = load_settings(osm=osm or None, sample=sample, offline=offline, workers=workers)
    refuse_overwriting([output, hourly], [homes, changes, traffic, buildings])
    frame, wanted = read_table(homes), read_changes(changes)
    conditions = parse_conditions(window, periods, traffic_scale, reflections, wall_loss)
    overrides = read_overrides(traffic, buildings, crs)
    options = Options("physics", at_point, conditions, overrides, keep_hours=hourly is not None)
    check_writable(output, len(frame))
    if hourly:
        check_writable(hourly, len(frame) * len(options.facades) * HOURS)
    with terminal_progress() as progress:
        found = compare(Estimator(settings, progress), find_receivers(frame, crs), options, wanted, progress)
    write_comparison(frame, found, output)
    if hourly:
        write_compared_hours(frame, found, hourly)
    statuses = Counter(found.before.status)
    print(f"Wrote {output}: {', '.join(f'{count:,} {name}' for name, count in statuses.items())}.", file=sys.stderr)
    if len(frame) and not statuses["ok"]:
        raise Exit(NO_ROW_ANSWERED)

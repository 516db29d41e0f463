"""`quietside traffic`."""

import sys

from quietside.cli import options as shared
from quietside.cli.outputs import refuse_overwriting
from quietside.errors import ExtractError


def traffic(
    output: shared.Table,
    crs: shared.Crs = None,
    workers: shared.Workers = None,
    osm: shared.Osm = None,
    sample: shared.Sample = None,
    offline: shared.Offline = None,
    traffic: shared.Traffic = None,
    buildings: shared.Buildings = None,
    traffic_scale: shared.TrafficScale = 1.0,
) -> None:
    """Write the traffic that the estimates assume on every road of the loaded maps."""
    from quietside.exposure.conditions import Conditions
    from quietside.exposure.provenance import describe_maps
    from quietside.exposure.road_table import ROAD_COLUMNS, road_tables
    from quietside.osm.atlas import atlas_opener
    from quietside.progress import terminal_progress
    from quietside.settings import load_settings
    from quietside.tables import check_writable, write_table
    from quietside.tables.own_data import read_overrides
    from quietside.tables.results import dictionary

    settings = load_settings(osm=osm or None, sample=sample, offline=offline, workers=workers)
    scale = Conditions(traffic_scale=traffic_scale).traffic_scale
    refuse_overwriting([output], [traffic, buildings])
    check_writable(output)
    overrides = read_overrides(traffic, buildings, crs)
    with terminal_progress() as progress:
        extracts = atlas_opener(settings, progress)().extracts()
        if not extracts:
            raise ExtractError("No map is loaded. Use --osm FILE or --sample, or `quietside osm add FILE` first.")
        about = {"settings": {"traffic_scale": scale, **overrides.summary()}, **describe_maps(extracts)}
        tables = road_tables(extracts, overrides, scale, settings.workers, progress)
        write_table(tables, output, metadata=about, dictionary=dictionary(ROAD_COLUMNS))
    print(f"Wrote {output}.", file=sys.stderr)

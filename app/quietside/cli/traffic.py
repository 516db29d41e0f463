"""`quietside traffic`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from quietside.cli import options as shared
from quietside.cli.options import refuse_overwriting


def traffic(
    output: Annotated[
        Path, Option("--output", "-o", metavar="OUT", help="A table such as .gpkg, or a .graphml for osmnx.")
    ],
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
    from quietside.osm.maps import MapCatalogue
    from quietside.planning.road_table import ROAD_COLUMNS, road_graph, road_tables
    from quietside.support.files import atomic_write
    from quietside.support.progress import terminal_progress
    from quietside.support.settings import load_settings
    from quietside.tables import check_writable, write_table
    from quietside.tables.results import dictionary
    from quietside.tables.user_data import read_overrides

    settings = load_settings(osm=osm or None, sample=sample, offline=offline, workers=workers)
    scale = Conditions(traffic_scale=traffic_scale).traffic_scale
    refuse_overwriting([output], [traffic, buildings])
    is_graph = output.suffix.lower() == ".graphml"
    check_writable(output.with_suffix(".gpkg") if is_graph else output)
    overrides = read_overrides(traffic, buildings, crs)
    with terminal_progress() as progress:
        extracts = MapCatalogue(settings, progress).current().extracts()
        work = (extracts, overrides, scale, settings.workers, progress)
        if is_graph:
            import osmnx

            with atomic_write(output) as draft:
                osmnx.save_graphml(road_graph(*work), draft)
        else:
            about = {"settings": {"traffic_scale": scale, **overrides.summary()}, **describe_maps(extracts)}
            write_table(road_tables(*work), output, metadata=about, dictionary=dictionary(ROAD_COLUMNS))
    print(f"Wrote {output}.", file=sys.stderr)

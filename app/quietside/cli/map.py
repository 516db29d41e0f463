"""`quietside map`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from quietside.cli import options as shared
from quietside.cli.options import refuse_overwriting
from quietside.support.errors import OutputError


def draw_map(
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="OUT", help="A .tif of the ground, or a .gpkg of every building's façades."),
    ],
    bbox: shared.Bbox = None,
    indicator: Annotated[str, Option(metavar="NAME", help="What the .tif and the picture show.")] = "lden",
    hour: Annotated[int | None, Option(min=0, max=23, metavar="H", help="For an hourly indicator.")] = None,
    resolution: shared.Resolution = 10.0,
    height: Annotated[float, Option(min=0.5, max=300, metavar="M", help="Above the ground.")] = 4.0,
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
) -> None:
    """Write a noise map, and a PNG of it beside it."""
    from quietside.exposure.conditions import parse_conditions
    from quietside.exposure.estimates import Options
    from quietside.exposure.estimator import Estimator
    from quietside.exposure.provenance import provenance
    from quietside.planning import noise_map
    from quietside.planning.pictures import Picture
    from quietside.planning.raster import write_geotiff
    from quietside.planning.view import box_to_map
    from quietside.support.progress import terminal_progress
    from quietside.support.settings import load_settings
    from quietside.tables import check_writable, write_table
    from quietside.tables.results import dictionary
    from quietside.tables.user_data import read_overrides

    settings = load_settings(osm=osm or None, sample=sample, offline=offline, workers=workers)
    shown, png, is_raster = (
        noise_map.find_indicator(indicator, hour),
        output.with_name(f"{output.name}.png"),
        _is_raster(output),
    )
    refuse_overwriting([output], [traffic, buildings])
    check_writable(output.with_suffix(".gpkg") if is_raster else output)
    conditions, overrides = parse_conditions(window, periods, traffic_scale), read_overrides(traffic, buildings, crs)
    options = Options("surrogate", is_raster, conditions, overrides, keep_hours=hour is not None, whole_buildings=True)
    when = "" if hour is None else f", {hour:02}:00 to {hour + 1:02}:00"
    with terminal_progress() as progress:
        estimator = Estimator(settings, progress)
        maps = estimator.catalogue.current()
        box = box_to_map(bbox, maps)
        about = provenance(options, maps) | {"map": {"bbox": box, "height_m": height, "hour": hour}}
        if is_raster:
            raster = noise_map.ground_raster(
                estimator, maps, box, (resolution, height), (shown, hour), options, progress
            )
            write_geotiff(raster, output, shown, about)
            picture = Picture(maps, box, [f"{height:g} m above the ground{when}"])
            picture.draw_raster(raster, shown)
        else:
            points, places, values = noise_map.facade_layer(
                estimator, maps, box, height, (shown, hour), options, progress
            )
            write_table(points, output, metadata=about, dictionary=dictionary(noise_map.FACADE_COLUMNS))
            picture = Picture(maps, box, [f"The {facade} exposed façade{when}" for facade in options.facades])
            picture.draw_points(places, values, shown, width_m=6.0)
        picture.save(png)
    print(f"Wrote {output} and {png}.", file=sys.stderr)


def _is_raster(output: Path) -> bool:
    if output.suffix.lower() not in (".tif", ".tiff", ".gpkg", ".geojson", ".parquet"):
        raise OutputError("A map is written as .tif, or its façades as .gpkg, .geojson or .parquet. The PNG comes too.")
    return output.suffix.lower().startswith(".tif")

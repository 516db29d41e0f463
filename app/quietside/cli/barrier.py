"""`quietside barrier`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from quietside.cli import options as shared
from quietside.cli.options import refuse_overwriting
from quietside.support.errors import InputError

_MARGIN_DEGREES = 0.0004


def _levels(text: str, what: str, least: float, most: float) -> list[float]:
    try:
        levels = list(map(float, text.split(",")))
        if all(least <= level <= most for level in levels):
            return levels
    except ValueError:
        pass
    raise InputError(f"The {what} are numbers from {least:g} to {most:g} with commas between them.")


def barrier(
    wall: Annotated[Path, Option(metavar="FILE", help="A layer with the wall's line.")],
    area: Annotated[Path, Option(metavar="FILE", help="A layer with the polygon to protect.")],
    output: shared.Table,
    heights: Annotated[str, Option(metavar="M,M,...", help="The heights to try.")] = "2,3,4,5,6",
    absorptions: Annotated[str, Option(metavar="A,A,...", help="The absorptions to try.")] = "0.02,0.45",
    homes: Annotated[
        Path | None, Option(metavar="FILE", help="Receivers at their loud façade.", show_default="the area's grid")
    ] = None,
    limit: Annotated[float, Option(min=20, max=120, metavar="DB", help="On the daytime LAeq.")] = 55.0,
    share: Annotated[float, Option(min=0, max=1, help="Of the receivers that must be under the limit.")] = 1.0,
    crs: shared.Crs = None,
    periods: shared.Periods = "7,19,23",
    workers: shared.Workers = None,
    osm: shared.Osm = None,
    sample: shared.Sample = None,
    offline: shared.Offline = None,
    traffic: shared.Traffic = None,
    buildings: shared.Buildings = None,
    traffic_scale: shared.TrafficScale = 1.0,
) -> None:
    """Try every height and absorption of a noise wall. Writes the designs, their effects and a PNG."""
    import numpy as np
    import shapely

    from quietside.exposure.conditions import parse_conditions
    from quietside.exposure.estimates import Options
    from quietside.exposure.estimator import Estimator
    from quietside.planning.barrier import DESIGN_COLUMNS, EFFECT_COLUMNS, GRID_M, design_barrier
    from quietside.planning.noise_map import find_indicator
    from quietside.planning.pictures import Picture
    from quietside.support.progress import terminal_progress
    from quietside.support.settings import load_settings
    from quietside.tables import check_writable, find_receivers, read_table, write_table
    from quietside.tables.results import dictionary
    from quietside.tables.user_data import read_overrides, read_shapes

    settings = load_settings(osm=osm or None, sample=sample, offline=offline, workers=workers)
    factors = _levels(heights, "heights", 0.5, 30), _levels(absorptions, "absorptions", 0, 1)
    effects_path, png = output.with_stem(f"{output.stem}-effects"), output.with_suffix(".png")
    refuse_overwriting([output, effects_path], [wall, area, homes, traffic, buildings])
    check_writable(output)
    lines, polygon = read_shapes("wall", wall, 1, crs), shapely.union_all(read_shapes("area", area, 2, crs))
    receivers = find_receivers(read_table(homes), crs) if homes else None
    conditions, overrides = parse_conditions("open", periods, traffic_scale), read_overrides(traffic, buildings, crs)
    options = Options("physics", False, conditions, overrides)
    with terminal_progress() as progress:
        estimator = Estimator(settings, progress)
        study = design_barrier(estimator, lines, polygon, receivers, factors, (limit, share), options, progress)
    effects, lowest = study.effects(), study.lowest()
    write_table(study.designs, output, metadata=study.about, dictionary=dictionary(DESIGN_COLUMNS))
    write_table(effects, effects_path, metadata=study.about, dictionary=dictionary(EFFECT_COLUMNS))

    shown = study.designs.iloc[-1] if lowest is None or not lowest.height_m else lowest
    design = f"{shown.height_m:g} m high, absorption {shown.absorption:g}"
    box = shapely.union_all([polygon, *lines]).buffer(_MARGIN_DEGREES).bounds
    picture = Picture(estimator.catalogue.current(), box, ["No wall", design])
    places = np.stack([study.grid] * 2, axis=1)
    picture.draw_points(places, study.grid_db[:, [0, shown.name]], find_indicator("lday", None), GRID_M)
    picture.draw_lines(list(lines), panel=1)
    picture.save(png)

    verdict = (
        "None of these walls meets the limit."
        if lowest is None
        else f"The lowest wall that meets the limit is {design}."
    )
    tables = (table.to_string(index=False, na_rep="") for table in (study.designs, effects))
    print(*tables, "The limit is met without a wall." if study.designs.meets_limit[0] else verdict, sep="\n\n")
    print(f"Wrote {output}, {effects_path} and {png}.", file=sys.stderr)

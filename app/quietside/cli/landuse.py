"""`quietside landuse`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from quietside.cli import options as shared
from quietside.cli.options import refuse_overwriting
from quietside.support.errors import OutputError
from quietside.support.installation import require_extra

app = Typer(no_args_is_help=True, help="Model measured sound from the land use around it.")

_PREDICTORS = "Predictors"
Points = Annotated[Path, Argument(metavar="POINTS", help="A table of places, in any format that `estimate` reads.")]
Fitted = Annotated[Path, Option(metavar="FILE", help="The .model.npz file that `landuse fit` wrote.")]
Layer = Annotated[
    Path | None,
    Option(metavar="FILE", help="Your own polygons of land use, in place of OSM's.", rich_help_panel=_PREDICTORS),
]


@app.command()
def fit(
    context: Context,
    points: Points,
    output: shared.Table,
    target: Annotated[str, Option(metavar="COLUMN", help="What was measured.")],
    area: Annotated[
        str | None, Option(metavar="COLUMN", help="The areas to hold out whole.", show_default="squares of a grid")
    ] = None,
    block: Annotated[float, Option(min=100, max=1e6, metavar="M", help="The width of those squares.")] = 600.0,
    layer: Layer = None,
    classes: Annotated[
        str | None, Option(metavar="COLUMN", help="The layer's column of classes.", rich_help_panel=_PREDICTORS)
    ] = None,
    columns: Annotated[
        str | None,
        Option(
            metavar="NAMES",
            help="Your own columns, such as 'slope,*_200m', in place of OSM.",
            rich_help_panel=_PREDICTORS,
        ),
    ] = None,
    with_osm: Annotated[
        bool, Option("--with-osm", help="Use OSM beside your layer or columns.", rich_help_panel=_PREDICTORS)
    ] = False,
    road_level: Annotated[
        bool, Option("--road-level", help="Add the modelled road traffic level.", rich_help_panel=_PREDICTORS)
    ] = False,
    missing: shared.Missing = None,
    crs: shared.Crs = None,
    osm: shared.Osm = None,
    sample: shared.Sample = None,
    offline: shared.Offline = None,
) -> None:
    """Select predictors, tune gradient boosting, and score it on areas that it has not seen."""
    require_extra("study")
    from quietside.cli.parsed import settings_of
    from quietside.cli.report import Report
    from quietside.landuse.fitting import fit_points
    from quietside.landuse.predictors import PredictorFinder, PredictorSources
    from quietside.support.progress import terminal_progress
    from quietside.tables import read_table
    from quietside.tables.variables import choose_columns

    report, frame = Report(output, [points, layer], ["scores", "importance"], fits=True), read_table(points)
    own = choose_columns(frame, columns) if columns else []
    sources = PredictorSources(with_osm or not (layer or columns), bool(layer), classes, own, road_level)
    with terminal_progress(quiet_s=3.0) as progress:
        finder = PredictorFinder(sources, settings_of(context), layer, crs, missing, progress)
        findings = fit_points(frame, target, finder, area, block, progress)
    report.write(findings)


@app.command()
def predict(
    context: Context,
    points: Points,
    output: shared.Table,
    model: Fitted,
    layer: Layer = None,
    missing: shared.Missing = None,
    crs: shared.Crs = None,
    osm: shared.Osm = None,
    sample: shared.Sample = None,
    offline: shared.Offline = None,
) -> None:
    """Apply a fitted model to other places."""
    require_extra("study")
    from quietside.cli.parsed import settings_of
    from quietside.cli.report import Report
    from quietside.landuse.applying import LandUseModel, predict_points
    from quietside.landuse.predictors import PredictorFinder
    from quietside.support.fitted import load_fitted
    from quietside.support.progress import terminal_progress
    from quietside.tables import read_table

    report, fitted = Report(output, [points, model, layer]), LandUseModel(load_fitted(model, "landuse"))
    with terminal_progress(quiet_s=3.0) as progress:
        finder = PredictorFinder(fitted.sources, settings_of(context), layer, crs, missing, progress)
        findings = predict_points(read_table(points), fitted, finder)
    report.write(findings)


@app.command("map")
def draw_map(
    context: Context,
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="A .tif file.")],
    model: Fitted,
    bbox: shared.Bbox = None,
    resolution: shared.Resolution = 30.0,
    layer: Layer = None,
    crs: shared.Crs = None,
    osm: shared.Osm = None,
    sample: shared.Sample = None,
    offline: shared.Offline = None,
) -> None:
    """Write a fitted model's map, and beside it a PNG and a table of its pixels."""
    require_extra("study")
    import matplotlib

    from quietside.cli.parsed import settings_of
    from quietside.cli.report import PLAIN_TEXT
    from quietside.landuse.applying import LandUseModel, predict_pixels
    from quietside.landuse.predictors import PredictorFinder
    from quietside.planning.pictures import Picture
    from quietside.planning.raster import write_geotiff
    from quietside.planning.view import box_to_map
    from quietside.support.fitted import load_fitted
    from quietside.support.progress import terminal_progress
    from quietside.tables import check_writable, write_table

    if output.suffix.lower() not in (".tif", ".tiff"):
        raise OutputError("A land-use map is written as .tif. The PNG and the table come too.")
    png, csv = output.with_name(f"{output.name}.png"), output.with_suffix(".pixels.csv")
    refuse_overwriting([output, png, csv], [model, layer])
    check_writable(csv)
    fitted = LandUseModel(load_fitted(model, "landuse"))
    with terminal_progress(quiet_s=3.0) as progress:
        finder = PredictorFinder(fitted.sources, settings_of(context), layer, crs, None, progress)
        box = box_to_map(bbox, finder.maps)
        raster, pixels, notes = predict_pixels(box, resolution, fitted, finder)
    about = fitted.describe(finder)
    write_geotiff(raster, output, fitted.target, about)
    write_table(pixels.table, csv, metadata=about, columns=pixels.columns)
    with matplotlib.rc_context(PLAIN_TEXT):
        picture = Picture(finder.maps, box, [fitted.accuracy], see_through=True)
        picture.draw_raster(raster, fitted.target)
        picture.save(png, "A land-use model; white is beyond the data or the fit")
    print(*notes, f"Wrote {output}, {csv} and {png}.", sep="\n", file=sys.stderr)

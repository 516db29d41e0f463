"""The `quietside` command."""

import signal
import sys
from typing import Annotated

import typer

from quietside.cli import calibrate, estimate, history, landuse, measure, osm, planning, serve, study, terrain
from quietside.support.errors import QuietsideError
from quietside.support.installation import tune_process

_HOMES, _PLANNING, _STUDIES = "Noise at homes", "Maps and planning", "Measurements and studies (optional extras)"

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command(rich_help_panel=_HOMES)(estimate.estimate)
app.command(rich_help_panel=_HOMES)(history.history)
app.command(rich_help_panel=_HOMES)(history.report)
app.command(rich_help_panel=_HOMES)(serve.serve)
app.add_typer(osm.app, name="osm", rich_help_panel=_HOMES)
app.add_typer(terrain.app, name="terrain", rich_help_panel=_HOMES)
app.command(rich_help_panel=_HOMES)(calibrate.calibrate)
app.command("map", rich_help_panel=_PLANNING)(planning.draw_map)
app.command(rich_help_panel=_PLANNING)(planning.traffic)
app.command(rich_help_panel=_PLANNING)(planning.scenario)
app.command(rich_help_panel=_PLANNING)(planning.barrier)
app.add_typer(measure.app, name="measure", rich_help_panel=_STUDIES)
app.add_typer(landuse.app, name="landuse", rich_help_panel=_STUDIES)
app.add_typer(study.app, name="study", rich_help_panel=_STUDIES)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"quietside {version('quietside')}")
        raise typer.Exit


@app.callback()
def _about(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the release.")
    ] = False,
) -> None:
    """How road traffic sounds at any home, hour by hour, on its loud side and its quiet side."""


def main() -> None:
    tune_process()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that scratch files are removed
    try:
        app()
    except QuietsideError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))

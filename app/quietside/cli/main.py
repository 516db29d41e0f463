"""The `quietside` command."""

import sys
from typing import Annotated

import typer

from quietside.cli import barrier, estimate, osm, scenario, serve, traffic
from quietside.cli.map import draw_map
from quietside.errors import QuietsideError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(estimate.estimate)
app.command()(serve.serve)
app.command()(traffic.traffic)
app.command("map")(draw_map)
app.command()(scenario.scenario)
app.command()(barrier.barrier)
app.add_typer(osm.app, name="osm")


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
    try:
        app()
    except QuietsideError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))

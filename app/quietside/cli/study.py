"""`quietside study`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from quietside.cli import options as shared
from quietside.cli.options import refuse_overwriting
from quietside.support.errors import OutputError
from quietside.support.installation import require_extra

app = Typer(no_args_is_help=True, help="Choose among the indicators, from a cohort's outcomes and from evidence.")


@app.command()
def correlate(
    results: Annotated[Path, Argument(metavar="RESULTS", help="A table from `quietside estimate`.")],
    outcomes: Annotated[Path, Argument(metavar="OUTCOMES", help="A row for each person, with the same ids.")],
    output: shared.Table,
    id_column: Annotated[
        str | None, Option("--id", metavar="COLUMN", help="The column to join by.", show_default="id, or the like")
    ] = None,
    only_outcomes: Annotated[
        str | None, Option("--outcomes", metavar="NAMES", help="Such as 'sleep,sdq_*'.", show_default="all numbers")
    ] = None,
    only_indicators: Annotated[
        str | None, Option("--indicators", metavar="NAMES", help="Such as 'arp,lden_*'.", show_default="all")
    ] = None,
    missing: shared.Missing = None,
) -> None:
    """Correlate each indicator with each outcome, and the indicators with one another."""
    require_extra("study")
    from quietside.cli.report import Report
    from quietside.cohort.correlation import correlate_cohort, join_cohort
    from quietside.tables import read_table

    report = Report(output, [results, outcomes], ["overlap"])
    tables = read_table(results), read_table(outcomes)
    report.write(correlate_cohort(join_cohort(*tables, id_column, only_indicators, only_outcomes, missing)))


@app.command()
def template(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to put indicators.csv and relationships.csv.")],
) -> None:
    """Write the two sheets of evidence, with no weights in them."""
    require_extra("study")
    from quietside.cohort.evidence import empty_sheets
    from quietside.tables import write_table

    sheets = {folder / f"{name}.csv": sheet for name, sheet in empty_sheets().items()}
    if taken := next((path for path in sheets if path.exists()), None):
        raise OutputError(f"'{taken}' exists, and may hold your evidence. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, sheet in sheets.items():
        write_table(sheet.table, path, metadata={}, columns=sheet.columns)
    print(f"Wrote {' and '.join(map(str, sheets))}. The .json file beside each explains its columns.", file=sys.stderr)


@app.command()
def graph(
    indicators: Annotated[Path, Argument(metavar="INDICATORS", help="The sheet of indicators.")],
    relationships: Annotated[Path, Argument(metavar="RELATIONSHIPS", help="The sheet of relationships.")],
    output: shared.Table,
    overlap: Annotated[
        Path | None, Option(metavar="FILE", help="The table of overlaps from `study correlate`.")
    ] = None,
    least_overlap: Annotated[float, Option(min=0, max=1, metavar="RHO", help="Weaker overlaps make no link.")] = 0.7,
    outcome: Annotated[
        str | None, Option(metavar="NAME", help="Rank for this outcome, and draw what lies within two steps of it.")
    ] = None,
) -> None:
    """Build the knowledge graph, rank the indicators by centrality, and write it as GraphML."""
    require_extra("study")
    from quietside.cli.report import Report
    from quietside.cohort.evidence import read_evidence
    from quietside.cohort.ranking import rank_indicators, write_graphml

    inputs, graphml = [indicators, relationships, overlap], output.with_suffix(".graphml")
    report = Report(output, inputs, ["near"])
    refuse_overwriting([graphml], inputs)
    knowledge = read_evidence(indicators, relationships, overlap, least_overlap)
    findings = rank_indicators(knowledge, outcome)
    write_graphml(knowledge, graphml)
    report.write(findings, graphml)
